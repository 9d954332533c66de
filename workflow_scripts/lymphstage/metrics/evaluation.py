"""A metric with its interval, and what is stored of one run's evaluation."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from lymphstage.metrics.cases import Case
from lymphstage.metrics.intervals import WITHHELD
from lymphstage.metrics.lesions import SizeCount, Spot
from lymphstage.storage import read_json, write_json


class Metric(BaseModel):
    """A value with its 95% interval over `n` slides or patients, or a note on why there is none."""

    cohort: str
    metric: str
    n: int
    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    note: str = ""
    # How the interval was made, or why it is withheld.
    interval: str = ""
    patients: int | None = None
    # The value is the mean over so many seeds, and this their standard deviation.
    seeds: int = 1
    sd: float | None = None
    # Where the value leaves out failed slides: what it is with those as errors.
    with_failed: float | None = None
    curve: tuple[list[float], list[float]] | None = None
    # Counts by true and by given rank, for a single seed.
    confusion: list[list[int]] = []

    def __str__(self) -> str:
        value = "none" if self.value is None else f"{self.value:.4f}"
        interval = "" if self.ci_low is None else f" (95% interval {self.ci_low:.3f} to {self.ci_high:.3f})"
        failed = "" if self.with_failed is None else f"{self.with_failed:.4f} with failed slides as errors"
        withheld = f"interval {self.interval}" if self.interval.startswith(WITHHELD) else ""
        notes = "".join(f"; {each}" for each in (self.note, failed, withheld) if each)
        return f"{self.cohort} {self.metric}: {value}{interval}, n = {self.n}{notes}"


class Evaluation(BaseModel):
    metrics: list[Metric]
    categories_from: str | None
    sizes: list[SizeCount] = []
    missed: list[Spot] = []
    false_positives: list[Spot] = []
    # For the report, which pools folds, takes the mean over seeds, and compares experiments.
    cases: list[Case] = []

    def save(self, path: Path) -> None:
        write_json(path, "evaluation", self.model_dump())

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**read_json(path, "evaluation"))
