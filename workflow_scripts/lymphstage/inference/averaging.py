"""An ensemble's map: the mean of its members' maps."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np

from lymphstage.inference.maps import Disagreement, LikelihoodMap
from lymphstage.slides.tissue import TissueMask


def average(maps: Iterable[LikelihoodMap], mask: TissueMask) -> LikelihoodMap:
    """Average on the first map's grid, where each cell takes from another map the cell under its centre.

    The maps are read one by one, since a slide's can take 100 MB each.
    """
    others = iter(maps)
    first = next(others)
    cells = np.nonzero(mask.on(first.grid))
    sums, squares, counts = np.zeros((3, len(cells[0])))
    scores = []
    for heat in chain([first], others):
        # Such a cell is known only to lie below a bound, and the other members could lift its mean above that.
        if not heat.final.all():
            raise ValueError("A map that has skipped orientations cannot be averaged")
        under = tuple(along[own] for along, own in zip(heat.grid.cells_under(first.grid), cells, strict=True))
        likelihood = heat.likelihood[under].astype(np.float64)
        sums += likelihood
        squares += likelihood**2
        # At the edge of the tissue, a member that has not looked at a cell has no say in it.
        counts += mask.on(heat.grid)[under]
        scores.append(float(heat.likelihood.max()))
    mean, spread = np.zeros((2, *first.grid.shape), np.float32)
    mean[cells] = sums / counts
    spread[cells] = np.sqrt((squares / counts - (sums / counts) ** 2).clip(min=0))
    return replace(first, likelihood=mean, skipped_below=0.0, disagreement=Disagreement(tuple(scores), spread))
