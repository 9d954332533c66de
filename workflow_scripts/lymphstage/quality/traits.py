"""What the measures say of each cell."""

from functools import cached_property

import numpy as np

from lymphstage.quality.measures import Measures
from lymphstage.quality.regions import Group, groups_of, neighbours

TINY = 1e-6
# Fat is thin walls around nothing. Other tissue fills its cell, or if it has nearly faded away, is even.
SOLID_FROM, EVEN_FROM, FAINTEST_MEAN = 0.7, 0.2, 0.008
# The coarse band of bare glass, and of ink or glue on it, absolutely and as a share of their density.
GLASS_DETAIL, INK_DETAIL, INK_CONTRAST = 0.003, 0.04, 0.06
MIN_PIECE_MM2 = 0.1


class Traits:
    def __init__(self, measures: Measures) -> None:
        cells = self.cells = measures.cells
        self.grid = measures.grid
        total = (cells["red"] + cells["green"] + cells["blue"]).clip(min=TINY)
        self.density = total / 3
        self.darkness = cells["peak"]
        self.fibrousness = cells["aligned"]
        self.sharpness = cells["fine"] / cells["coarse"].clip(min=TINY)
        self.contrast = cells["coarse"] / cells["green"].clip(min=TINY)
        # Haematoxylin absorbs red and green alike, and eosin only green. DAB absorbs blue most.
        self.pinkness = (cells["green"] - cells["red"]) / total
        self.purpleness = (cells["green"] - cells["blue"]) / total
        self.masked = cells["masked"] > 0.5

    @cached_property
    def tissue(self) -> np.ndarray:
        """The cells that tissue fills, in the mask or not. Fat has too little to measure, and is not among them."""
        coarse, solid = self.cells["coarse"], self.cells["solid"] > SOLID_FROM
        filled = solid | ((self.density > EVEN_FROM * self.darkness) & (self.density > FAINTEST_MEAN))
        textured = (coarse > GLASS_DETAIL) & ((coarse > INK_DETAIL) | (self.contrast > INK_CONTRAST))
        # In the mask, what is stained but has no texture may be tissue that is blurred beyond recognition.
        return filled & (textured | (self.masked & solid & (self.cells["stained"] > 0.5)))

    @cached_property
    def beside_dense_tissue(self) -> np.ndarray:
        return neighbours(self.tissue & (self.cells["stained"] > 0.8)) > 0

    @cached_property
    def pieces(self) -> list[Group]:
        return list(groups_of(self.tissue, self.grid, MIN_PIECE_MM2))
