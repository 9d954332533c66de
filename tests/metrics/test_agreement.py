import csv

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from lymphstage.metrics.agreement import STAGE_RANKS, auc, quadratic_kappa


def test_kappa_of_the_challenges_example(data):
    def ranks(name):
        with (data / f"labels/kappa_{name}.csv").open() as file:
            return [STAGE_RANKS[stage] for patient, stage in sorted(csv.reader(file)) if patient.endswith(".zip")]

    assert quadratic_kappa(ranks("reference"), ranks("submission"), np.ones(5)) == pytest.approx(0.888889, abs=1e-6)


def test_pn3_counts_as_pn2():
    assert list(STAGE_RANKS.values()) == [0, 1, 2, 3, 4, 4]


@pytest.mark.parametrize("seed", range(10))
def test_auc_and_kappa_equal_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    true, given, weights = rng.choice([0, 1, 4], 30), rng.integers(5, size=30), rng.integers(3, size=30)
    expected = cohen_kappa_score(true, given, labels=range(5), weights="quadratic", sample_weight=weights)
    assert quadratic_kappa(true, given, weights) == pytest.approx(expected)
    assert auc(true > 0, given / 5, weights) == pytest.approx(roc_auc_score(true > 0, given, sample_weight=weights))
