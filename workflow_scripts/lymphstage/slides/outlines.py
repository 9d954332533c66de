"""A slide's tumour, checked against the slide and its label, and stored for the jobs that need it."""

from pathlib import Path

import shapely

from lymphstage.errors import SlideError
from lymphstage.project.rows import SlideRow
from lymphstage.slides.annotations import read_tumour
from lymphstage.slides.geometry import polygons_of
from lymphstage.slides.reader import Slide
from lymphstage.storage import read_json, write_json


def checked_tumour(row: SlideRow, slide: Slide) -> shapely.MultiPolygon:
    assert row.annotation
    path = row.annotation.path
    tumour = read_tumour(path, slide.mpp)
    if not tumour.is_empty and not row.positive:
        raise SlideError(f"{path} outlines tumour, but the slide is labelled {row.label}. Mend one of the two")
    if tumour.is_empty and row.positive and row.exhaustive:
        raise SlideError(
            f"{path} outlines no tumour, but the slide is {row.label}. Mend it, or set exhaustive to false"
        )
    scanned = shapely.box(0, 0, *slide.size_um)
    if outside := sum(shapely.intersection(lesion, scanned).area == 0 for lesion in polygons_of(tumour)):
        raise SlideError(f"{path} has {outside} outlines outside {slide.path}. Were they drawn on another slide?")
    return shapely.MultiPolygon(polygons_of(shapely.intersection(tumour, scanned)))


def save_tumour(path: Path, tumour: shapely.Geometry) -> None:
    write_json(path, "outlines", {"tumour_wkb_um": shapely.to_wkb(tumour, hex=True)})


def load_tumour(row: SlideRow, path: Path) -> shapely.Geometry:
    """Return a slide's stored tumour, which is empty if it has no annotation."""
    return shapely.from_wkb(read_json(path, "outlines")["tumour_wkb_um"]) if row.annotation else shapely.MultiPolygon()
