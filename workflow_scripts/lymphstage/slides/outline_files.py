"""The outlines in ASAP, ImageScope and QuPath files, in level-0 pixels."""

import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import shapely
from defusedxml import DefusedXmlException, ElementTree

from lymphstage.errors import SlideError
from lymphstage.slides.frame import Frame

MAX_BYTES = 200 * 10**6
ASAP_MARKERS = ("dot", "pointset", "measurement")
# ImageScope's region types. The others are arrows, rulers and counters.
PEN, RECTANGLE, ELLIPSE = "0", "1", "2"


class Outline(NamedTuple):
    name: str
    # In lower case, and empty if it has none.
    group: str
    area: shapely.Geometry
    # Drawn with ImageScope's negative pen.
    negative: bool = False


def read_outlines(path: Path, frame: Frame) -> list[Outline]:
    if path.stat().st_size > MAX_BYTES:
        raise SlideError(f"{path} is larger than {MAX_BYTES // 10**6} MB. Export only the annotations, without cells")
    try:
        if path.suffix.lower() in (".json", ".geojson"):
            return list(_qupath(json.loads(path.read_bytes()), frame))
        root = ElementTree.fromstring(path.read_bytes())
        if root.tag not in ("ASAP_Annotations", "Annotations"):
            raise ValueError(f"it starts with <{root.tag}>")
        return list(_asap(root) if root.tag == "ASAP_Annotations" else _imagescope(root))
    except (
        ParseError,
        DefusedXmlException,
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        kinds = "ASAP XML, ImageScope XML, QuPath GeoJSON or a mask TIFF"
        raise SlideError(f"{path} cannot be read as {kinds}: {type(error).__name__}: {error}") from error


def _asap(root: Element) -> Iterator[Outline]:
    for annotation in root.iter("Annotation"):
        if annotation.get("Type", "").lower() not in ASAP_MARKERS:
            corners = sorted(annotation.iter("Coordinate"), key=lambda corner: _number(corner, "Order", "0"))
            group = _group(annotation.get("PartOfGroup"))
            yield Outline(annotation.get("Name", ""), "" if group == "none" else group, _enclosed(_points(corners)))


def _imagescope(root: Element) -> Iterator[Outline]:
    for layer in root.iter("Annotation"):
        for region in layer.iter("Region"):
            kind, points = region.get("Type", PEN), _points(region.iter("Vertex"))
            if kind == ELLIPSE:
                # It is stored as the corners of its box.
                turn = np.linspace(0, 2 * np.pi, 256, endpoint=False)
                points = points.mean(axis=0) + np.ptp(points, axis=0) / 2 * np.stack([np.cos(turn), np.sin(turn)], 1)
            elif kind == RECTANGLE and len(points) == 2:
                points = shapely.get_coordinates(shapely.box(*points.ravel()))
            if kind in (PEN, RECTANGLE, ELLIPSE):
                negative = region.get("NegativeROA") == "1"
                yield Outline(f"region {region.get('Id')}", _group(layer.get("Name")), _enclosed(points), negative)


def _qupath(content: Any, frame: Frame) -> Iterator[Outline]:
    if isinstance(content, dict):
        content = content["features"] if content["type"] == "FeatureCollection" else [content]
    for feature in content:
        properties = feature.get("properties") or {}
        kind = properties.get("classification") or {}
        group = kind if isinstance(kind, str) else kind.get("name") or ": ".join(kind.get("names", ()))
        for rings in _polygons(feature["geometry"] if feature["type"] == "Feature" else feature):
            shell, *holes = (_enclosed(np.array(ring, float)[:, :2] + frame.shown_px[:2]) for ring in rings)
            area = shapely.difference(shell, shapely.union_all(holes)) if holes else shell
            yield Outline(str(properties.get("name", "")), _group(group), area)


def _polygons(geometry: Any) -> list[Any]:
    match geometry["type"]:
        case "Polygon":
            return [geometry["coordinates"]]
        case "MultiPolygon":
            return geometry["coordinates"]
        case "GeometryCollection":
            return [rings for part in geometry["geometries"] for rings in _polygons(part)]
        case "Point" | "MultiPoint" | "LineString" | "MultiLineString":
            return []
    raise ValueError(f"{geometry['type']!r} is no kind of geometry")


def _group(name: str | None) -> str:
    return (name or "").strip().lower()


def _number(element: Element, key: str, default: str = "") -> float:
    return float(element.get(key, default).replace(",", "."))


def _points(corners: Iterable[Element]) -> np.ndarray:
    return np.array([(_number(corner, "X"), _number(corner, "Y")) for corner in corners])


def _enclosed(points: np.ndarray) -> shapely.Geometry:
    """Return all that an outline surrounds, also where it crosses itself."""
    if not math.isfinite(points.sum()):
        raise ValueError("a coordinate is no finite number")
    if len(points) < 3:
        return shapely.Polygon()
    polygon = shapely.Polygon(points)
    if polygon.is_valid:
        return polygon
    faces = shapely.polygonize(shapely.get_parts(shapely.node(polygon.exterior)))
    return shapely.union_all(shapely.get_parts(faces))
