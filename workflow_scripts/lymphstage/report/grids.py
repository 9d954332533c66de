"""A tidy table with its metrics side by side and its notes below, for the report's page and for a manuscript."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import pandas as pd

from lymphstage.metrics.intervals import WITHHELD
from lymphstage.metrics.kinds import TITLES

KEY_TITLES = {"parent": "Against", "by": "Column"}
NOTHING = "–"


class Cell(NamedTuple):
    value: str = NOTHING
    sd: str = ""
    bounds: tuple[str, str] | None = None
    n: int | None = None
    verdict: str = ""
    # The numbers of its notes, from 1.
    marks: tuple[int, ...] = ()


@dataclass(frozen=True)
class Grid:
    keys: list[str]
    titles: list[str]
    rows: list[tuple[list[str], list[Cell]]]
    notes: list[str]

    @classmethod
    def of(cls, table: pd.DataFrame, keys: Sequence[str], metrics: Sequence[str]) -> Self:
        """A row for each value of the keys, and a column for each of the metrics that the table has."""
        present = set(table["metric"])
        shown = [name for name in metrics if name in present]
        chosen = table[table["metric"].isin(shown)].astype(object)
        notes: dict[str, int] = {}
        rows: dict[tuple[str, ...], dict[str, Cell]] = {}
        for record in chosen.where(chosen.notna(), None).to_dict("records"):
            marks = tuple(notes.setdefault(note, len(notes) + 1) for note in _notes(record))
            rows.setdefault(tuple(str(record[key]) for key in keys), {})[record["metric"]] = _cell(record, marks)
        return cls(
            [KEY_TITLES.get(key, key.capitalize()) for key in keys],
            [TITLES[name] for name in shown],
            [(list(names), [cells.get(name, Cell()) for name in shown]) for names, cells in rows.items()],
            list(notes),
        )


def _cell(record: dict[Any, Any], marks: tuple[int, ...]) -> Cell:
    sign = "+" if "difference" in record else ""
    if (value := record["difference" if sign else "value"]) is None:
        return Cell(marks=marks)
    low, high, sd = (record.get(name) for name in ("ci_low", "ci_high", "sd"))
    return Cell(
        f"{value:{sign}.3f}",
        "" if sd is None else f"{sd:.3f}",
        None if low is None or high is None else (_bound(low, sign), _bound(high, sign)),
        record.get("n"),
        record.get("verdict") or "",
        marks,
    )


def _bound(bound: float, sign: str) -> str:
    """Two decimals, or more where a bound would read as 0 or 1 that is neither."""
    texts = [f"{bound:{sign}.{decimals}f}" for decimals in (2, 3, 4)]
    return next((text for text in texts if float(text) not in (0, 1) or float(text) == bound), texts[-1])


def _notes(record: dict[Any, Any]) -> list[str]:
    interval, with_failed = record.get("interval") or "", record.get("with_failed")
    notes = [
        record.get("note"),
        with_failed is not None and f"{with_failed:.3f} with the failed slides as errors",
        interval.startswith(WITHHELD) and f"no interval, since {interval.removeprefix(WITHHELD)}",
    ]
    # Only a first word is capitalised, since the rest can hold a user's names.
    return [f"{note[0].upper()}{note[1:]}." for note in notes if note]
