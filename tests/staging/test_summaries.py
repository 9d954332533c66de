import numpy as np
import pytest

from factories import heat_of
from lymphstage.project.settings import StagerSettings
from lymphstage.staging.summaries import summarise


def test_stage_one_sees_the_cleaned_map_and_stage_two_keeps_a_single_cell():
    likelihood = np.full((900, 600), 0.01)
    likelihood[100:400, 100:200], likelihood[700, 500] = 0.8, 1
    likelihood[200, 100:200] = 0.01
    first, second = summarise(heat_of(likelihood, spacing_um=8), 0.5, StagerSettings(cleaning_um=8))
    assert (first.picture.shape, first.picture.max(), second.picture.max()) == ((224, 224), pytest.approx(0.8), 1)
    assert first.measures == pytest.approx(
        [8 * np.hypot(300, 100), 64 * 30_000, 30_000, 8 * 300 * 2 / 3**0.5], rel=0.01
    )
    mean = likelihood.mean()
    expected = [
        540_000,
        1,
        likelihood.sum(),
        mean,
        likelihood.var(),
        likelihood.std(),
        np.abs(likelihood - mean).mean(),
    ]
    assert second.measures == pytest.approx(expected)


def test_a_map_without_tissue_is_all_zeros():
    assert not any(
        part.any() for summary in summarise(heat_of(np.zeros((3, 5))), 0.5, StagerSettings()) for part in summary
    )
