"""Parting slides by columns of the sheet, such as the centre or the scanner."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from lymphstage.phrases import listed
from lymphstage.project.rows import SlideRow
from lymphstage.project.words import folded, without_zero_decimals

EMPTY = "(empty)"
MAX_GROUPS = 50

# The slides of each group, by column.
Groups = dict[str, dict[str, frozenset[str]]]


def groups_of(rows: Collection[SlideRow], columns: Sequence[str]) -> Groups:
    return {column: _parted(rows, column) for column in columns}


def group_faults(rows: Collection[SlideRow], columns: Sequence[str]) -> Iterator[str]:
    for column, groups in groups_of(rows, columns).items():
        if list(groups) == [EMPTY]:
            own = sorted({name for row in rows for name in row.extra})
            others = f"; its own columns are {listed(own)}" if own else ""
            yield f"metrics cannot be given by {column!r}, which no labelled slide of the sheet has{others}"
        elif len(groups) > MAX_GROUPS:
            yield f"metrics cannot be given by {column!r}, which has {len(groups):,} values; the most is {MAX_GROUPS}"


def _parted(rows: Collection[SlideRow], column: str) -> dict[str, frozenset[str]]:
    """Letter case parts no slides. A group is named as its first slide spells it."""
    names: dict[str, str] = {}
    slides = defaultdict(list)
    for row in rows:
        cell = row.cell(column) or EMPTY
        names.setdefault(key := without_zero_decimals(folded(cell)), without_zero_decimals(cell))
        slides[key].append(row.slide)
    order = sorted(slides, key=lambda key: (key == EMPTY, key.zfill(20) if key.isdigit() else key))
    return {names[key]: frozenset(slides[key]) for key in order}
