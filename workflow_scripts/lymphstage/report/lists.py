"""The slides and the patients, for the first page's script to show one experiment at a time."""

from typing import Any

from lymphstage.project.table import Cells
from lymphstage.report.contents import Contents
from lymphstage.report.folder import patient_file
from lymphstage.report.wording import (
    millimetres,
    nodes_text,
    positive_text,
    review_text,
    score_text,
    stage_text,
    trouble_text,
)
from lymphstage.staging.calls import Call
from lymphstage.staging.findings import OK
from lymphstage.staging.patients import Patient
from lymphstage.storage import from_cell


def lists_of(contents: Contents) -> dict[str, Any]:
    rows, results = contents.rows.values(), {}
    for name, outcome in contents.outcomes.items():
        results[name] = {
            "slides": [_slide(outcome.calls[row.slide]) if row.slide in outcome.calls else None for row in rows],
            "patients": [_patient(outcome.patient(patient), cells) for patient, cells in outcome.patients.items()],
        }
    return {
        "slides": [
            [row.slide, row.cohort, row.split, row.patient or "", row.label or "", row.node or ""] for row in rows
        ],
        "results": results,
        "new": sorted(contents.news.slides),
        "files": [[patient, patient_file(patient)] for patient in contents.rows_by_patient],
    }


def _slide(call: Call) -> list[str]:
    """Return the category, trouble, score, size and review. A val slide has regions, and no deposits."""
    score = score_text(call.finding.score) if call.finding.status == OK else ""
    size_um = call.finding.largest.diameter_um if score and not call.shown else call.deposit_um
    return [call.category or "", trouble_text(call), score, _size(size_um), review_text(call)]


def _patient(patient: Patient, cells: Cells) -> list[str | bool]:
    """Return the words of a row, and whether it needs attention."""
    positive = positive_text(patient.positive_nodes, patient.positive_at_least)
    open_or_fallen = patient.positive_nodes is None or patient.stage != patient.at_least or bool(patient.fell_from)
    return [
        patient.patient,
        stage_text(patient.stage, patient.at_least),
        positive,
        nodes_text(patient.nodes, patient.nodes_at_most),
        _size(patient.largest_deposit_um),
        f"{cells['decided_by']}: {from_cell(cells['reviewed_by'])}" if cells["reviewed_by"] else "",
        patient.note,
        open_or_fallen or bool(cells["review_note"]),
    ]


def _size(size_um: float | None) -> str:
    return millimetres(size_um) if size_um else ""
