"""Where a map's cells lie on the slide, and which tiles compute them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from lymphstage.slides.geometry import Grid, Window, bounding_window, shape_of


@dataclass(frozen=True)
class CellLayout:
    """Cells that cover every pixel of a view. They are centred on it, so that turning a slide turns its cells."""

    pixels: Grid
    patch_px: int
    stride_px: int

    @property
    def shape(self) -> tuple[int, int]:
        return math.ceil(self.pixels.shape[0] / self.stride_px), math.ceil(self.pixels.shape[1] / self.stride_px)

    @property
    def first_corner_px(self) -> tuple[int, int]:
        """The row and column at which the first cell's patch starts."""
        row, column = ((side - 1) % self.stride_px // 2 - self.patch_px // 2 for side in self.pixels.shape)
        return row, column

    @property
    def grid(self) -> Grid:
        spacing_um, (left, top) = self.pixels.spacing_um, self.pixels.origin_um
        y, x = ((corner + (self.patch_px - self.stride_px) / 2) * spacing_um for corner in self.first_corner_px)
        return Grid(spacing_um * self.stride_px, self.shape, (left + x, top + y))

    def side_px(self, cells: int) -> int:
        return self.patch_px + (cells - 1) * self.stride_px

    def pixels_of(self, cells: Window) -> Window:
        """Return the pixels that some cells see, counted from the first cell's patch."""
        rows, columns = (slice(s.start * self.stride_px, self.side_px(s.stop)) for s in cells)
        return rows, columns

    def input_of(self, tile: Window) -> tuple[int, int, tuple[int, int]]:
        """Return the top, the left and the shape of the view's pixels that a tile's cells see."""
        (row, column), seen = self.first_corner_px, self.pixels_of(tile)
        return row + seen[0].start, column + seen[1].start, shape_of(seen)


@dataclass(frozen=True)
class Tiler:
    """A tile costs its area with a border, and a fixed overhead. All three are counted in cells."""

    max_side: int
    border: float
    overhead: float

    def tiles_over(self, wanted: np.ndarray) -> Iterator[Window]:
        """Cut the wanted cells into even tiles, and those further wherever that saves work."""
        if extent := bounding_window(wanted):
            for rows, columns in product(*map(self._spans, extent)):
                yield from self._refined(wanted, (rows, columns))

    def _spans(self, span: slice) -> list[slice]:
        length = span.stop - span.start
        parts = math.ceil(length / self.max_side)
        return [slice(*ends) for ends in pairwise(span.start + length * index // parts for index in range(parts + 1))]

    def _refined(self, wanted: np.ndarray, window: Window) -> Iterator[Window]:
        if not (tile := bounding_window(wanted, window)):
            return
        options = []
        for axis, marked in enumerate((wanted[tile], wanted[tile].T)):
            before, after = self._costs_of_first_rows(marked), self._costs_of_first_rows(marked[::-1])[::-1]
            costs = np.append(before[:-1] + after[1:], before[-1])
            options.append((costs.min(), axis, tile[axis].start + int(costs.argmin()) + 1))
        _, axis, cut = min(options)
        if cut == tile[axis].stop:
            yield tile
            return
        for part in (slice(tile[axis].start, cut), slice(cut, tile[axis].stop)):
            yield from self._refined(wanted, (tile[0], part) if axis else (part, tile[1]))

    def _costs_of_first_rows(self, marked: np.ndarray) -> np.ndarray:
        """Return the cost of the tile around the first row's wanted cells, around the first two rows', and so on."""
        filled, width = marked.any(axis=1), marked.shape[1]
        left = np.minimum.accumulate(np.where(filled, marked.argmax(axis=1), width))
        right = np.maximum.accumulate(np.where(filled, width - marked[:, ::-1].argmax(axis=1), 0))
        height = np.maximum.accumulate(np.where(filled, np.arange(1, len(marked) + 1), 0))
        return (height + self.border) * (right - left + self.border) + self.overhead
