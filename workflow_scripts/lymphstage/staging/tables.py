"""The tables of slides and of patients."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from lymphstage.project.rows import Category, SlideRow, Split
from lymphstage.staging.calls import Call
from lymphstage.staging.findings import OK
from lymphstage.staging.patients import Patient
from lymphstage.staging.reviews import Reviewed
from lymphstage.storage import write_table

REVIEW_COLUMNS = ("decided_by", "reviewed_by", "reviewed_at", "review_note")
FIRST_SLIDE_COLUMNS = ("slide", "status", "score", "category", "diameter_um", "split", "category_from")
LATER_SLIDE_COLUMNS = ("model_category", "examined_mm2", "pieces", "positive_pieces", *REVIEW_COLUMNS)
SLIDE_COLUMNS = (*FIRST_SLIDE_COLUMNS, *LATER_SLIDE_COLUMNS, "disagreement")
PATIENT_COLUMNS = (
    *("patient", "stage", "nodes", "positive_nodes", "note", "category_from", "at_least", "fell_from"),
    *("largest_deposit_um", "positive_at_least", "nodes_at_most", *REVIEW_COLUMNS),
)


def slide_cells(slide: str, split: Split, call: Call) -> dict[str, object]:
    cells: dict[str, object] = dict.fromkeys(SLIDE_COLUMNS) | {"slide": slide, "status": call.status, "split": split}
    if call.finding.status == OK:
        cells |= {
            "score": call.finding.score,
            "category": call.category,
            "diameter_um": round(call.finding.largest.diameter_um),
            "category_from": call.source,
            "model_category": call.model_category,
            "examined_mm2": call.examined_mm2 and round(call.examined_mm2, 3),
            "pieces": len(call.pieces),
            "positive_pieces": len(call.positive_pieces),
            "disagreement": call.finding.disagreement,
        }
    if call.review:
        cells |= {"category": call.category, "diameter_um": call.deposit_um and round(call.deposit_um)}
    return cells | review_cells([call])


def patient_cells(patient: Patient, calls: Sequence[Call]) -> dict[str, object]:
    """`calls` are those of the patient's slides."""
    source = next((call.source for call in calls if call.source), "")
    return asdict(patient) | {"category_from": source} | review_cells(calls)


def review_cells(calls: Sequence[Call]) -> dict[str, str]:
    decided_by, readers, when, note = Reviewed.of(calls)
    return dict(zip(REVIEW_COLUMNS, (decided_by, "; ".join(readers), when, note), strict=True))


def write_submission(
    path: Path, patients: Sequence[Patient], rows: Sequence[SlideRow], categories: Mapping[str, Category]
) -> None:
    """Write CAMELYON17's format: each patient as a zip file, followed by its nodes."""
    lines: dict[str | None, list[tuple[str, str | None]]] = {
        each.patient: [(f"{each.patient}.zip", "pN2" if each.stage == "pN3" else each.stage)] for each in patients
    }
    for row in rows:
        lines[row.patient].append((f"{row.slide}.tif", categories.get(row.slide)))
    entered = dict.fromkeys(row.patient for row in rows)
    cells = ({"patient": name, "stage": stage} for patient in entered for name, stage in lines[patient])
    write_table(path, ("patient", "stage"), cells)
