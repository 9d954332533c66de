"""Tumour outlines from ASAP's XML."""

import logging
import math
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import shapely
from defusedxml import DefusedXmlException, ElementTree

from lymphstage.errors import SlideError
from lymphstage.slides.geometry import polygons_of

TUMOUR_GROUPS = ("_0", "_1", "tumor", "tumour", "metastases")
EXCLUSION_GROUPS = ("_2", "exclusion", "normal")
NO_GROUP = "none"
MARKER_TYPES = ("dot", "pointset", "measurement")
# An outline lies inside another when this share of it does: drawn by hand, they often overlap a little.
INSIDE_SHARE = 0.9

log = logging.getLogger(__name__)


def read_tumour(path: Path, mpp: float) -> shapely.MultiPolygon:
    """Return the outlined tumour less its exclusions, in micrometres."""
    outlines = _read_outlines(path, mpp)
    groups = {group for group, _ in outlines}
    if groups == {NO_GROUP}:
        log.warning("No outline in %s has a group, so all count as tumour", path)
    elif unknown := groups.difference(TUMOUR_GROUPS, EXCLUSION_GROUPS):
        raise SlideError(
            f"{path} has outlines in the group {', '.join(map(repr, sorted(unknown)))}. Put each in a tumour group "
            f"({', '.join(TUMOUR_GROUPS)}) or an exclusion group ({', '.join(EXCLUSION_GROUPS)})"
        )
    exclusions = shapely.STRtree([area for group, area in outlines if group in EXCLUSION_GROUPS])
    lesions = [_without_exclusions(area, exclusions) for group, area in outlines if group not in EXCLUSION_GROUPS]
    return shapely.MultiPolygon(polygons_of(shapely.union_all(lesions)))


def _without_exclusions(lesion: shapely.Geometry, exclusions: shapely.STRtree) -> shapely.Geometry:
    """Cut out the exclusions, except those that surround the lesion: there it is an island of tumour."""
    touching = exclusions.geometries[exclusions.query(lesion, "intersects")]
    area = shapely.area(lesion)
    surrounds = (shapely.area(shapely.intersection(touching, lesion)) > INSIDE_SHARE * area) & (
        shapely.area(touching) > area
    )
    return shapely.difference(lesion, shapely.union_all(touching[~surrounds]))


def _read_outlines(path: Path, mpp: float) -> list[tuple[str, shapely.Geometry]]:
    try:
        root = ElementTree.fromstring(path.read_bytes())
    except (ParseError, DefusedXmlException, LookupError, ValueError) as error:
        raise SlideError(f"{path} is not ASAP XML: {error}") from error
    if root.tag != "ASAP_Annotations":
        raise SlideError(f"{path} is not ASAP XML: it starts with <{root.tag}>")
    outlines = []
    for annotation in root.iter("Annotation"):
        if annotation.get("Type", "").lower() in MARKER_TYPES:
            continue
        area = _enclosed(_points(path, annotation) * mpp)
        if shapely.area(area) > 0:
            outlines.append((annotation.get("PartOfGroup", "").strip().lower() or NO_GROUP, area))
        else:
            log.warning("Skipped %r in %s, which encloses no area", annotation.get("Name"), path)
    return outlines


def _points(path: Path, annotation: Element) -> np.ndarray:
    def number(point: Element, key: str, default: str = "") -> float:
        text = point.get(key, default)
        try:
            if math.isfinite(value := float(text.replace(",", "."))):
                return value
        except ValueError:
            pass
        raise SlideError(f"{path}: {annotation.get('Name')!r} has a point with {key}={text!r}, which is no number")

    points = sorted(annotation.iter("Coordinate"), key=lambda point: number(point, "Order", "0"))
    return np.array([(number(point, "X"), number(point, "Y")) for point in points])


def _enclosed(points: np.ndarray) -> shapely.Geometry:
    """Return all that an outline surrounds, also where it crosses itself."""
    if len(points) < 3:
        return shapely.Polygon()
    polygon = shapely.Polygon(points)
    if polygon.is_valid:
        return polygon
    faces = shapely.polygonize(shapely.get_parts(shapely.node(polygon.exterior)))
    return shapely.union_all(shapely.get_parts(faces))
