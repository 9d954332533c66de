"""Tissue masks: Otsu's threshold on chroma, cleaned by morphology."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import openslide
from PIL import Image, UnidentifiedImageError

from lymphstage.errors import SlideError
from lymphstage.project.settings import TissueSettings
from lymphstage.slides.geometry import Grid
from lymphstage.slides.rasters import read_raster, write_raster
from lymphstage.slides.reader import Slide
from lymphstage.storage import create_hdf5, open_hdf5

MAX_MASK_PIXELS = 150_000_000
MAX_ASPECT_MISMATCH = 0.05


@dataclass(frozen=True)
class TissueMask:
    tissue: np.ndarray
    grid: Grid

    def on(self, grid: Grid) -> np.ndarray:
        """Mark the cells of another grid that hold any tissue."""
        reach = int(np.ceil(grid.spacing_um / self.grid.spacing_um / 2))
        rows, columns = self.grid.cells_under(grid)
        # A cache asks about hundreds of small grids, so only their surroundings are grown.
        top, left = max(rows[0] - reach, 0), max(columns[0] - reach, 0)
        nearby = self.tissue[top : rows[-1] + reach + 1, left : columns[-1] + reach + 1]
        grown = cv2.dilate(nearby.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8))
        return grown.view(bool).take(rows - top, axis=0).take(columns - left, axis=1)

    def save(self, path: Path) -> None:
        with create_hdf5(path, "mask") as file:
            write_raster(file, "tissue", self.tissue, self.grid)

    @classmethod
    def load(cls, path: Path) -> Self:
        with open_hdf5(path, "mask") as file:
            return cls(*read_raster(file, "tissue"))


def find_tissue(slide: Slide, settings: TissueSettings) -> TissueMask:
    view = slide.view(settings.spacing_um)
    return TissueMask(segment(view.read(0, 0, view.grid.shape), view.grid.spacing_um, settings), view.grid)


def segment(rgb: np.ndarray, spacing_um: float, settings: TissueSettings) -> np.ndarray:
    channels = cv2.split(rgb)
    brightness = np.maximum.reduce(channels)
    # Not saturation, which is high in the dark greys of dust and coverslip edges.
    chroma = brightness - np.minimum.reduce(channels)
    scanned = brightness >= 255 * settings.black_below
    if not scanned.any():
        return scanned
    otsu, _ = cv2.threshold(chroma[scanned], 0, 255, cv2.THRESH_OTSU)
    # Unbounded, Otsu would split dark lymphoid tissue from pale tissue, and tumour is often the pale one.
    stained = scanned & (chroma > 255 * np.clip(otsu / 255, *settings.threshold_bounds))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(settings.closing_um / spacing_um) + 1,) * 2)
    closed = cv2.morphologyEx(stained.view(np.uint8), cv2.MORPH_CLOSE, disc).view(bool)
    tissue = closed & ~_islands(closed, settings.min_area_um2 / spacing_um**2)
    # The frame joins the glass along the slide's edges, which is no hole however little of it there is.
    holes = _islands(np.pad(~tissue, 1, constant_values=True), settings.max_hole_um2 / spacing_um**2, spare_frame=True)
    return tissue | holes[1:-1, 1:-1]


def _islands(marked: np.ndarray, below_px: float, spare_frame: bool = False) -> np.ndarray:
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(marked.view(np.uint8))
    small = statistics[:, cv2.CC_STAT_AREA] < below_px
    if spare_frame:
        small[labels[0, 0]] = False
    return marked & small[np.asarray(labels, np.int32)]


def read_given_mask(path: Path, slide: Slide, settings: TissueSettings) -> TissueMask:
    """Read an image of the whole slide, at any scale, in which whatever is not zero is tissue."""
    grid = slide.view(settings.spacing_um).grid
    try:
        with openslide.open_slide(path) as image:
            level = image.get_best_level_for_downsample(image.dimensions[0] / grid.shape[1])
            width, height = image.level_dimensions[level]
            if width * height > MAX_MASK_PIXELS:
                raise SlideError(f"The mask {path} has {width} × {height} pixels. Save it smaller, or as a pyramid")
            rgba = np.asarray(image.read_region((0, 0), level, (width, height)))
    except (openslide.OpenSlideError, UnidentifiedImageError, Image.DecompressionBombError) as error:
        raise SlideError(f"The mask {path} cannot be read: {error}") from error
    if abs(width / height * grid.shape[0] / grid.shape[1] - 1) > MAX_ASPECT_MISMATCH:
        raise SlideError(f"The mask {path} does not have the proportions of {slide.path}")
    tissue = (rgba[..., :3].any(axis=2) & (rgba[..., 3] > 0)).view(np.uint8) * np.uint8(255)
    return TissueMask(cv2.resize(tissue, grid.shape[::-1], interpolation=cv2.INTER_AREA) > 0, grid)
