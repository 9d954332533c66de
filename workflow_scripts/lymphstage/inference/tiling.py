"""Where a map's cells lie on the slide, and which tiles compute them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from lymphstage.project.settings import PATCH_PX, STRIDE_PX
from lymphstage.slides.geometry import Grid, Window, bounding_window, shape_of


@dataclass(frozen=True)
class CellLayout:
    """Cells that cover every pixel of a view. They are centred on it, so that turning a slide turns its cells."""

    pixels: Grid

    @property
    def shape(self) -> tuple[int, int]:
        return math.ceil(self.pixels.shape[0] / STRIDE_PX), math.ceil(self.pixels.shape[1] / STRIDE_PX)

    @property
    def first_centre_px(self) -> tuple[int, int]:
        """The row and column of the pixel that the first cell is centred on."""
        row, column = ((side - 1) % STRIDE_PX // 2 for side in self.pixels.shape)
        return row, column

    @property
    def grid(self) -> Grid:
        y, x = ((centre + 0.5 - STRIDE_PX / 2) * self.pixels.spacing_um for centre in self.first_centre_px)
        left, top = self.pixels.origin_um
        return Grid(self.pixels.spacing_um * STRIDE_PX, self.shape, (left + x, top + y))

    def input_of(self, tile: Window) -> tuple[int, int, tuple[int, int]]:
        """Return the top, the left and the shape of the pixels that a tile's cells see."""
        row, column = self.first_centre_px
        top, left = row + tile[0].start * STRIDE_PX, column + tile[1].start * STRIDE_PX
        height, width = (PATCH_PX + (cells - 1) * STRIDE_PX for cells in shape_of(tile))
        return top - PATCH_PX // 2, left - PATCH_PX // 2, (height, width)


def tiles_over(tissue: np.ndarray, max_cells: int) -> Iterator[Window]:
    """Cover the tissue with even tiles, each shrunk to the tissue in it."""
    if extent := bounding_window(tissue, (slice(0, tissue.shape[0]), slice(0, tissue.shape[1]))):
        for rows, columns in product(*(_split(span, max_cells) for span in extent)):
            if tile := bounding_window(tissue, (rows, columns)):
                yield tile


def _split(span: slice, longest: int) -> list[slice]:
    length = span.stop - span.start
    parts = math.ceil(length / longest)
    return [slice(*ends) for ends in pairwise(span.start + length * index // parts for index in range(parts + 1))]
