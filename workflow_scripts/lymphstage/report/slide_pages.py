"""A page for each slide, which a browser loads only when it is opened."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from lymphstage.project.paths import banner_style
from lymphstage.project.rows import SlideRow
from lymphstage.report.contents import Contents
from lymphstage.report.crop_cards import cards_of
from lymphstage.report.crops import SIDE_PX, CropSheet
from lymphstage.report.folder import SLIDE_PAGES, patient_file, update_pages
from lymphstage.report.pictures import Box
from lymphstage.report.rendering import TEMPLATES
from lymphstage.slides.geometry import polygons_of
from lymphstage.slides.outlines import load_tumour
from lymphstage.staging.detections import Detections

MAX_DETECTIONS = 1000
SCALE_BARS_UM = (10_000, 5000, 2000, 1000, 500, 200, 100, 50)
MARGIN = 0.06


class Drawings(NamedTuple):
    """Files by slide, or by experiment and slide. For a picture it is the file of its box, which lies beside it."""

    thumbnails: Mapping[str, Path]
    tumours: Mapping[str, Path]
    layers: Mapping[str, Mapping[str, Path]]
    detections: Mapping[str, Mapping[str, Path]]
    crops: Mapping[str, Path]


def write_slide_pages(contents: Contents, drawings: Drawings, index: Path, folder: Path) -> None:
    template = TEMPLATES.get_template("slide.html.jinja")

    def page(row: SlideRow) -> str:
        return template.render(
            row=row,
            contents=contents,
            nodes=contents.rows_by_patient[row.patient] if row.patient else (),
            patient_file=row.patient and patient_file(row.patient),
            index=index.name,
            banner=banner_style(folder).name,
            scene=_scene(contents, drawings, row.slide, index.parent),
        )

    update_pages(folder / SLIDE_PAGES, ((f"{slide}.html", page(row)) for slide, row in contents.rows.items()))


def _scene(contents: Contents, drawings: Drawings, slide: str, root: Path) -> Mapping[str, Any] | None:
    """Return what to draw, in micrometres, or None for a slide that could not be read."""
    if slide not in drawings.thumbnails:
        return None

    def link(box: Path) -> str:
        """Return the address of a box's pictures, but for their endings."""
        return str(box).removeprefix(f"{root}/").removesuffix(box.suffix)

    tumour = load_tumour(drawings.tumours.get(slide))
    drawn, shown = {}, [tumour]
    for name, outcome in contents.judging(slide).items():
        if not (finding := outcome.calls[slide].finding).failed:
            box = Box.load(drawings.layers[name][slide])
            found = Detections.load(drawings.detections[name][slide], finding.mpp)
            # The page's script draws these: as markup they would be most of the report's size and time.
            points = np.stack([1000 * found.probability, found.x_um, found.y_um], axis=1)[:MAX_DETECTIONS]
            drawn[name] = box, link(drawings.layers[name][slide]), points.round().astype(int).tolist()
            shown.append(shapely.box(box.x, box.y, box.x + box.width, box.y + box.height))
            # What the mask left out lies outside the map's box.
            places = (doubt.place for doubt in outcome.calls[slide].doubts if doubt.place)
            shown += (shapely.MultiPoint(place.outline_um) for place in places)
    whole = Box.load(drawings.thumbnails[slide])
    left, top, right, bottom = (
        shapely.total_bounds(shown) if drawn else (whole.x, whole.y, whole.x + whole.width, whole.y + whole.height)
    )
    unit = max(right - left, bottom - top)
    view = Box(
        left - MARGIN * unit, top - MARGIN * unit, right - left + 2 * MARGIN * unit, bottom - top + 2 * MARGIN * unit
    )
    rings = [
        ring for polygon in polygons_of(shapely.simplify(tumour, unit / 4000)) for ring in shapely.get_rings(polygon)
    ]
    crops = CropSheet.load(drawings.crops[slide]) if slide in drawings.crops else None
    return {
        "crops": crops,
        "crop_px": SIDE_PX,
        "crops_link": crops and link(drawings.crops[slide]),
        "cards": {name: cards_of(crops, name, contents.outcomes[name].calls[slide]) for name in drawn} if crops else {},
        "thumbnail": whole,
        "thumbnail_link": link(drawings.thumbnails[slide]),
        "view": view,
        "unit": unit / 100,
        "experiments": drawn,
        "outlines": "".join(
            "M" + "L".join(f"{x:.0f} {y:.0f}" for x, y in shapely.get_coordinates(ring)) + "Z" for ring in rings
        ),
        "bar_um": next((length for length in SCALE_BARS_UM if length < view.width / 3), SCALE_BARS_UM[-1]),
    }
