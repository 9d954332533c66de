"""Percentile bootstrap intervals."""

from collections.abc import Callable, Sequence

import numpy as np

from lymphstage.project.run_settings import MetricSettings


def bootstrap(statistic: Callable[[np.ndarray], float], units: Sequence[str], settings: MetricSettings) -> np.ndarray:
    """Return a statistic of weighted cases for each draw. Cases of one unit are drawn together.

    Every experiment gets the same draws.
    """
    names, unit_of_case = np.unique(units, return_inverse=True)
    if len(names) < 2:
        return np.empty(0)
    rng = np.random.default_rng(settings.seed)
    draws = (rng.integers(len(names), size=len(names)) for _ in range(settings.bootstrap_samples))
    return np.array([statistic(np.bincount(draw, minlength=len(names))[unit_of_case]) for draw in draws])


def interval_of(values: np.ndarray) -> tuple[float, float] | tuple[None, None]:
    """Return the 95% interval, without the draws in which the statistic is undefined."""
    if np.isnan(values).all():
        return None, None
    low, high = np.nanpercentile(values, (2.5, 97.5))
    return float(low), float(high)
