"""The slides that `init` has found, and their splits."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from lymphstage.project.rows import POSITIVE_LABELS, Category, Split


@dataclass
class Entry:
    slide: str
    path: Path
    dataset: str
    split: Split = Split.PREDICT
    cohort: str = ""
    label: str = ""
    patient: str = ""
    node: str = ""
    annotation: Path | None = None
    exhaustive: str = ""
    mask: Path | None = None
    nodes_on_slide: str = ""
    bag: str = ""
    bag_label: str = ""
    centre: str = ""

    @property
    def positive(self) -> bool:
        return self.label in POSITIVE_LABELS


def deal(entries: Iterable[Entry], rest: Split, shares: Mapping[Split, float], seed: int) -> None:
    """Split slides at random, a patient at a time. Each split gets its share of each worst label, and at least one."""
    units = defaultdict(list)
    for entry in entries:
        units[entry.patient or entry.slide].append(entry)
    strata = defaultdict(list)
    for name in sorted(units):
        labels = [entry.label for entry in units[name]]
        worst = max(labels, key=lambda label: Category(label).rank if label in list(Category) else len(Category))
        strata[worst].append(units[name])
    for worst, members in strata.items():
        random.Random(f"{seed} {worst}").shuffle(members)
        splits = [split for split, share in shares.items() for _ in range(max(round(share * len(members)), 1))]
        splits = splits[: len(members) - 1]
        for unit, split in zip(members, splits + [rest] * len(members), strict=False):
            for entry in unit:
                entry.split = split
