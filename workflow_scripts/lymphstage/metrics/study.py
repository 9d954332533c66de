"""All experiments' metrics, curves, misses and differences, as tidy tables."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, permutations
from pathlib import Path
from typing import Any

import pandas as pd

from lymphstage.metrics.comparison import Difference, differences
from lymphstage.metrics.curves import calibration
from lymphstage.metrics.evaluation import Metric
from lymphstage.metrics.replicates import Replicates, Seed
from lymphstage.project.groups import Groups
from lymphstage.storage import write_frame

MEASURES = ("metric", "value", "ci_low", "ci_high", "n", "note", "interval", "patients", "seeds", "sd", "with_failed")
# Each is an attribute of a study, and a CSV file.
COLUMNS = {
    "metrics": ("experiment", "cohort", *MEASURES),
    "groups": ("experiment", "cohort", "by", "group", *MEASURES),
    "replicates": ("experiment", "seed", "cohort", "by", "group", "metric", "value"),
    "differences": ("experiment", "parent", *Difference._fields, "verdict"),
    "comparisons": ("experiment", "against", *Difference._fields, "verdict"),
    "curves": ("experiment", "seed", "cohort", "curve", "x", "y", "n", "ci_low", "ci_high"),
    "missed": ("experiment", "seed", "cohort", "slide", "patient", "label", "score", "model_category", "status"),
    "lesions": ("experiment", "seed", "cohort", "slide", "x_um", "y_um", "size_um", "score"),
}
WHOLE_NUMBERS = ("n", "patients", "seeds", "seed")
FRACTIONS = (
    "value",
    "difference",
    "ci_low",
    "ci_high",
    "sd",
    "with_failed",
    "score",
    "x",
    "y",
    "x_um",
    "y_um",
    "size_um",
)
CURVES = {"froc": "froc", "auc": "roc"}

Row = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    """An experiment with all its seeds and folds, or another tool."""

    cohorts: Mapping[str, Replicates]
    groups: Groups = field(default_factory=dict)
    # The experiment that it started from.
    parent: str | None = None
    # A column of `groups` that only repeats another.
    repeated: str | None = None


class Study:
    def __init__(self, entries: Mapping[str, Entry]) -> None:
        self.entries = entries

    def save(self, folder: Path, tables: Iterable[str] = COLUMNS) -> list[str]:
        """Return the names of the files that have rows."""
        frames = {f"{name}.csv": getattr(self, name) for name in tables}
        for file, frame in frames.items():
            write_frame(folder / file, frame)
        return [file for file, frame in frames.items() if len(frame)]

    @cached_property
    def measured(self) -> dict[str, list[Metric]]:
        """By experiment."""
        return {
            name: [metric for cohort in entry.cohorts.values() for metric in cohort.metrics()]
            for name, entry in self.entries.items()
        }

    @cached_property
    def metrics(self) -> pd.DataFrame:
        rows = ({"experiment": name, **dict(metric)} for name, each in self.measured.items() for metric in each)
        return _frame("metrics", rows)

    @cached_property
    def groups(self) -> pd.DataFrame:
        return _frame("groups", (keys | dict(metric) for keys, part in self._parts() for metric in part.metrics()))

    @cached_property
    def distinct_groups(self) -> pd.DataFrame:
        """The groups that are worth showing."""
        repeated = {name: entry.repeated or "" for name, entry in self.entries.items()}
        return self.groups[self.groups["by"] != self.groups["experiment"].map(repeated).astype("string")]

    @cached_property
    def replicates(self) -> pd.DataFrame:
        rows = (
            keys | {"seed": seed, "metric": name, "value": cohort.estimate(name).value}
            for keys, part in (*self._cohorts(), *self._parts())
            for seed, cohort in part.seeds.items()
            for name in part.kinds
            if len(part.seeds) > 1
        )
        return _frame("replicates", rows)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        found: dict[tuple[str, str], list[Difference]] = {}
        for first, second in combinations(self.entries, 2):
            own, others = self.entries[first].cohorts, self.entries[second].cohorts
            shared = (name for name in own if name in others)
            found[first, second] = [each for name in shared for each in differences(own[name], others[name])]
            found[second, first] = [each.reversed() for each in found[first, second]]
        rows = (
            {"experiment": name, "against": against, **each._asdict(), "verdict": each.verdict}
            for name, against in permutations(self.entries, 2)
            for each in found[name, against]
        )
        return _frame("comparisons", rows)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each experiment minus the one that it started from."""
        table, parents = self.comparisons, {name: entry.parent or "" for name, entry in self.entries.items()}
        children = table[table["against"] == table["experiment"].map(parents).astype("string")]
        return children.rename(columns={"against": "parent"}).reset_index(drop=True)

    @cached_property
    def curves(self) -> pd.DataFrame:
        return _frame("curves", (keys | point for keys, cohort in self._cohorts() for point in _points(cohort)))

    @cached_property
    def missed(self) -> pd.DataFrame:
        rows = (
            keys | dict(case) | {"seed": seed, "model_category": case.called}
            for keys, cohort in self._cohorts()
            for seed, each in cohort.seeds.items()
            for case in each.cases
            if "sensitivity" in cohort.kinds and case.missed
        )
        return _frame("missed", rows)

    @cached_property
    def lesions(self) -> pd.DataFrame:
        rows = (
            keys | place._asdict() | {"seed": seed, "slide": case.slide}
            for keys, cohort in self._cohorts()
            for seed, each in cohort.seeds.items()
            for case in each.cases
            for place in (case.hits.outlined if case.hits else ())
        )
        return _frame("lesions", rows)

    def _cohorts(self) -> Iterator[tuple[Row, Replicates]]:
        for name, entry in self.entries.items():
            for cohort, replicates in entry.cohorts.items():
                yield {"experiment": name, "cohort": cohort}, replicates

    def _parts(self) -> Iterator[tuple[Row, Replicates]]:
        for keys, cohort in self._cohorts():
            for column, groups in self.entries[keys["experiment"]].groups.items():
                for group, slides in groups.items():
                    if inside := slides & cohort.slides:
                        yield keys | {"by": column, "group": group}, cohort.on(inside)


def _points(cohort: Replicates) -> Iterator[Row]:
    """The experiment's own curves have no seed. Where it has several seeds, the curves of each follow."""
    parts: dict[Seed, Replicates] = {None: cohort}
    if len(cohort.seeds) > 1:
        parts |= {seed: cohort.of_seed(seed) for seed in cohort.seeds}
    for seed, part in parts.items():
        for name in (name for name in CURVES if name in part.kinds):
            for x, y in zip(*part.curve(name) or ((), ()), strict=True):
                yield {"seed": seed, "curve": CURVES[name], "x": x, "y": y}
        for each in calibration(list(part.seeds.values())) if "auc" in part.kinds else ():
            yield {"seed": seed, "curve": "calibration", **each._asdict()}


def _frame(table: str, rows: Iterable[Row]) -> pd.DataFrame:
    columns = COLUMNS[table]
    types = {name: "Int64" if name in WHOLE_NUMBERS else "float" if name in FRACTIONS else "string" for name in columns}
    return pd.DataFrame(list(rows), columns=list(columns)).astype(types)
