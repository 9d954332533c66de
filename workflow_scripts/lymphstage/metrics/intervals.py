"""95% intervals that hold for few patients and few seeds. `benchmarks/interval_coverage.py` measures how often."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from lymphstage.project.run_settings import MetricSettings

TAIL = 0.025
WITHHELD = "withheld: "
EXACT, CLUSTERED, BOOTSTRAP = "exact", "exact, widened for slides of one patient", "bootstrap over patients"
# A bootstrap can only rearrange the patients that it is given.
MIN_PATIENTS, MIN_OF_A_KIND = 10, 5
# A deviation below this is rounding.
NO_SPREAD = 1e-9
WEIGHTS_AT_ONCE = 2**18


class Interval(NamedTuple):
    low: float | None
    high: float | None
    # How it was made, or why there is none.
    method: str


class Counts(NamedTuple):
    """For a share: how many slides count, and out of how many. Each has a row for each seed, a column by patient."""

    hits: np.ndarray
    totals: np.ndarray


def withheld(reason: str) -> Interval:
    return Interval(None, None, WITHHELD + reason)


def clopper_pearson(share: float, trials: float) -> tuple[float, float]:
    """The trials need not be a whole number."""
    hits, misses = share * trials, (1 - share) * trials
    low = special.betaincinv(hits, misses + 1, TAIL) if hits > NO_SPREAD else 0
    high = special.betaincinv(hits + 1, misses, 1 - TAIL) if misses > NO_SPREAD else 1
    return float(low), float(high)


def share_interval(counts: Counts) -> Interval:
    """Clopper and Pearson's interval, on as many independent slides as the patients' slides are worth."""
    share, trials = _share_and_trials(counts)
    return Interval(*clopper_pearson(share, trials), EXACT if counts.totals.max() <= 1 else CLUSTERED)


def share_difference_interval(own: Counts, other: Counts) -> Interval:
    """For shares of the same slides: join the exact intervals of the shares that are gained and lost."""
    change, totals = (own.hits.mean(axis=0) - other.hits.mean(axis=0))[None], own.totals[:1]
    gained, lost = (_share_and_trials(Counts(each.clip(min=0), totals)) for each in (change, -change))

    def reach(rising: tuple[float, float], falling: tuple[float, float]) -> float:
        highest, lowest = clopper_pearson(*rising)[1], clopper_pearson(*falling)[0]
        up, down = highest - rising[0], falling[0] - lowest
        # No slide is both gained and lost, so the two shares vary against each other.
        opposed = min(1, math.sqrt(highest * lowest / max((1 - highest) * (1 - lowest), NO_SPREAD)))
        return math.sqrt(up**2 + down**2 + 2 * opposed * up * down)

    difference = gained[0] - lost[0]
    method = "from exact intervals of the slides that differ"
    return Interval(max(difference - reach(lost, gained), -1), min(difference + reach(gained, lost), 1), method)


def bootstrap(
    statistic: Callable[[np.ndarray], np.ndarray], units: np.ndarray, patients: int, settings: MetricSettings
) -> np.ndarray:
    """Return a statistic of weighted cases for each draw. `units` gives the number of each case's patient.

    The same patients get the same draws, in every experiment and seed.
    """
    draws, at_once = _draws(patients, settings), max(WEIGHTS_AT_ONCE // len(units), 50)
    parts = (draws[units, start : start + at_once] for start in range(0, draws.shape[1], at_once))
    return np.concatenate([statistic(part.astype(float)) for part in parts])


def bounded_interval(value: float, draws: np.ndarray, patients: int, lowest: float) -> Interval:
    """Treat a metric that runs from `lowest` to 1 as a share that varies as much as its draws do.

    Near 1, the draws' own percentiles are too narrow on the side where it matters.
    """
    span, deviation = 1 - lowest, float(np.nanstd(draws))
    share = (value - lowest) / span
    if min(deviation, share, 1 - share) < NO_SPREAD:
        return withheld("each resampling of these patients gives the same value")
    trials = share * (1 - share) / (deviation / span * _widening(patients)) ** 2
    low, high = clopper_pearson(share, trials)
    return Interval(lowest + span * low, lowest + span * high, BOOTSTRAP)


def difference_interval(difference: float, draws: np.ndarray, patients: int) -> Interval:
    if (deviation := float(np.nanstd(draws))) < NO_SPREAD:
        return withheld("each resampling of these patients gives the same difference")
    reach = _student(patients) * deviation * math.sqrt(patients / (patients - 1))
    return Interval(difference - reach, difference + reach, BOOTSTRAP)


def seeds_reach(values: np.ndarray) -> float:
    """Half of Student's interval for the mean over seeds."""
    return _student(len(values)) * float(values.std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else 0


def with_seeds(interval: Interval, value: float, reach: float, limits: tuple[float, float]) -> Interval:
    """Patients and seeds vary independently, so their distances from the value add as squares."""
    if interval.low is None or interval.high is None:
        return interval
    low, high = value - math.hypot(value - interval.low, reach), value + math.hypot(interval.high - value, reach)
    return Interval(max(low, limits[0]), min(high, limits[1]), interval.method)


def _share_and_trials(counts: Counts) -> tuple[float, float]:
    """After Korn and Graubard. The slides are worth no more than their number, and no less than their patients."""
    hits, totals = counts
    sums, slides = totals.sum(axis=1, keepdims=True), totals.mean(axis=0)
    shares = hits.sum(axis=1, keepdims=True) / sums
    share, patients, most = float(shares.mean()), int(np.count_nonzero(slides)), float(slides.sum())
    fewest = min(most**2 / float(slides @ slides), most)
    deviation = float(np.linalg.norm(((hits - shares * totals) / sums).mean(axis=0)))
    if deviation < NO_SPREAD or patients < MIN_OF_A_KIND:
        return share, fewest
    return share, min(max(share * (1 - share) / (deviation * _widening(patients)) ** 2, fewest), most)


def _student(count: int) -> float:
    return float(special.stdtrit(count - 1, 1 - TAIL))


def _widening(patients: int) -> float:
    """A deviation that was measured on few patients is too small on average, and uncertain."""
    return math.sqrt(patients / (patients - 1)) * _student(patients) / float(special.ndtri(1 - TAIL))


@functools.lru_cache(maxsize=8)
def _draws(patients: int, settings: MetricSettings) -> np.ndarray:
    """How often each patient is in each draw."""
    rng = np.random.default_rng(settings.seed)
    draws = np.empty((settings.bootstrap_samples, patients), np.uint8)
    for draw in draws:
        draw[:] = np.bincount(rng.integers(patients, size=patients), minlength=patients)
    return np.ascontiguousarray(draws.T)
