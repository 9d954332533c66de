"""Connected groups of a slide's cells."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from lymphstage.quality.doubts import Place
from lymphstage.slides.geometry import Grid, Window


class Group(NamedTuple):
    """The cells that are marked `inside` a window of the grid."""

    window: Window
    inside: np.ndarray
    grid: Grid

    def values(self, raster: np.ndarray) -> np.ndarray:
        return raster[self.window][self.inside]

    @property
    def place(self) -> Place:
        top, left = (side.start for side in self.window)
        cells = np.argwhere(self.inside)
        # The centroid of a ring lies outside it.
        row, column = cells[np.square(cells - cells.mean(axis=0)).sum(axis=1).argmin()]
        x_um, y_um = self.grid.centres_um(top + row, left + column)
        # Enlarged first, the group has its contour along its edge and not through its outer cells' centres.
        zoom = 4
        enlarged = self.inside.view(np.uint8).repeat(zoom, axis=0).repeat(zoom, axis=1)
        (contour, *_), _ = cv2.findContours(enlarged, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        corners = (cv2.approxPolyDP(contour, 1, closed=True)[:, 0] + 0.5) / zoom + (left, top)
        outline = (corners * self.grid.spacing_um + self.grid.origin_um).round().tolist()
        return Place(len(cells) * cell_mm2(self.grid), float(x_um), float(y_um), tuple((x, y) for x, y in outline))


def cell_mm2(grid: Grid) -> float:
    return (grid.spacing_um / 1000) ** 2


def groups_of(marked: np.ndarray, grid: Grid, min_mm2: float) -> Iterator[Group]:
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(marked.view(np.uint8))
    for label, (left, top, width, height, cells) in enumerate(boxes.tolist()):
        if label and cells * cell_mm2(grid) >= min_mm2:
            window = np.s_[top : top + height, left : left + width]
            yield Group(window, labels[window] == label, grid)


def neighbours(marked: np.ndarray) -> np.ndarray:
    """Count the marked cells among each cell and the eight around it."""
    return cv2.boxFilter(marked.view(np.uint8), -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
