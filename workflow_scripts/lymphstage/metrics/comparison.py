"""Paired differences between two experiments."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from lymphstage.metrics.intervals import (
    Interval,
    difference_interval,
    seeds_reach,
    share_difference_interval,
    with_seeds,
    withheld,
)
from lymphstage.metrics.kinds import LOWER_IS_BETTER, NEITHER_IS_BETTER
from lymphstage.metrics.replicates import Mean, Replicates
from lymphstage.phrases import counted

# Shares of the slides that were called so, which are other slides in each experiment.
OF_CALLED_SLIDES = ("ppv", "npv")


class Difference(NamedTuple):
    cohort: str
    metric: str
    difference: float
    ci_low: float | None
    ci_high: float | None
    interval: str
    note: str

    @property
    def verdict(self) -> str:
        if self.ci_low is None or self.ci_high is None or self.ci_low <= 0 <= self.ci_high:
            return ""
        if self.metric in NEITHER_IS_BETTER:
            return "higher" if self.difference > 0 else "lower"
        return "better" if (self.difference > 0) != (self.metric in LOWER_IS_BETTER) else "worse"

    def reversed(self) -> "Difference":
        low, high = (None if bound is None else 0 - bound for bound in (self.ci_high, self.ci_low))
        return self._replace(difference=0 - self.difference, ci_low=low, ci_high=high)


def differences(own: Replicates, other: Replicates) -> Iterator[Difference]:
    """Compare two experiments on the slides that both were given."""
    if not (slides := own.slides & other.slides):
        return
    note = "" if own.slides == other.slides else f"on the {counted(len(slides), 'slide')} that both were given"
    for name in own.kinds:
        if name in other.kinds and name != "froc_steps":
            first, second = own.on(slides).mean(name), other.on(slides).mean(name)
            if first.estimates and second.estimates:
                yield Difference(own.cohort, name, first.value - second.value, *_interval(name, first, second), note)


def _interval(name: str, own: Mean, other: Mean) -> Interval:
    difference, span = own.value - other.value, 1 - own.weakest.lowest
    if own.counts and other.counts and name not in OF_CALLED_SLIDES:
        interval = share_difference_interval(own.counts, other.counts)
    elif obstacle := own.weakest.obstacle or other.weakest.obstacle:
        return withheld(obstacle)
    elif name not in OF_CALLED_SLIDES and _covered(own) != _covered(other):
        return withheld("a slide failed for only one of the two")
    else:
        interval = difference_interval(
            difference, own.draws - other.draws, min(own.weakest.support, other.weakest.support)
        )
    # A child follows its parent seed by seed. For strangers, pairing the seeds is as good as any other order.
    if list(own.estimates) == list(other.estimates):
        reach = seeds_reach(own.values - other.values)
    else:
        reach = math.hypot(seeds_reach(own.values), seeds_reach(other.values))
    return with_seeds(interval, difference, reach, (-span, span))


def _covered(mean: Mean) -> set[frozenset[str]]:
    return {each.covers for each in mean.estimates.values()}
