from dataclasses import astuple, replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import pdist

from factories import heat_of
from lymphstage.staging.findings import NO_TISSUE, OK, Finding, Region, largest_region


@pytest.mark.parametrize("seed", range(20))
def test_the_largest_region_equals_a_search_over_all_pairs_of_cells(seed):
    heat = heat_of(np.random.default_rng(seed).random((40, 50)))
    labels, count = ndimage.label(heat.likelihood >= 0.7, np.ones((3, 3)))
    regions = []
    for inside in (labels == label for label in range(1, count + 1)):
        diameter, values = pdist(np.argwhere(inside)).max(initial=0) + 1, heat.likelihood[inside]
        regions.append((diameter * 8, inside.sum() * 64, values.max(), values.mean()))
    assert astuple(largest_region(heat, 0.7)) == pytest.approx(max(regions))


def test_a_slide_below_the_threshold_keeps_its_score():
    assert Finding.of(heat_of([[0.125, 0.25]]), 0.5) == Finding(OK, 0.25, Region(), 0.25)


def test_a_slide_without_tissue_has_a_status_of_its_own():
    assert Finding.of(replace(heat_of([[0]]), tissue_cells=0), 0.5).status == NO_TISSUE
