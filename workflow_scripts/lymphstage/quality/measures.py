"""The quality step: measuring every part of a slide that is, or might be, tissue. It needs no model."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from lymphstage.quality.survey import Survey
from lymphstage.quality.texture import CELL_PX, TEXTURE, texture_of
from lymphstage.slides.geometry import Grid, Window, bounding_window, shape_of, windows
from lymphstage.slides.rasters import read_raster, write_raster
from lymphstage.slides.reader import Slide
from lymphstage.slides.tissue import TissueMask
from lymphstage.storage import create_hdf5, open_hdf5

WORKING_UM = 0.5
BLOCK_CELLS = 8
SURVEYED = ("masked", "stained", "inked", "unscanned")
CELL = np.dtype(TEXTURE.descr + [(name, "f4") for name in SURVEYED])


@dataclass(frozen=True)
class Measures:
    """A record for each cell of about 64 µm, with the fields of `TEXTURE` and some shares of the `Survey`."""

    cells: np.ndarray
    grid: Grid

    def save(self, path: Path) -> None:
        with create_hdf5(path, "quality") as file:
            write_raster(file, "cells", self.cells, self.grid)

    @classmethod
    def load(cls, path: Path) -> Self:
        with open_hdf5(path, "quality") as file:
            return cls(*read_raster(file, "cells"))


def measure(slide: Slide, mask: TissueMask, threads: int = 1) -> Measures:
    # The level that a detector reads, reduced by a whole number, which is many times as fast as resampling it.
    working = slide.view(max(WORKING_UM, slide.mpp))
    level = slide.view(working.grid.spacing_um / working.step)
    reduction = max(round(working.step), 1)
    side_px = CELL_PX * reduction
    rows, columns = (math.ceil(side / side_px) for side in level.grid.shape)
    grid = Grid(level.grid.spacing_um * side_px, (rows, columns), level.grid.origin_um)
    # A ring of cells around the scan shows whether it ends inside the canvas.
    grid = grid.part(-1, -1, (rows + 2, columns + 2))

    survey, cells = Survey.of(slide, mask, grid), np.zeros(grid.shape, CELL)
    for name in SURVEYED:
        cells[name] = getattr(survey, name)
    wanted = (survey.masked > 0) | (survey.tinted > 0.5)
    scanned = _inside(grid, *slide.frame.bounds_um)
    cells["unscanned"][~scanned & _inside(grid, 0, 0, *np.multiply(slide.frame.canvas_px or (0, 0), slide.mpp))] = 1
    if stored := list(slide.tiles_stored(grid)):
        missing = ~np.logical_and.reduce(stored) & scanned
        cells["unscanned"][missing] = 1
        # Tissue whose tiles are missing from the overview's level is in no mask.
        wanted |= missing & stored[working.level]

    def measure_block(block: Window) -> None:
        height, width = shape_of(block)
        top, left = ((side.start - 1) * side_px for side in block)
        pixels = level.read(top, left, (height * side_px, width * side_px), keep_black=True)
        if reduction > 1:
            pixels = cv2.resize(pixels, (width * CELL_PX, height * CELL_PX), interpolation=cv2.INTER_AREA)
        cells[list(TEXTURE.fields or ())][block] = texture_of(pixels, grid.spacing_um / CELL_PX, survey.glass)

    blocks = filter(None, (bounding_window(wanted, window) for window in windows(grid.shape, BLOCK_CELLS)))
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(measure_block, blocks))
    return Measures(cells, grid)


def _inside(grid: Grid, left: float, top: float, right: float, bottom: float) -> np.ndarray:
    x_um, y_um = grid.centres_um(np.arange(grid.shape[0]), np.arange(grid.shape[1]))
    return np.outer((top <= y_um) & (y_um < bottom), (left <= x_um) & (x_um < right))
