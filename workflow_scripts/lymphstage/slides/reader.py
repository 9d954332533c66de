"""A slide's pixels at any pixel size."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

import cv2
import numpy as np
import openslide
from PIL import Image

from lymphstage.errors import SlideError
from lymphstage.project.hashes import fingerprint
from lymphstage.project.slide_files import parts_of
from lymphstage.slides.frame import frame_of, level_scales
from lymphstage.slides.geometry import Grid, Window, shape_of, windows
from lymphstage.slides.tiff import BACKGROUND, read_levels

LEVEL_TOLERANCE = 0.1
MAX_ENLARGEMENT = 2.0
READ_PX = 2048
# An area this black and this wide was not scanned: no stain is that opaque.
BLACK_UP_TO, BLACK_SIDE_PX = 8, 9
UNSUPPORTED = "OpenSlide does not know its format, or it is damaged. Export it as a tiled, pyramidal TIFF"

Result = TypeVar("Result")
# A level, and the top, the left and the shape of a part of it.
Rectangle = tuple[int, int, int, tuple[int, int]]


class Slide:
    """Can be read from several threads at once."""

    def __init__(self, path: Path, mpp: float | None = None) -> None:
        self.path = path
        if not path.exists():
            raise SlideError(f"There is no file {path}. If it was archived, bring it back")
        if path.is_dir():
            raise SlideError(f"{path} cannot be opened: {UNSUPPORTED}")
        self._file = self._twice(self._open, "cannot be opened")
        self._sizes = self._file.level_dimensions
        vendor = self._file.properties[openslide.PROPERTY_NAME_VENDOR]
        self._tiff = read_levels(path, vendor, [width for width, _ in self._sizes])
        self._bytes = path.open("rb", buffering=0)
        self.frame = frame_of(path, self._file.dimensions, self._file.properties, mpp)
        self.mpp = self.frame.mpp
        self._scales = level_scales(self._sizes, self._file.level_downsamples, [each.resolution for each in self._tiff])
        self._filled = self._filled_shapes()

    def _filled_shapes(self) -> list[tuple[int, int]]:
        """Return how much of each level holds pixels. Once a level is cropped, so are all that were made from it."""
        stored = [level.shape for level in self._tiff] or [(height, width) for width, height in self._sizes]
        shapes = stored[:1]
        for level, (height, width) in enumerate(stored[1:], start=1):
            factor = self._scales[level] / self._scales[level - 1]
            shapes.append((min(height, int(shapes[-1][0] / factor)), min(width, int(shapes[-1][1] / factor))))
        return shapes

    def _open(self) -> openslide.OpenSlide:
        self._file = openslide.OpenSlide(self.path)
        return self._file

    def _twice(self, action: Callable[[], Result], fault: str) -> Result:
        """OpenSlide reports a passing I/O error like a damaged file. Only a fault that outlasts one is the slide's."""
        with suppress(openslide.OpenSlideError):
            return action()
        try:
            for part in parts_of(self.path):
                fingerprint(part)  # Reads every byte, and raises OSError if the storage is at fault.
            self._open()
            return action()
        except openslide.OpenSlideUnsupportedFormatError as error:
            raise SlideError(f"{self.path} {fault}: {UNSUPPORTED}") from error
        except (openslide.OpenSlideError, PermissionError) as error:
            raise SlideError(f"{self.path} {fault}: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
        self._bytes.close()

    def view(self, spacing_um: float) -> "View":
        """Use a level within 10% of the pixel size as it is, or else resample the next finer one."""
        spacings = [self.mpp * scale for scale in self._scales]
        level = min(range(len(spacings)), key=lambda index: abs(spacings[index] - spacing_um))
        if abs(spacings[level] / spacing_um - 1) <= LEVEL_TOLERANCE:
            spacing_um = spacings[level]
        elif self.mpp > MAX_ENLARGEMENT * spacing_um:
            raise SlideError(f"{self.path} has pixels of {self.mpp:g} µm, too coarse for work at {spacing_um:g} µm")
        else:
            level = max((index for index, spacing in enumerate(spacings) if spacing < spacing_um), default=0)
        left, top, right, bottom = (round(edge / spacing_um, 6) for edge in self.frame.bounds_um)
        row, column = math.floor(top), math.floor(left)
        shape = math.ceil(bottom) - row, math.ceil(right) - column
        grid = Grid(spacing_um, shape, (column * spacing_um, row * spacing_um))
        return View(self, level, spacing_um / spacings[level], grid, (row, column))

    def is_scanned(self, level: int, top: int, left: int, shape: tuple[int, int]) -> bool:
        """Return False if a rectangle is known to hold nothing."""
        if any(self.is_scanned(*finer) for _, finer in self._cropped_parts(level, top, left, shape)):
            return True
        width, height = self._sizes[level]
        inside = max(top, 0), max(left, 0), min(top + shape[0], height), min(left + shape[1], width)
        if inside[0] >= inside[2] or inside[1] >= inside[3]:
            return False
        return not self._tiff or bool(self._tiff[level].tiles_under(*inside))

    def read_level(self, level: int, top: int, left: int, shape: tuple[int, int]) -> np.ndarray:
        """Return RGB pixels, with background wherever the file holds none."""
        pixels = self._read_stored(level, top, left, shape)
        for window, finer in self._cropped_parts(level, top, left, shape):
            pixels[window] = cv2.resize(self.read_level(*finer), shape_of(window)[::-1], interpolation=cv2.INTER_AREA)
        return pixels

    def _cropped_parts(
        self, level: int, top: int, left: int, shape: tuple[int, int]
    ) -> Iterator[tuple[Window, Rectangle]]:
        """Yield the strips of a rectangle that its level lacks, each with the same strip on the next finer level."""
        height, width = (int(side / self._scales[level]) for side in self._sizes[0][::-1])
        filled_height, filled_width = self._filled[level]
        for rows, columns in (((filled_height, height), (0, width)), ((0, filled_height), (filled_width, width))):
            y, end_y = max(rows[0], top), min(rows[1], top + shape[0])
            x, end_x = max(columns[0], left), min(columns[1], left + shape[1])
            if y < end_y and x < end_x:
                factor = self._scales[level] / self._scales[level - 1]
                finer_shape = round((end_y - y) * factor), round((end_x - x) * factor)
                window = np.s_[y - top : end_y - top, x - left : end_x - left]
                yield window, (level - 1, round(y * factor), round(x * factor), finer_shape)

    def tiles_stored(self, grid: Grid) -> Iterator[np.ndarray]:
        """For each level whose tiles are known, mark the cells of a grid whose centres are not on a missing tile."""
        x_um, y_um = grid.centres_um(np.arange(grid.shape[0]), np.arange(grid.shape[1]))
        for level, scale in zip(self._tiff, self._scales, strict=False):
            rows, columns = (
                (um / (self.mpp * scale * side)).astype(int).clip(0, count - 1)
                for um, side, count in zip((y_um, x_um), level.tile, level.lengths.shape, strict=True)
            )
            yield (level.lengths > 0)[np.ix_(rows, columns)]

    def _read_stored(self, level: int, top: int, left: int, shape: tuple[int, int]) -> np.ndarray:
        if self._tiff and self._tiff[level].jpeg_start:
            width, height = self._sizes[level]
            pixels = np.full((*shape, 3), BACKGROUND, np.uint8)
            inside = pixels[max(-top, 0) : max(height - top, 0), max(-left, 0) : max(width - left, 0)]
            # OpenSlide has the last word on a tile that seems damaged.
            with suppress(ValueError):
                self._tiff[level].decode_into(inside, self._bytes.fileno(), max(top, 0), max(left, 0))
                return pixels
        downsample = self._file.level_downsamples[level]
        corner = round(left * downsample), round(top * downsample)
        region = self._twice(lambda: self._file.read_region(corner, level, shape[::-1]), "is damaged")
        rgba = np.asarray(region)
        if rgba[..., 3].min() < 255:
            rgba = np.asarray(Image.alpha_composite(Image.new("RGBA", region.size, (BACKGROUND,) * 4), region))
        return cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)


@dataclass(frozen=True)
class View:
    """The scanned part of a slide at one pixel size. Each of its pixels spans `step` pixels of a pyramid level."""

    slide: Slide
    level: int
    step: float
    grid: Grid
    # The row and column of its first pixel, counted from the corner of level 0.
    offset: tuple[int, int]
    recolour: Callable[[np.ndarray], np.ndarray] | None = None

    def read(self, top: int, left: int, shape: tuple[int, int], keep_black: bool = False) -> np.ndarray:
        """Return the RGB pixels of a rectangle, which may reach past the slide's edges."""
        pixels = np.empty((*shape, 3), np.uint8)
        for window in windows(shape, math.ceil(READ_PX / self.step)):
            row, column = self.offset[0] + top + window[0].start, self.offset[1] + left + window[1].start
            pixels[window] = self._read_part(row, column, shape_of(window))
        if not keep_black:
            whiten_unscanned(pixels)
        return self.recolour(pixels) if self.recolour else pixels

    def _read_part(self, top: int, left: int, shape: tuple[int, int]) -> np.ndarray | int:
        # A margin as wide as the filter, and a fractional box, give a pixel the same value in every read.
        margin = 0 if self.step == 1 else math.ceil(2 * max(self.step, 1)) + 1
        row, column = (math.floor(edge * self.step) - margin for edge in (top, left))
        y, x = top * self.step - row, left * self.step - column
        end_y, end_x = y + shape[0] * self.step, x + shape[1] * self.step
        rectangle = self.level, row, column, (math.ceil(end_y) + margin, math.ceil(end_x) + margin)
        if not self.slide.is_scanned(*rectangle):
            return BACKGROUND
        source = self.slide.read_level(*rectangle)
        if self.step == 1:
            return source
        return np.asarray(Image.fromarray(source).resize(shape[::-1], Image.Resampling.BICUBIC, (x, y, end_x, end_y)))


def within(pixels: np.ndarray, low: int | np.ndarray, high: int) -> np.ndarray:
    """Mark the pixels whose three channels all lie between two bounds."""
    return cv2.inRange(pixels, np.full(3, low, np.uint8), np.full(3, high, np.uint8)) > 0


def opaque_black(pixels: np.ndarray) -> np.ndarray:
    return within(pixels, 0, BLACK_UP_TO)


def whiten_unscanned(pixels: np.ndarray) -> None:
    """Some scanners leave opaque black where others leave nothing, and a detector has seen only the latter."""
    if (pixels[::BLACK_SIDE_PX, ::BLACK_SIDE_PX].max(axis=2) > BLACK_UP_TO).all():
        return
    cores = cv2.erode(opaque_black(pixels).view(np.uint8), np.ones((BLACK_SIDE_PX,) * 2, np.uint8))
    # Two more pixels on each side take in the grey that compression and resampling leave along the edge.
    pixels[cv2.dilate(cores, np.ones((BLACK_SIDE_PX + 4,) * 2, np.uint8)) > 0] = BACKGROUND
