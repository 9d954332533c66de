"""The tables of slides and of patients."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from lymphstage.project.rows import Category, SlideRow, Split
from lymphstage.staging.findings import OK, Finding
from lymphstage.staging.patients import Patient
from lymphstage.storage import write_table

SLIDE_COLUMNS = ("slide", "status", "score", "category", "diameter_um", "split", "category_from")
PATIENT_COLUMNS = ("patient", "stage", "nodes", "positive_nodes", "note", "category_from")


def slide_cells(
    slide: str, split: Split, finding: Finding, category: Category | None, source: str
) -> dict[str, object]:
    cells: dict[str, object] = dict.fromkeys(SLIDE_COLUMNS) | {"slide": slide, "status": finding.status, "split": split}
    if finding.status == OK:
        diameter_um = round(finding.largest.diameter_um)
        cells |= {"score": finding.score, "category": category, "diameter_um": diameter_um, "category_from": source}
    return cells


def write_patients(path: Path, patients: Sequence[Patient], source: str) -> None:
    write_table(path, PATIENT_COLUMNS, (asdict(patient) | {"category_from": source} for patient in patients))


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
