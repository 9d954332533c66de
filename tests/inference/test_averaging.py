from dataclasses import replace

import numpy as np
import pytest

from factories import heat_of
from lymphstage.inference.averaging import average
from lymphstage.inference.maps import LikelihoodMap
from lymphstage.slides.geometry import Grid
from lymphstage.slides.tissue import TissueMask
from lymphstage.staging.findings import Finding

EVERYWHERE = TissueMask(np.ones((6, 8), bool), Grid(8.0, (6, 8)))


def test_the_mean_and_the_spread_are_numpys_and_are_stored(tmp_path):
    fine = np.random.default_rng(0).random((2, 6, 8), np.float32)
    coarse = np.random.default_rng(1).random((3, 4), np.float32)
    average([*map(heat_of, fine), heat_of(coarse, spacing_um=16)], EVERYWHERE).save(tmp_path / "map.h5")
    heat, stack = LikelihoodMap.load(tmp_path / "map.h5"), np.stack([*fine, np.kron(coarse, np.ones((2, 2)))])
    np.testing.assert_allclose(heat.likelihood, stack.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(heat.disagreement.spread, stack.std(axis=0), atol=1e-6)
    assert heat.disagreement.scores == pytest.approx(stack.max(axis=(1, 2)))


def test_a_member_that_has_not_looked_at_a_cell_does_not_thin_out_a_lesion():
    mask = TissueMask(np.zeros((60, 60), bool), Grid(1.0, (60, 60)))
    mask.tissue[:, :10] = True
    wide, narrow = Grid(20.0, (3, 3), (3.0, 0.0)), Grid(2.0, (30, 30))
    members = [replace(heat_of(0.9 * mask.on(grid)), grid=grid) for grid in (wide, narrow)]
    assert members[0].likelihood[0, 0]
    assert not members[1].likelihood[5, 6]
    np.testing.assert_allclose(average(members, mask).likelihood, 0.9 * mask.on(wide))


def test_a_map_with_skipped_orientations_is_never_averaged():
    whole = heat_of(np.full((6, 8), 0.9))
    with pytest.raises(ValueError, match="skipped orientations"):
        average([whole, replace(whole, final=np.eye(6, 8, dtype=bool), skipped_below=0.5)], EVERYWHERE)


@pytest.mark.parametrize(
    ("first", "second", "disagreement"),
    [({0: 0.9}, {0: 0.9}, 0), ({0: 0.9}, {0: 0.1}, 0.8), ({0: 0.9}, {5: 0.9}, 0.45), ({}, {}, 0)],
)
def test_members_disagree_if_they_find_different_things(first, second, disagreement):
    members = [heat_of(np.tile([peaks.get(column, 0) for column in range(8)], (6, 1))) for peaks in (first, second)]
    finding = Finding.of(average(members, EVERYWHERE), threshold=0.5)
    assert Finding.from_json(finding.as_json()).disagreement == pytest.approx(disagreement)
    assert Finding.of(members[0], threshold=0.5).disagreement is None
