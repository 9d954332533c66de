"""The patients' pages of a report: one for each experiment and patient."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlencode

from lymphstage.project.paths import banner_style
from lymphstage.report.contents import Contents
from lymphstage.report.crop_cards import deciding_sight
from lymphstage.report.crops import SIDE_PX, CropSheet, corner_px
from lymphstage.report.folder import PATIENT_PAGES, SLIDE_PAGES, patient_file, update_pages
from lymphstage.report.patient_page import LesionCrop, PatientSummary, SlideLine, deciding_slide, render_patient_page
from lymphstage.report.wording import model_text
from lymphstage.staging.calls import Call
from lymphstage.staging.reviews import Reviewed


def write_patient_pages(contents: Contents, crops: Mapping[str, Path], index: Path, folder: Path) -> None:
    """`crops` are the listings of the slides' sheets of crops."""
    pages = (
        (f"{name}/{patient_file(patient)}", render_patient_page(_summary(contents, name, patient, crops, index)))
        for name, outcome in contents.outcomes.items()
        for patient in outcome.patients
    )
    update_pages(folder / PATIENT_PAGES, pages)


def _summary(contents: Contents, experiment: str, name: str, crops: Mapping[str, Path], index: Path) -> PatientSummary:
    outcome = contents.outcomes[experiment]
    rows = [row for row in contents.rows_by_patient[name] if row.slide in outcome.calls]
    patient, view = outcome.patient(name), urlencode({"experiment": experiment})
    calls = {row.slide: outcome.calls[row.slide] for row in rows}
    worst = deciding_slide(calls)
    crop, lack = None, "its slide failed in an experiment"
    if patient.largest_deposit_um and worst in crops:
        sheet, picture = CropSheet.load(crops[worst]), crops[worst].relative_to(index.parent).with_suffix(".jpg")
        crop, lack = _crop(sheet, f"../../../{picture}", experiment, worst, outcome.calls[worst]), sheet.lack
    return PatientSummary(
        patient=patient,
        reviewed=Reviewed.of([*calls.values()]),
        slides=tuple(
            SlideLine.of(row, calls[row.slide], f"../../{SLIDE_PAGES}/{row.slide}.html?{view}") for row in rows
        ),
        model=model_text(experiment, outcome.weights),
        project=contents.project,
        made=contents.made,
        crop=crop,
        lack=lack,
        list_link=f"../../../{index.name}?{view}#patients",
        style_link=str(banner_style(Path("../.."))),
    )


def _crop(sheet: CropSheet, url: str, experiment: str, slide: str, call: Call) -> LesionCrop | None:
    sight = deciding_sight(sheet.sights[experiment], call)
    if not sight or (number := sheet.crop_of(sight)) is None:
        return None
    (left, top), (height, width) = corner_px(number), sheet.shape_px
    return LesionCrop(
        url,
        slide,
        side_um=SIDE_PX * sheet.spacing_um,
        diameter_um=sight.diameter_um,
        sheet=(width // SIDE_PX, height // SIDE_PX),
        cell=(left // SIDE_PX, top // SIDE_PX),
    )
