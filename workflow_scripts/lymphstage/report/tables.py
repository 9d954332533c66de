"""The report's tables as CSV files, each with all experiments."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lymphstage.metrics.lesions import SizeCount
from lymphstage.project.rows import Category
from lymphstage.report.contents import Contents, Outcome
from lymphstage.report.manuscript import write_manuscript_tables
from lymphstage.staging.patients import PN_STAGES
from lymphstage.staging.tables import FIRST_SLIDE_COLUMNS, LATER_SLIDE_COLUMNS, PATIENT_COLUMNS, slide_cells
from lymphstage.storage import write_dated_table

CLASS_NAMES = {"kappa": PN_STAGES[:-1], "slide_kappa": list(Category)}
FROM_THE_SHEET = ("cohort", "patient", "label")
# Released columns keep their places.
REPORTED_COLUMNS = (*FIRST_SLIDE_COLUMNS, *FROM_THE_SHEET, *LATER_SLIDE_COLUMNS)


def write_tables(contents: Contents, folder: Path) -> list[str]:
    """Return the names of the files that have rows."""
    by_run: dict[str, Any] = {
        "sensitivity.csv": (SizeCount.model_fields, lambda outcome: map(dict, outcome.evaluation.sizes)),
        "confusion.csv": (("cohort", "metric", "true", "given", "n"), _confusions),
        "slides.csv": (REPORTED_COLUMNS, lambda outcome: _slides(contents, outcome)),
        "patients.csv": (PATIENT_COLUMNS, lambda outcome: outcome.patients.values()),
    }
    filled = contents.study.save(folder)
    for file, (columns, rows_of) in by_run.items():
        rows = [row | _run_cells(outcome) for outcome in contents.outcomes.values() for row in rows_of(outcome)]
        write_dated_table(folder / file, ("experiment", *columns, "run", "seed", "fold"), rows)
        filled += [file] if rows else []
    return filled + write_manuscript_tables(contents.study, folder)


def _run_cells(outcome: Outcome) -> dict[str, Any]:
    run = outcome.about.run
    return {"experiment": run.experiment, "run": run.name, "seed": run.seed, "fold": run.fold}


def _confusions(outcome: Outcome) -> Iterator[dict[str, Any]]:
    for metric in outcome.evaluation.metrics:
        classes = CLASS_NAMES.get(metric.metric, ())
        for true, row in zip(classes, metric.confusion, strict=False):
            for given, number in zip(classes, row, strict=True):
                yield {"cohort": metric.cohort, "metric": metric.metric, "true": true, "given": given, "n": number}


def _slides(contents: Contents, outcome: Outcome) -> Iterator[dict[str, Any]]:
    for row in (row for slide, row in contents.rows.items() if slide in outcome.calls):
        cells = slide_cells(row.slide, row.split, outcome.calls[row.slide])
        yield cells | {column: getattr(row, column) for column in FROM_THE_SHEET}
