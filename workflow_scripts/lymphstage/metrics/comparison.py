"""Paired bootstrap differences between two experiments."""

from typing import NamedTuple

import numpy as np

from lymphstage.metrics.evaluation import Metric
from lymphstage.metrics.intervals import interval_of


class Difference(NamedTuple):
    experiment: str
    parent: str
    cohort: str
    metric: str
    difference: float
    ci_low: float | None
    ci_high: float | None

    @property
    def verdict(self) -> str:
        if self.ci_low is None or self.ci_high is None:
            return ""
        return "better" if self.ci_low > 0 else "worse" if self.ci_high < 0 else ""


def difference(experiment: str, parent: str, own: Metric, other: Metric) -> Difference | None:
    """Metrics of the same cases were computed on the same draws. Those of different cases get no interval."""
    if own.value is None or other.value is None:
        return None
    paired = np.array(own.samples, float) - np.array(other.samples, float) if own.cases == other.cases else np.empty(0)
    return Difference(experiment, parent, own.cohort, own.metric, own.value - other.value, *interval_of(paired))
