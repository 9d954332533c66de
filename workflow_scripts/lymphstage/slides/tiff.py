"""What a TIFF slide says beyond OpenSlide's properties, and its JPEG tiles, decoded several times faster."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np
import simplejpeg
import tifffile

from lymphstage.errors import SlideError
from lymphstage.slides.scenes import refuse_further_scenes

# Their levels are plain grids of tiles. Other vendors overlap or place them.
PLAIN_VENDORS = ("aperio", "generic-tiff", "philips")
BACKGROUND = 255
# An Adobe segment that tells a decoder that the three components are RGB, and not YCbCr.
RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"


@dataclass(frozen=True)
class TiffLevel:
    shape: tuple[int, int]
    tile: tuple[int, int]
    # By row and column of tiles. A tile without bytes was not scanned.
    offsets: np.ndarray
    lengths: np.ndarray
    # Makes a whole JPEG file of a tile that lacks its first two bytes. None where only OpenSlide can decode the tiles.
    jpeg_start: bytes | None
    resolution: float

    @classmethod
    def of(cls, page: tifffile.TiffPage) -> Self:
        grid = -(-page.imagelength // page.tilelength), -(-page.imagewidth // page.tilewidth)
        offsets, lengths = (np.array(each, np.int64).reshape(grid) for each in (page.dataoffsets, page.databytecounts))
        start = None
        if page.compression == tifffile.COMPRESSION.JPEG and page.samplesperpixel == 3:
            start = page.jpegtables[:-2] if page.jpegtables else b"\xff\xd8"
            start += RGB_MARKER if page.photometric == tifffile.PHOTOMETRIC.RGB else b""
        shape, tile = (page.imagelength, page.imagewidth), (page.tilelength, page.tilewidth)
        return cls(shape, tile, offsets, lengths, start, page.get_resolution()[0])

    def tiles_under(self, top: int, left: int, bottom: int, right: int) -> list[tuple[int, int]]:
        """Return the row and column of each scanned tile in a rectangle, which may reach past the far edges."""
        height, width = self.tile
        bottom, right = min(bottom, self.shape[0]), min(right, self.shape[1])
        tiles = product(range(top // height, -(-bottom // height)), range(left // width, -(-right // width)))
        return [tile for tile in tiles if self.lengths[tile]]

    def decode_into(self, pixels: np.ndarray, descriptor: int, top: int, left: int) -> None:
        """Paint the scanned tiles. Raise ValueError for a tile that is not sound, even if it could be decoded."""
        assert self.jpeg_start
        height, width = self.tile
        bottom, right = top + pixels.shape[0], left + pixels.shape[1]
        for row, column in self.tiles_under(top, left, bottom, right):
            data = os.pread(descriptor, self.lengths[row, column], self.offsets[row, column])
            tile = simplejpeg.decode_jpeg(self.jpeg_start + data[2:], strict=True)
            if tile.shape[:2] != self.tile:
                raise ValueError("a tile has another size than its level states")
            y, x = row * height - top, column * width - left
            target = pixels[max(y, 0) : y + height, max(x, 0) : x + width]
            target[:] = tile[max(-y, 0) :, max(-x, 0) :][: target.shape[0], : target.shape[1]]


def read_levels(path: Path, vendor: str, widths: Sequence[int]) -> list[TiffLevel]:
    """Return the TIFF's side of each of OpenSlide's levels, or nothing if they do not plainly correspond."""
    if vendor not in PLAIN_VENDORS:
        return []
    with suppress(tifffile.TiffFileError, ValueError), tifffile.TiffFile(path) as tiff:
        pages = [page for page in tiff.pages if isinstance(page, tifffile.TiffPage) and page.is_tiled]
        if pages[0].samplesperpixel < 3 or pages[0].bitspersample != 8:
            raise SlideError(f"{path} is not 8-bit colour, as an H&E scan is. Fluorescence slides cannot be used")
        if vendor == "generic-tiff":
            refuse_further_scenes(path, tiff)
        pages.sort(key=lambda page: -page.imagewidth)
        levels = list(map(TiffLevel.of, pages))
        if any((level.offsets + level.lengths).max() > tiff.filehandle.size for level in levels):
            raise SlideError(f"{path} is truncated: some of its tiles lie past its end. Copy it again")
        # Only Philips pads its levels. For Aperio, OpenSlide fills the gaps of a level from the finer ones.
        padded = vendor == "philips" and len(pages) == len(widths)
        gaps = vendor == "aperio" and not all(level.lengths.all() for level in levels)
        if (padded or [page.imagewidth for page in pages] == list(widths)) and not gaps:
            return levels
    return []
