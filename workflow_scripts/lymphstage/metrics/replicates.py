"""An experiment's seeds on one set of slides: their mean, with an interval that takes in both seeds and patients."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Self

import numpy as np

from lymphstage.metrics.cases import Case
from lymphstage.metrics.cohort import Cohort, Estimate, joined
from lymphstage.metrics.curves import corners, mean_curve
from lymphstage.metrics.evaluation import Metric
from lymphstage.metrics.intervals import (
    Counts,
    Interval,
    bounded_interval,
    seeds_reach,
    share_interval,
    with_seeds,
    withheld,
)
from lymphstage.metrics.kinds import FROM_DETECTIONS, FROM_SCORES, TITLES
from lymphstage.project.rows import Split
from lymphstage.project.run_settings import MetricSettings

# None for an experiment without `seeds`.
Seed = int | None


@dataclass(frozen=True)
class Mean:
    """One metric, in those seeds in which it is defined."""

    estimates: Mapping[Seed, Estimate]

    @cached_property
    def values(self) -> np.ndarray:
        return np.array([each.value for each in self.estimates.values()])

    @cached_property
    def value(self) -> float:
        return float(self.values.mean())

    @cached_property
    def draws(self) -> np.ndarray:
        return np.mean([each.draws for each in self.estimates.values()], axis=0)

    @cached_property
    def counts(self) -> Counts | None:
        found = [each.counts for each in self.estimates.values() if each.counts]
        return Counts(*map(np.concatenate, zip(*found, strict=True))) if found else None

    @cached_property
    def weakest(self) -> Estimate:
        return min(self.estimates.values(), key=lambda each: (not each.obstacle, each.support))

    @property
    def interval(self) -> Interval:
        weakest = self.weakest
        if self.counts:
            interval = share_interval(self.counts)
        elif weakest.obstacle:
            return withheld(weakest.obstacle)
        else:
            interval = bounded_interval(self.value, self.draws, weakest.support, weakest.lowest)
        if len(self.values) == 1:
            return interval
        return with_seeds(interval, self.value, seeds_reach(self.values), (weakest.lowest, 1))


class Replicates:
    """Each seed has a case for each of the slides."""

    def __init__(
        self, cohort: str, cases: Mapping[Seed, Sequence[Case]], kinds: Collection[str], settings: MetricSettings
    ) -> None:
        self.cohort, self._settings = cohort, settings
        # The stage_val slides are for trying the stager, and are scored by their categories alone.
        unscored = (*FROM_DETECTIONS, *FROM_SCORES) if cohort == Split.STAGE_VAL else ()
        self.kinds = [name for name in TITLES if name in kinds and name not in unscored]
        self.seeds = {seed: Cohort(sorted(each, key=attrgetter("slide")), settings) for seed, each in cases.items()}
        (self.slides,) = {frozenset(case.slide for case in each) for each in cases.values()}
        self._means: dict[str, Mean] = {}
        self._parts: dict[frozenset[str], Self] = {}

    @classmethod
    def by_cohort(
        cls, cases: Mapping[Seed, Sequence[Case]], kinds: Collection[str], settings: MetricSettings
    ) -> dict[str, Self]:
        members: dict[str, dict[Seed, list[Case]]] = defaultdict(lambda: defaultdict(list))
        for seed, each in cases.items():
            for case in each:
                members[case.cohort][seed].append(case)
        names = sorted(members, key=lambda name: (name == Split.STAGE_VAL, name))
        return {name: cls(name, members[name], kinds, settings) for name in names}

    def on(self, slides: frozenset[str]) -> Self:
        """The same, on some of the slides."""
        if slides == self.slides:
            return self
        if slides not in self._parts:
            cases = {seed: [case for case in each.cases if case.slide in slides] for seed, each in self.seeds.items()}
            self._parts[slides] = type(self)(self.cohort, cases, self.kinds, self._settings)
        return self._parts[slides]

    def of_seed(self, seed: Seed) -> Self:
        return type(self)(self.cohort, {seed: self.seeds[seed].cases}, self.kinds, self._settings)

    def mean(self, name: str) -> Mean:
        if name not in self._means:
            estimates = {seed: each.estimate(name) for seed, each in self.seeds.items()}
            self._means[name] = Mean({seed: each for seed, each in estimates.items() if not math.isnan(each.value)})
        return self._means[name]

    def metrics(self) -> Iterator[Metric]:
        return map(self.metric, self.kinds)

    def metric(self, name: str) -> Metric:
        mean, every = self.mean(name), [each.estimate(name) for each in self.seeds.values()]
        used = list(mean.estimates.values()) or every
        metric = Metric(
            cohort=self.cohort,
            metric=name,
            n=round(sum(each.n for each in used) / len(used)),
            note=joined(each.note for each in used),
            patients=round(sum(each.patients for each in used) / len(used)),
            seeds=len(used),
            confusion=[] if every[1:] else every[0].confusion,
        )
        if not mean.estimates:
            return metric
        metric.value = mean.value
        metric.ci_low, metric.ci_high, metric.interval = mean.interval
        if used[1:]:
            metric.sd = float(mean.values.std(ddof=1))
        if undefined := [each.note for each in every if math.isnan(each.value)]:
            metric.note = joined([metric.note, f"undefined in {len(undefined)} of {len(every)} seeds: {undefined[0]}"])
        if any(each.with_failed is not None for each in used):
            metric.with_failed = float(np.mean([e.value if e.with_failed is None else e.with_failed for e in used]))
        metric.curve = self.curve(name)
        return metric

    def curve(self, name: str) -> tuple[list[float], list[float]] | None:
        if not (curves := [each.curve for each in self.mean(name).estimates.values() if each.curve]):
            return None
        x, y = corners(*mean_curve(curves))
        return x.tolist(), y.tolist()
