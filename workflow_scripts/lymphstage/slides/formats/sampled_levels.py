"""Levels whose files leave open how their values become colours, and the smaller copies inside JPEG tiles."""

import math
from abc import abstractmethod
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property

import cv2
import imagecodecs
import numpy as np

from lymphstage.slides import files
from lymphstage.slides.files import MAX_TILE_SIDE_PX, SlideFile
from lymphstage.slides.formats import colours
from lymphstage.slides.levels import DECODING_THREADS, Level, Shape, TiledLevel, grid_of, reduced_part

INNER_FACTORS = (2, 4, 8)
MAX_KEPT_TILE_PIXELS = 1024**2


class SampledLevel(TiledLevel):
    """A sample of its tiles tells the range and the colour space of what is stored."""

    # These two codecs can decode a tile at a half, a quarter or an eighth of its size.
    is_jpeg = is_jpeg_2000 = False

    def __init__(self, file: SlideFile, shape: Shape, tile: Shape, sizes: np.ndarray) -> None:
        super().__init__(file, shape, tile, sizes)
        self._kept: dict[tuple[int, int], np.ndarray] = {}

    @abstractmethod
    def stored(self, row: int, column: int, factor: int = 1) -> np.ndarray:
        """Return a tile's values, without what lies past the level's edges. Only those are asked for a factor."""

    @abstractmethod
    def as_rgb(self, stored: np.ndarray) -> np.ndarray: ...

    @cached_property
    def samples(self) -> np.ndarray:
        tiles = self.sampled_tiles()
        if not self.slow_to_decode or math.prod(self.tile) > MAX_KEPT_TILE_PIXELS:
            return colours.pooled(self.stored(*tile) for tile in tiles)
        with ThreadPoolExecutor(DECODING_THREADS) as pool:
            decoded = list(pool.map(lambda tile: self.stored(*tile), tiles))
        self._kept.update(zip(tiles, decoded, strict=True))
        return colours.pooled(decoded)

    def decode(self, row: int, column: int) -> np.ndarray:
        kept = self._kept.pop((row, column), None)
        return self.as_rgb(self.stored(row, column) if kept is None else kept)

    def take_colour_space(self, other: Level) -> None:
        if isinstance(other, SampledLevel):
            self.samples = other.samples

    def inner_levels(self) -> dict[int, Level]:
        # A level that stays in the cache is decoded only once as it is.
        stays = 3 * math.prod(self.tile) * np.count_nonzero(self.sizes) <= files.CACHE_BYTES // 2
        if stays or not (self.is_jpeg or self.is_jpeg_2000) or max(self.tile) > MAX_TILE_SIDE_PX:
            return {}
        return {factor: InnerLevel(self, factor) for factor in INNER_FACTORS if math.gcd(*self.tile) % factor == 0}


class InnerLevel(TiledLevel):
    """Is decoded from the low frequencies of a finer level's tiles, at a fraction of the cost of all of them."""

    def __init__(self, finer: SampledLevel, factor: int) -> None:
        shape, tile = (grid_of(each, (factor, factor)) for each in (finer.shape, finer.tile))
        super().__init__(finer.file, shape, tile, finer.sizes)
        self._finer, self._factor, self.slow_to_decode = finer, factor, finer.slow_to_decode

    def decode(self, row: int, column: int) -> np.ndarray:
        finer = self._finer
        top, left = row * finer.tile[0], column * finer.tile[1]
        bottom, right = top + finer.tile[0], left + finer.tile[1]
        # The padding of a tile on the edge would seep into its low frequencies, as a dark rim.
        if bottom <= finer.shape[0] and right <= finer.shape[1]:
            # A stream can have too few wavelets. One that is damaged, or of another size, fails below.
            with suppress(imagecodecs.Jpeg2kError):
                pixels = finer.as_rgb(finer.stored(row, column, self._factor))
                if pixels.shape[:2] == self.tile:
                    return _centred(pixels, self._factor) if finer.is_jpeg_2000 else pixels
        return reduced_part(finer, (top, left, min(bottom, finer.shape[0]), min(right, finer.shape[1])), self._factor)


def _centred(pixels: np.ndarray, factor: int) -> np.ndarray:
    """A wavelet's pixel lies on the first of those that it stands for. Move it to their middle."""
    if factor == 2:
        # Detectors can read this level, and a quarter of a pixel matters less to them than the blur of moving it.
        return pixels
    share = (factor - 1) / (2 * factor)
    weights = np.array([0, 1 - share, share], np.float32)
    return cv2.sepFilter2D(pixels, -1, weights, weights, borderType=cv2.BORDER_REPLICATE)


def decode_wavelets(data: bytes, factor: int) -> np.ndarray:
    """Return a JPEG 2000 tile as rows, columns and samples, reduced by a power of two."""
    return np.atleast_3d(imagecodecs.jpeg2k_decode(data, skipres=factor.bit_length() - 1))
