"""Which chunks of a slide its patch cache keeps."""

import logging
from itertools import zip_longest

import numpy as np
import shapely

from lymphstage.slides.geometry import Grid, Window, polygons_of, windows

SITE_CHUNKS = 4

log = logging.getLogger(__name__)


class _Selection:
    """Chunks to keep, each with `margin` chunks of context around it, up to a budget."""

    def __init__(self, shape: tuple[int, int], margin: int, budget: int) -> None:
        self.kept = np.zeros(shape, bool)
        self._margin = margin
        self._budget = budget

    def add(self, window: Window) -> bool:
        context = self.kept[tuple(slice(max(s.start - self._margin, 0), s.stop + self._margin) for s in window)]
        cost = context.size - int(context.sum())
        if cost > self._budget:
            return False
        self._budget -= cost
        context[:] = True
        return True


def select_chunks(
    grid: Grid, normal: np.ndarray, tumour: shapely.Geometry, margin: int, budget: int, small_lesion_um: float
) -> np.ndarray:
    """Keep the small lesions whole, smallest first, and then random sites of tumour and normal tissue in turn."""
    selection = _Selection(grid.shape, margin, budget)
    small = [lesion for lesion in polygons_of(tumour) if _length_um(lesion) <= small_lesion_um]
    left_out = sum(not selection.add(_window_around(lesion, grid)) for lesion in sorted(small, key=_length_um))
    if left_out:
        log.warning("%d of %d small lesions do not fit whole; raise cache.max_mb", left_out, len(small))
    rng = np.random.default_rng(0)
    for sites in zip_longest(_shuffled_sites(grid.rasterise(tumour), rng), _shuffled_sites(normal, rng)):
        for site in filter(None, sites):
            selection.add(site)
    return selection.kept


def _length_um(lesion: shapely.Polygon) -> float:
    left, top, right, bottom = lesion.bounds
    return max(right - left, bottom - top)


def _window_around(lesion: shapely.Polygon, grid: Grid) -> Window:
    bounds = np.array(lesion.bounds)
    (top, bottom), (left, right) = np.maximum(grid.cells_at(bounds[::2], bounds[1::2]), 0)
    return slice(top, bottom + 1), slice(left, right + 1)


def _shuffled_sites(marked: np.ndarray, rng: np.random.Generator) -> list[Window]:
    sites = [site for site in windows(marked.shape, SITE_CHUNKS) if marked[site].any()]
    return [sites[index] for index in rng.permutation(len(sites))]
