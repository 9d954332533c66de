"""Other tools' slide scores, calls and patient stages."""

import logging
import math
from pathlib import Path
from typing import NamedTuple

from lymphstage.errors import InputError, refuse
from lymphstage.phrases import listed, shortened
from lymphstage.project.slide_files import SLIDE_SUFFIXES
from lymphstage.project.table import Cells, heading, read_plain_rows
from lymphstage.project.words import label_of
from lymphstage.quality.doubts import NEEDS_REVIEW
from lymphstage.staging.findings import FAILED, NO_TISSUE, OK
from lymphstage.staging.patients import PN_STAGES

SCORE_NAMES = ("score", "probability", "prob", "p", "confidence")
CALL_NAMES = ("model_category", "category", "call")

log = logging.getLogger(__name__)


def brief(status: str) -> str:
    return status.partition(":")[0].strip().lower()


STATUSES = tuple(map(brief, (OK, NEEDS_REVIEW, NO_TISSUE, FAILED)))


class Answer(NamedTuple):
    """What a tool gives for a slide. One that it failed on has no score."""

    score: float | None
    # Its own call, in the words of a label.
    called: str | None = None
    # As in `slides.csv`, where the category is what the checks allow.
    status: str | None = None
    category: str | None = None


def read_answers(path: Path) -> dict[str, Answer]:
    """Read ids and scores from the first two columns, or from those that a header calls `slide` and `score`."""
    scores: dict[str, float | None] = {}
    named_cells: dict[str, Cells] = {}
    faults, header = [], ["slide", "score"]
    for number, row in read_plain_rows(path, f"The table {path}").items():
        names = list(map(heading, row))
        if not scores and any(name in SCORE_NAMES for name in (names if "slide" in names else names[1:])):
            header = names if "slide" in names else ["slide", *names[1:]]
            continue
        cells = dict.fromkeys(header, "") | dict(zip(header, row, strict=False))
        file = Path(cells["slide"])
        slide = file.stem if file.suffix.lower() in SLIDE_SUFFIXES else cells["slide"]
        score = _number(cells[next(name for name in header if name in SCORE_NAMES)])
        status = brief(cells.get("status", ""))
        if slide in scores:
            faults.append(f"row {number}: {slide} appears twice")
        elif score is not None and any(row[len(header) :]):
            faults.append(f"row {number} has more than a slide and a score; name the score's column in a header")
        elif score is not None or status in (brief(FAILED), NO_TISSUE, brief(NEEDS_REVIEW)):
            # A slide that needs review has no score if its mask is empty.
            scores[slide], named_cells[slide] = None if status == brief(FAILED) else score or 0, cells
        # The rows above the first score are a title or a header, and a slide without a score is missed later.
    refuse(f"The table {path}", faults)
    labels = {name: _labels(path, named_cells, name) for name in CALL_NAMES}
    calls = next(filter(None, labels.values()), {})
    categories = labels["category"] or calls
    return {
        slide: Answer(score, calls.get(slide), named_cells[slide].get("status"), categories.get(slide))
        for slide, score in scores.items()
    }


def _labels(path: Path, named_cells: dict[str, Cells], column: str) -> dict[str, str | None]:
    """A column that holds other words than labels may be about something else."""
    labels = {slide: label_of(cells[column]) for slide, cells in named_cells.items() if cells.get(column)}
    if others := sorted({shortened(named_cells[slide][column]) for slide, label in labels.items() if not label}):
        log.warning("The column %s of %s is not used, since these are no labels: %s", column, path, listed(others))
        return {}
    return labels


def _number(cell: str) -> float | None:
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def read_stages(path: Path) -> dict[str, str]:
    """Read the patients of a table in CAMELYON17's format. The rows of its nodes do not count."""
    spelled = {stage.lower(): stage for stage in PN_STAGES}
    stages, faults = {}, []
    for number, (name, stage, *_) in ((n, [*row, ""]) for n, row in read_plain_rows(path, f"The table {path}").items()):
        patient = name.lower().removesuffix(".zip")
        if patient in stages:
            faults.append(f"row {number}: {name} appears twice")
        elif stage.lower() in spelled:
            stages[patient] = spelled[stage.lower()]
        elif name.lower().endswith(".zip") and stage:
            faults.append(f"row {number}: {stage!r} is none of {', '.join(PN_STAGES)}")
    refuse(f"The table {path}", faults)
    if not stages:
        raise InputError(f"The table {path} has no row like patient_000.zip,pN0")
    return stages
