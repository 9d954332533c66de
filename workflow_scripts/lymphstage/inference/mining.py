"""Hard negatives: where a detector saw tumour on a slide that is known to have none there."""

import shapely

from lymphstage.inference.maps import LikelihoodMap
from lymphstage.slides.tissue import TissueMask

# Outlines are not exact, and tumour cells stray from them.
CLEARANCE_UM = 100.0


def false_positives(heat: LikelihoodMap, threshold: float, tumour: shapely.Geometry, patch_um: float) -> TissueMask:
    """Mark the cells that reach the threshold although their patch, turned any way, is far from every outline."""
    near_tumour = heat.grid.rasterise(shapely.buffer(tumour, CLEARANCE_UM + patch_um + heat.grid.spacing_um))
    return TissueMask(heat.reaching(threshold) & ~near_tumour, heat.grid)
