"""Rasters placed on a slide.

Positions are (x, y) in micrometres from the outer corner of level 0's first pixel. Indices are (row, column).
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
import shapely

Window = tuple[slice, slice]
SUBPIXEL_BITS = 6


@dataclass(frozen=True)
class Grid:
    """Square cells, the first of which has its outer corner at `origin_um`."""

    spacing_um: float
    shape: tuple[int, int]
    origin_um: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def covering(cls, shape: shapely.Geometry, spacing_um: float, margin_um: float = 0.0) -> Self:
        """Return the cells around a shape, out of the lattice that starts at the slide's corner."""
        left, top, right, bottom = shapely.bounds(shape)
        column, row = (math.floor((edge - margin_um) / spacing_um) for edge in (left, top))
        end_column, end_row = (math.floor((edge + margin_um) / spacing_um) + 1 for edge in (right, bottom))
        return cls(spacing_um, (end_row - row, end_column - column), (column * spacing_um, row * spacing_um))

    def centres_um(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return x for each column, and y for each row."""
        x, y = self.origin_um
        return x + (columns + 0.5) * self.spacing_um, y + (rows + 0.5) * self.spacing_um

    def cells_at(self, x_um: np.ndarray, y_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the row of each y and the column of each x, which may lie outside the grid."""
        x, y = self.origin_um
        return np.floor((y_um - y) / self.spacing_um).astype(int), np.floor((x_um - x) / self.spacing_um).astype(int)

    def part(self, top: int, left: int, shape: tuple[int, int]) -> "Grid":
        x, y = self.origin_um
        return Grid(self.spacing_um, shape, (x + left * self.spacing_um, y + top * self.spacing_um))

    def cells_under(self, other: "Grid") -> tuple[np.ndarray, np.ndarray]:
        """Return the nearest row of this grid for each of another's rows, and likewise the columns."""
        rows, columns = self.cells_at(*other.centres_um(np.arange(other.shape[0]), np.arange(other.shape[1])))
        return rows.clip(0, self.shape[0] - 1), columns.clip(0, self.shape[1] - 1)

    def rasterise(self, area: shapely.Geometry) -> np.ndarray:
        """Mark the cells that an area covers or that its outline crosses, so that no speck is lost."""
        marked = np.zeros(self.shape, np.uint8)
        corner = np.array(self.origin_um)
        surroundings = shapely.box(*corner - self.spacing_um, *corner + np.add(self.shape[::-1], 1) * self.spacing_um)
        for polygon in polygons_of(shapely.intersection(area, surroundings)):
            rings = [(shapely.get_coordinates(ring) - corner) / self.spacing_um for ring in shapely.get_rings(polygon)]
            points = [np.round((ring - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32) for ring in rings]
            cv2.fillPoly(marked, points, 1, shift=SUBPIXEL_BITS)
            # Filling alone rounds some cells along the edge away.
            cv2.polylines(marked, points, True, 1, lineType=cv2.LINE_4, shift=SUBPIXEL_BITS)
        return marked.view(bool)


def polygons_of(shape: shapely.Geometry) -> list[shapely.Polygon]:
    parts = shapely.get_parts(shapely.get_parts(shape))
    return [part for part in parts if isinstance(part, shapely.Polygon) and not part.is_empty]


def windows(shape: tuple[int, ...], side: int) -> Iterator[Window]:
    """Cut a raster into squares, which are clipped at its far edges."""
    for top in range(0, shape[0], side):
        for left in range(0, shape[1], side):
            yield slice(top, min(top + side, shape[0])), slice(left, min(left + side, shape[1]))


def bounding_window(marked: np.ndarray, within: Window = np.s_[0:, 0:]) -> Window | None:
    """Shrink a window, by default the whole raster, to the marked cells in it."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(marked[within]).view(np.uint8))
    top, left = top + within[0].start, left + within[1].start
    return (slice(top, top + height), slice(left, left + width)) if width else None


def shape_of(window: Window) -> tuple[int, int]:
    return window[0].stop - window[0].start, window[1].stop - window[1].start


def traced(marked: np.ndarray, left: int = 0, top: int = 0) -> shapely.Geometry:
    """Return exactly the area of a raster's marked cells, in cells, with its first one at (left, top)."""
    if marked.all():
        return shapely.box(left, top, left + marked.shape[1], top + marked.shape[0])
    edges = np.diff(cv2.copyMakeBorder(marked.view(np.int8), 0, 0, 1, 1, cv2.BORDER_CONSTANT))
    (rows, starts), (_, ends) = np.nonzero(edges > 0), np.nonzero(edges < 0)
    runs = shapely.box(left + starts, top + rows, left + ends, top + rows + 1)
    return shapely.simplify(shapely.union_all(runs), 0)


def major_axis(region: np.ndarray) -> float:
    """Return, in cells, the major axis of the ellipse that has a region's second moments."""
    return 4 * float(np.sqrt(np.linalg.eigvalsh(np.cov(np.nonzero(region), bias=True))[-1].clip(min=0)))


def highest_of_blocks(values: np.ndarray, side: int) -> np.ndarray:
    """Reduce a raster so that no small lesion fades."""
    padded = np.pad(values, [(0, -each % side) for each in values.shape])
    rows = functools.reduce(np.maximum, (padded[start::side] for start in range(side)))
    return functools.reduce(np.maximum, (rows[:, start::side] for start in range(side)))


def diameter(region: np.ndarray) -> float:
    """Return, in cells, the distance between the two farthest centres plus half a cell at each end."""
    return math.dist(*farthest_apart(np.argwhere(region))) + 1


def farthest_apart(points: np.ndarray) -> np.ndarray:
    """Return two of the points."""
    hull = points[cv2.convexHull(points.astype(np.float32), returnPoints=False).ravel().astype(int)]
    distances = np.hypot(*(hull - hull[:, None]).T)
    return hull[list(divmod(int(distances.argmax()), len(hull)))]


def disc_kernel(radius_px: float) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius_px) + 1,) * 2)
