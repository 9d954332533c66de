"""Percentile bootstrap intervals."""

from collections.abc import Callable, Sequence

import numpy as np

from lymphstage.project.settings import MetricSettings


def bootstrap_interval(
    statistic: Callable[[np.ndarray], float], units: Sequence[str], settings: MetricSettings
) -> tuple[float, float] | tuple[None, None]:
    """Return the 95% interval of a statistic of weighted cases. Cases of one unit are drawn together.

    Every experiment gets the same draws. Those in which the statistic is undefined are left out.
    """
    names, unit_of_case = np.unique(units, return_inverse=True)
    if len(names) < 2:
        return None, None
    rng = np.random.default_rng(settings.seed)
    draws = (rng.integers(len(names), size=len(names)) for _ in range(settings.bootstrap_samples))
    values = [statistic(np.bincount(draw, minlength=len(names))[unit_of_case]) for draw in draws]
    if np.isnan(values).all():
        return None, None
    low, high = np.nanpercentile(values, (2.5, 97.5))
    return float(low), float(high)
