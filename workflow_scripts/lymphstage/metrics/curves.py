"""The mean of several seeds' curves, and the calibration of slides' scores."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from lymphstage.metrics.cohort import Cohort
from lymphstage.metrics.intervals import Counts, share_interval

SLIDES_PER_BIN, FEWEST_BINS, MOST_BINS = 10, 2, 10

Curve = tuple[np.ndarray, np.ndarray]


class Bin(NamedTuple):
    """Slides of like scores: their mean score, and the share of them that are positive."""

    x: float
    y: float
    n: int
    ci_low: float | None
    ci_high: float | None


def mean_curve(curves: Sequence[Curve]) -> Curve:
    """Take the mean height, just before and just after each x at which any of the curves has a corner."""
    if len(curves) == 1:
        return curves[0]
    places = np.unique(np.concatenate([x for x, _ in curves]))
    # Where x repeats, `interp` takes the last of its heights, and so on the mirrored curve the first.
    heights = [(np.interp(-places, -x[::-1], y[::-1]), np.interp(places, x, y)) for x, y in curves]
    return places.repeat(2), np.mean(heights, axis=0).T.ravel()


def corners(x: np.ndarray, y: np.ndarray) -> Curve:
    """Leave out repeated points, and those within a level or an upright stretch."""
    moved = np.append(True, (np.diff(x) != 0) | (np.diff(y) != 0))
    x, y = x[moved], y[moved]
    kept = np.ones(len(x), bool)
    kept[1:-1] = (x[:-2] != x[2:]) & (y[:-2] != y[2:])
    return x[kept], y[kept]


def calibration(seeds: Sequence[Cohort]) -> Iterator[Bin]:
    """Part the scores of all seeds into bins of equal size. Scores that are no probabilities have no such curve."""
    scores = np.concatenate([each.scores for each in seeds])
    scored = ~np.isnan(scores)
    if not scored.any() or scores[scored].min() < 0 or scores[scored].max() > 1:
        return
    scores, units = scores[scored], np.concatenate([each.units for each in seeds])[scored]
    positive = np.concatenate([each.where(attrgetter("positive")) for each in seeds])[scored]
    count = min(max(len(scores) // len(seeds) // SLIDES_PER_BIN, FEWEST_BINS), MOST_BINS)
    bins = np.quantile(scores, np.linspace(0, 1, count + 1))[1:-1].searchsorted(scores)
    for inside in (bins == number for number in np.unique(bins)):
        counts = Counts(*(np.bincount(units, each)[None] / len(seeds) for each in (inside & positive, inside)))
        low, high, _ = share_interval(counts)
        slides = max(round(inside.sum() / len(seeds)), 1)
        yield Bin(float(scores[inside].mean()), float(positive[inside].mean()), slides, low, high)
