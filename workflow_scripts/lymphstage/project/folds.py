"""Dividing the sheet into folds, and the sheet as one fold's run sees it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from lymphstage.errors import InputError
from lymphstage.phrases import counted, listed
from lymphstage.project.hashes import key_of
from lymphstage.project.rows import SlideRow, Split
from lymphstage.project.runs import MAX_FOLDS, ExperimentRun
from lymphstage.project.verdict_files import TAUGHT
from lymphstage.project.words import plain, without_zero_decimals

FITTED_SPLITS = (Split.TRAIN, Split.VAL, Split.STAGE_TRAIN)
# What spreadsheets, R and pandas write into a cell that was empty.
NO_VALUE = ("", "na", "n/a", "nan", "#n/a", "null", "none", "unknown", "-", "?")


def divide(rows: Sequence[SlideRow], folds: str | int) -> dict[str, tuple[str, ...]]:
    """Return the slides that each fold holds out. A slide's fold depends on no other patient's slides."""
    members: dict[str, list[SlideRow]] = defaultdict(list)
    for group in _inseparable(rows):
        if fold := _drawn_fold(group, folds) if isinstance(folds, int) else _stated_fold(group, folds):
            members[fold] += group
    # Slides that are only to be predicted make no fold, so a week's slides from a new centre train nothing.
    tested = [fold for fold, held_out in members.items() if any(row.split != Split.PREDICT for row in held_out)]
    _check(tested, folds, rows)
    _check_spellings(members, folds)
    in_order = sorted(tested, key=lambda fold: (len(fold) * fold.isdigit(), fold))
    return {fold: tuple(sorted(row.slide for row in members[fold])) for fold in in_order}


def seen_by(run: ExperimentRun, rows: Iterable[SlideRow]) -> Iterator[SlideRow]:
    """The held-out slides are test slides. The others keep their split, so no test slide is trained on."""
    for row in rows:
        if run.judges(row.slide):
            is_scored = row.label and row.split != Split.PREDICT
            yield row.model_copy(update={"split": Split.TEST if is_scored else Split.PREDICT})
        elif row.split in FITTED_SPLITS and not holds_out(run, row):
            yield row


def holds_out(run: ExperimentRun, row: SlideRow) -> bool:
    """What readers have taught on a held-out slide is held out with it."""
    return run.judges(row.slide) or run.judges(row.slide.removesuffix(TAUGHT))


def _inseparable(rows: Sequence[SlideRow]) -> list[list[SlideRow]]:
    """Group the slides that share a patient, a bag or a file, directly or through others."""
    from scipy.cluster.hierarchy import DisjointSet  # Not at the top: it is slow to import.

    linked, groups = DisjointSet(tie for row in rows for tie in _ties(row)), defaultdict(list)
    for first, *others in map(_ties, rows):
        for other in others:
            linked.merge(first, other)
    for row in rows:
        groups[linked[_ties(row)[0]]].append(row)
    return list(groups.values())


def _ties(row: SlideRow) -> list[tuple[int, str]]:
    """The one that is least likely to change comes first, and sorts first."""
    return [(rank, name) for rank, name in enumerate((row.patient, row.bag, row.file.fingerprint)) if name]


def _drawn_fold(group: Sequence[SlideRow], count: int) -> str:
    _, name = min(_ties(row)[0] for row in group)
    return str(int(key_of(name.lower()), 16) % count + 1)


def _stated_fold(group: Sequence[SlideRow], column: str) -> str | None:
    """A slide with an empty cell goes with its patient's other slides."""
    values = {without_zero_decimals(plain(row.cell(column) or "")) for row in group}.difference(NO_VALUE)
    if len(values) > 1:
        patients = sorted({row.patient for row in group if row.patient})
        shared = f"patient {listed(patients)}" if patients else "one bag or file"
        raise InputError(
            f"the slides of {shared} ({listed([row.slide for row in group])}) have more than one {column}: "
            f"{listed(sorted(values))}. That would leak between folds"
        )
    return next(iter(values), None)


def _check(found: Sequence[str], folds: str | int, rows: Sequence[SlideRow]) -> None:
    if isinstance(folds, int):
        if len(found) < folds:
            raise InputError(f"the labelled patients fill only {len(found)} of {folds} folds. Ask for fewer")
    elif not any(row.cell(folds) for row in rows):
        own = sorted({name for row in rows for name in row.extra})
        raise InputError(f"the sheet has no filled column {folds!r}" + f". Its own are {listed(own)}" * bool(own))
    elif not 2 <= len(found) <= MAX_FOLDS:
        values = counted(len(found), "value")
        raise InputError(f"{folds} has {values} on the labelled slides, and there must be from 2 to {MAX_FOLDS} folds")


def _check_spellings(values: Iterable[str], column: str | int) -> None:
    """One centre under two names would be trained on while it is held out."""
    spellings = defaultdict(list)
    for value in sorted(values):
        # Accents, spaces and punctuation go, except between digits.
        spellings[re.sub(r"(?<!\d)[\W_]|[\W_](?!\d)", "", unicodedata.normalize("NFKD", value))].append(value)
    for alike in spellings.values():
        if alike[1:]:
            raise InputError(f"one {column} seems to be written as {' and '.join(map(repr, alike))}")
