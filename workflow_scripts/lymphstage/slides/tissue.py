"""Tissue masks: Otsu's threshold on chroma, cleaned by morphology."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from lymphstage.errors import SlideError
from lymphstage.project.settings import TissueSettings
from lymphstage.slides.geometry import Grid, disc_kernel
from lymphstage.slides.mask_files import read_tissue_mask
from lymphstage.slides.rasters import read_raster, write_raster
from lymphstage.slides.reader import BLACK_UP_TO, Slide
from lymphstage.storage import create_hdf5, open_hdf5

# On the scale of 0 to 255. Both stains absorb green most, and neither leaves red or blue alone by this much.
INK_GREEN_OVER_RED, INK_PURITY = 25, 110
INK_FRINGE_UM, INK_BRIDGED_UM = 24.0, 500.0
# Mounting medium and dust are faintly yellow.
FAINT_CHROMA = 40
MIN_FAINT_AREA_UM2 = 250_000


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
    pixels, grid = read_overview(slide, settings)
    return TissueMask(segment(pixels, grid.spacing_um, settings), grid)


def read_overview(slide: Slide, settings: TissueSettings) -> tuple[np.ndarray, Grid]:
    view = slide.view(settings.spacing_um)
    pixels = view.read(0, 0, view.grid.shape, keep_black=True)
    if _is_dark_field(pixels[::3, ::3], settings):
        raise SlideError(f"{slide.path} shows bright colours on black, like a fluorescence slide, and is not H&E")
    return pixels, view.grid


def _is_dark_field(rgb: np.ndarray, settings: TissueSettings) -> bool:
    """Beside the unscanned black of a bright-field scan, there is glass or pale tissue."""
    channels = cv2.split(rgb)
    dimmest = np.minimum.reduce(channels)
    lit = np.maximum.reduce(channels) >= 255 * settings.black_below
    visible = dimmest[lit & (dimmest < 255)]
    pale = (visible > 90).sum() + (dimmest == 255).sum()
    return (~lit).sum() > len(visible) > 20 * pale


def segment(rgb: np.ndarray, spacing_um: float, settings: TissueSettings) -> np.ndarray:
    stained, faint, ink = _classify(rgb, spacing_um, settings)
    disc = disc_kernel(settings.closing_um / spacing_um)
    closed = cv2.morphologyEx((stained | faint).view(np.uint8), cv2.MORPH_CLOSE, disc)
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(closed)
    areas_um2, labels = statistics[:, cv2.CC_STAT_AREA] * spacing_um**2, np.asarray(labels, np.int32)
    # The glue along a coverslip's edge is faintly pink too, but in patches that hold no stain.
    kept = (np.bincount(labels[stained], minlength=count) > 0) | (areas_um2 >= MIN_FAINT_AREA_UM2)
    tissue = closed.view(bool) & (kept & (areas_um2 >= settings.min_area_um2))[labels]
    del labels
    if ink.any():
        # A stroke across a node hides tissue, which must still be looked at.
        square = np.ones((2 * round(INK_BRIDGED_UM / spacing_um) + 1,) * 2, np.uint8)
        framed = cv2.copyMakeBorder(tissue.view(np.uint8), *(len(square),) * 4, cv2.BORDER_CONSTANT, value=(0,))
        inner = slice(len(square), -len(square))
        tissue |= ink & cv2.morphologyEx(framed, cv2.MORPH_CLOSE, square)[inner, inner].view(bool)
    # The frame joins the glass along the slide's edges, which is no hole however little of it there is.
    glass = np.pad(~tissue, 1, constant_values=True)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(glass.view(np.uint8))
    is_hole = statistics[:, cv2.CC_STAT_AREA] * spacing_um**2 < settings.max_hole_um2
    is_hole[labels[0, 0]] = False
    return tissue | (glass & is_hole[np.asarray(labels, np.int32)])[1:-1, 1:-1]


def _classify(rgb: np.ndarray, spacing_um: float, settings: TissueSettings) -> tuple[np.ndarray, ...]:
    """Mark the pixels that are stained, those that are faintly pink, and those that are ink."""
    red, green, blue = cv2.split(rgb)
    brightness = cv2.max(cv2.max(red, green), blue)
    # Not saturation, which is high in the dark greys of dust and coverslip edges.
    chroma = brightness - cv2.min(cv2.min(red, green), blue)
    scanned = (brightness >= 255 * settings.black_below) & ((brightness < 255) | (chroma > 0))
    if not scanned.any():
        return scanned, scanned, scanned
    otsu, _ = cv2.threshold(chroma[scanned], 0, 255, cv2.THRESH_OTSU)
    # Unbounded, Otsu would split dark lymphoid tissue from pale tissue, and tumour is often the pale one.
    stained = scanned & (chroma > 255 * np.clip(otsu / 255, *settings.threshold_bounds))
    # Fat and faded tissue fall below even that, but are pinker than the glass.
    pink, glass = cv2.subtract(red, green), scanned & ~stained
    tint = np.percentile(pink[glass][::7], 25) if glass.any() else 0
    faint = scanned & (pink > tint + 255 * settings.threshold_bounds[0]) & (blue >= green)
    stained &= (chroma > FAINT_CHROMA) | (cv2.subtract(green, blue) <= chroma // 4)

    ink = cv2.dilate(ink_coloured(red, green, blue).view(np.uint8), disc_kernel(INK_FRINGE_UM / spacing_um)).view(bool)
    ink |= (brightness > BLACK_UP_TO) & (brightness < 96) & (chroma < 24)
    return stained & ~ink, faint & ~ink, ink


def ink_coloured(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    """Mark the pixels that are greener, redder or bluer than H&E gets."""
    ink = cv2.subtract(green, red) > INK_GREEN_OVER_RED
    ink |= cv2.subtract(red, cv2.max(green, blue)) > INK_PURITY
    return ink | (cv2.subtract(blue, cv2.max(red, green)) > INK_PURITY)


def read_given_mask(path: Path, slide: Slide, settings: TissueSettings) -> TissueMask:
    grid = slide.view(settings.spacing_um).grid
    return TissueMask(read_tissue_mask(path, slide.frame, grid), grid)
