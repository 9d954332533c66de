import numpy as np
import pytest

from factories import GLASS, PINK, noise
from lymphstage.project.settings import NetworkSettings
from lymphstage.slides.stain import StainTransform

TARGET = np.array(NetworkSettings().stain_target)


def stained(amounts, stains):
    return (256 * np.exp(-amounts @ stains) - 1).round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("seed", range(5))
def test_two_stains_of_other_hue_and_strength_come_out_as_the_targets(seed):
    rng = np.random.default_rng(seed)
    # Some pixels hold one stain alone, as nuclei and stroma nearly do.
    amounts = rng.random((100, 100, 2)) * (rng.random((100, 100, 2)) > 0.1)
    pixels = stained(amounts, TARGET * rng.uniform(0.8, 1.2, (2, 3)) * rng.choice([0.6, 1.4], (2, 1)))
    expected = stained(amounts, TARGET).astype(int)
    assert np.abs(pixels - expected).mean() > 5
    assert np.abs(StainTransform.fit(pixels, TARGET)(pixels) - expected).mean() < 2


@pytest.mark.parametrize("colour", [(255, 255, 255), GLASS, PINK, (0, 0, 0)])
def test_a_blank_or_plain_sample_gives_a_transform_that_keeps_white(colour):
    transform = StainTransform.fit(np.full((64, 64, 3), colour, np.uint8), TARGET)
    assert np.isfinite(transform.matrix).all()
    assert (transform(np.full((1, 1, 3), 255, np.uint8)) == 255).all()


def test_without_tissue_nothing_changes():
    pixels = noise((50, 50))
    np.testing.assert_array_equal(StainTransform.fit(np.full((9, 9, 3), GLASS, np.uint8), TARGET)(pixels), pixels)
