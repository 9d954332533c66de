"""A slide's pixels at any pixel size, through OpenSlide."""

import math
from collections.abc import Callable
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
from lymphstage.project.rows import MPP_BOUNDS
from lymphstage.project.slide_files import parts_of
from lymphstage.slides.geometry import Grid, shape_of, windows

LEVEL_TOLERANCE = 0.1
MAX_ENLARGEMENT = 2.0
MAX_PIXEL_ASPECT = 1.05
READ_PX = 2048
BACKGROUND = 255

Result = TypeVar("Result")


class Slide:
    def __init__(self, path: Path, mpp: float | None = None) -> None:
        self.path = path
        self._file = self._twice(self._open, "cannot be opened")
        self.mpp = mpp or self._stated_mpp()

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
        except (openslide.OpenSlideError, PermissionError) as error:
            raise SlideError(f"{self.path} {fault}: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def size_um(self) -> tuple[float, float]:
        width, height = self._file.dimensions
        return width * self.mpp, height * self.mpp

    def _stated_mpp(self) -> float:
        remedy = "Give its micrometres per pixel in the sheet's mpp column"
        x, y = (float(self._file.properties.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
        if not x or not y:
            raise SlideError(f"{self.path} states no pixel size. {remedy}")
        if not MPP_BOUNDS[0] <= x <= MPP_BOUNDS[1] or max(x / y, y / x) > MAX_PIXEL_ASPECT:
            raise SlideError(f"{self.path} states an implausible pixel size, {x:g} × {y:g} µm. {remedy}")
        return (x + y) / 2

    def view(self, spacing_um: float) -> "View":
        """Use a level within 10% of the pixel size as it is, or else resample the next finer one."""
        spacings = [self.mpp * downsample for downsample in self._file.level_downsamples]
        level = min(range(len(spacings)), key=lambda index: abs(spacings[index] - spacing_um))
        if abs(spacings[level] / spacing_um - 1) <= LEVEL_TOLERANCE:
            width, height = self._file.level_dimensions[level]
            return View(self, level, 1.0, Grid(spacings[level], (height, width)))
        if self.mpp > MAX_ENLARGEMENT * spacing_um:
            raise SlideError(f"{self.path} has pixels of {self.mpp:g} µm, too coarse for work at {spacing_um:g} µm")
        level = max((index for index, spacing in enumerate(spacings) if spacing < spacing_um), default=0)
        width, height = (math.ceil(side * self.mpp / spacing_um) for side in self._file.dimensions)
        return View(self, level, spacing_um / spacings[level], Grid(spacing_um, (height, width)))

    def read_level(self, level: int, top: int, left: int, shape: tuple[int, int]) -> np.ndarray:
        """Return RGB pixels, with background wherever nothing was scanned."""
        downsample = self._file.level_downsamples[level]
        corner = round(left * downsample), round(top * downsample)
        region = self._twice(lambda: self._file.read_region(corner, level, shape[::-1]), "is damaged")
        rgba = np.asarray(region)
        if rgba[..., 3].min() < 255:
            rgba = np.asarray(Image.alpha_composite(Image.new("RGBA", region.size, (BACKGROUND,) * 4), region))
        return cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)


@dataclass(frozen=True)
class View:
    """A slide at one pixel size. Each of its pixels spans `step` pixels of a pyramid level."""

    slide: Slide
    level: int
    step: float
    grid: Grid

    def read(self, top: int, left: int, shape: tuple[int, int]) -> np.ndarray:
        """Return the RGB pixels of a rectangle, which may reach past the slide's edges."""
        pixels = np.empty((*shape, 3), np.uint8)
        read = self._read_as_is if self.step == 1 else self._read_resampled
        for window in windows(shape, math.ceil(READ_PX / self.step)):
            pixels[window] = read(top + window[0].start, left + window[1].start, shape_of(window))
        return pixels

    def _read_as_is(self, top: int, left: int, shape: tuple[int, int]) -> np.ndarray:
        return self.slide.read_level(self.level, top, left, shape)

    def _read_resampled(self, top: int, left: int, shape: tuple[int, int]) -> np.ndarray:
        # A margin as wide as the filter, and a fractional box, give a pixel the same value in every read.
        margin = math.ceil(2 * max(self.step, 1)) + 1
        row, column = (math.floor(edge * self.step) - margin for edge in (top, left))
        y, x = top * self.step - row, left * self.step - column
        end_y, end_x = y + shape[0] * self.step, x + shape[1] * self.step
        source = self._read_as_is(row, column, (math.ceil(end_y) + margin, math.ceil(end_x) + margin))
        return np.asarray(Image.fromarray(source).resize(shape[::-1], Image.Resampling.BICUBIC, (x, y, end_x, end_y)))
