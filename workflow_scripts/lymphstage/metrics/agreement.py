"""AUC and quadratic kappa. Where one is undefined, it is NaN.

`weights` has a row for each case. If it has columns too, there is a result for each of them.
"""

from collections.abc import Sequence

import numpy as np

from lymphstage.staging.patients import PN_STAGES

# CAMELYON17 has five stages, and counts pN3 as pN2.
STAGE_RANKS = {stage: min(rank, PN_STAGES.index("pN2")) for rank, stage in enumerate(PN_STAGES)}


def roc_curve(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the false and the true positive rate, from the highest threshold to the lowest."""
    _, ranks = np.unique(-scores, return_inverse=True)
    false, true = (np.append(0, np.bincount(ranks, kind).cumsum()) for kind in (~positive, positive))
    return false / false[-1], true / true[-1]


@np.errstate(invalid="ignore")
def auc(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share of pairs in which the positive case scores higher than the negative one. A tie counts half."""
    negatives = np.flatnonzero(~positive)[np.argsort(scores[~positive])]
    below = np.insert(weights[negatives].cumsum(axis=0), 0, 0, axis=0)
    beaten = sum(below[scores[negatives].searchsorted(scores[positive], side)] for side in ("left", "right"))
    return (weights[positive] * beaten).sum(axis=0) / (2 * weights[positive].sum(axis=0) * below[-1])


@np.errstate(invalid="ignore")
def quadratic_kappa(true_ranks: Sequence[int], given_ranks: Sequence[int], weights: np.ndarray) -> np.ndarray:
    """One minus the mean squared difference in rank, over what it would be by chance."""
    true, given = np.array(true_ranks), np.array(given_ranks)
    total = weights.sum(axis=0)
    by_chance = total * ((true**2 + given**2) @ weights) - 2 * (true @ weights) * (given @ weights)
    return 1 - total * ((true - given) ** 2 @ weights) / by_chance
