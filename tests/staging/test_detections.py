import numpy as np
import pytest

from factories import heat_of
from lymphstage.project.settings import DetectionSettings
from lymphstage.staging.detections import Detections, detect


@pytest.mark.parametrize("seed", range(10))
def test_detections_equal_the_papers_loop(seed):
    rng = np.random.default_rng(seed)
    heat = heat_of(rng.random(rng.integers(1, 120, 2)).round(2), spacing_um=rng.uniform(7, 60))
    remaining, expected = heat.likelihood.copy(), []
    y, x = (np.indices(remaining.shape) + 0.5) * heat.grid.spacing_um
    while remaining.max() >= 0.5:
        peak = np.unravel_index(remaining.argmax(), remaining.shape)
        expected.append((remaining[peak], x[peak], y[peak]))
        remaining[np.hypot(x - x[peak], y - y[peak]) <= 150] = 0
    found = detect(heat, DetectionSettings())
    assert list(zip(found.probability, found.x_um, found.y_um, strict=True)) == expected


@pytest.mark.parametrize("likelihoods", [[0.1], [1, np.nextafter(np.float32(1), 0)]])
def test_the_file_keeps_every_score_apart(tmp_path, likelihoods):
    found = detect(heat_of([likelihoods], spacing_um=200), DetectionSettings())
    found.save(tmp_path / "d.csv", 0.25)
    loaded = Detections.load(tmp_path / "d.csv", 0.25)
    assert loaded.probability.astype(np.float32).tolist() == [value for value in likelihoods if value >= 0.5]
    np.testing.assert_allclose(loaded.x_um, found.x_um, atol=0.25)
