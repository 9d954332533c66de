"""One resolution of a scan, whatever file it is in."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import cv2
import numpy as np

from lymphstage.slides.files import SlideFile

BACKGROUND = 255
RANDOM_SAMPLES, EXTREME_SAMPLES = 8, 2
REDUCED_FROM_PX = 2048
MIN_SHARED_TILES, DECODING_THREADS = 16, 4

Shape = tuple[int, int]


class Level(ABC):
    """Can be read from several threads at once."""

    def __init__(self, shape: Shape) -> None:
        # The second differs where a library hides that the file pads or crops the level.
        self.shape = self.stored_shape = shape

    @abstractmethod
    def read(self, top: int, left: int, shape: Shape) -> np.ndarray:
        """Return the RGB pixels of a rectangle, with background past the edges and wherever the file holds none."""

    def holds(self, top: int, left: int, bottom: int, right: int) -> bool:
        """Return False if a rectangle inside the level is known to hold nothing."""
        return True

    def stored_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Mark the crossings of some rows and columns that are not known to be missing."""
        return np.ones((len(rows), len(columns)), bool)

    def landmarks(self) -> list[tuple[int, int]]:
        """Return the row and column of a few places that can stand for the whole level."""
        return [(y, x) for y, x in np.random.default_rng(0).integers(self.shape, size=(RANDOM_SAMPLES, 2)).tolist()]

    def take_colour_space(self, other: "Level") -> None:  # noqa: B027
        """Where its colour space would be told from its own pixels, let that of another level hold."""

    def inner_levels(self) -> dict[int, "Level"]:
        """Return, by their factors, the smaller copies that its codec gives for less than the whole."""
        return {}

    def inside(self, top: int, left: int, shape: Shape) -> tuple[int, int, int, int] | None:
        """Return the top, left, bottom and right of the part of a rectangle that lies in the level."""
        box = max(top, 0), max(left, 0), min(top + shape[0], self.shape[0]), min(left + shape[1], self.shape[1])
        return box if box[0] < box[2] and box[1] < box[3] else None


class GridLevel(Level):
    """Knows which of its tiles were scanned: `sizes` has the bytes of each, by row and column, or else zero."""

    def __init__(self, shape: Shape, tile: Shape, sizes: np.ndarray) -> None:
        super().__init__(shape)
        self.tile, self.sizes = tile, sizes

    def tiles_under(self, top: int, left: int, bottom: int, right: int) -> list[tuple[int, int]]:
        """Return the row and column of each scanned tile in a rectangle, which may reach past the far edges."""
        height, width = self.tile
        bottom, right = min(bottom, self.shape[0]), min(right, self.shape[1])
        tiles = product(range(top // height, -(-bottom // height)), range(left // width, -(-right // width)))
        return [tile for tile in tiles if self.sizes[tile]]

    def holds(self, top: int, left: int, bottom: int, right: int) -> bool:
        return bool(self.tiles_under(top, left, bottom, right))

    def stored_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        indices = (
            (px / side).astype(int).clip(0, count - 1)
            for px, side, count in zip((rows, columns), self.tile, self.sizes.shape, strict=True)
        )
        return self.sizes[np.ix_(*indices)] > 0

    def sampled_tiles(self) -> list[tuple[int, int]]:
        """The largest tiles are tissue, and the smallest are glass."""
        stored = np.flatnonzero(self.sizes)
        by_size = stored[np.argsort(self.sizes.flat[stored], kind="stable")]
        at_random = np.random.default_rng(0).permutation(stored)[:RANDOM_SAMPLES]
        chosen = np.concatenate([by_size[-EXTREME_SAMPLES:], by_size[:EXTREME_SAMPLES], at_random])
        return [divmod(index, self.sizes.shape[1]) for index in dict.fromkeys(chosen.tolist())]

    def landmarks(self) -> list[tuple[int, int]]:
        (height, width), (bottom, right) = self.tile, self.shape
        return [
            (
                (row * height + min((row + 1) * height, bottom)) // 2,
                (column * width + min((column + 1) * width, right)) // 2,
            )
            for row, column in self.sampled_tiles()
        ]


class TiledLevel(GridLevel):
    """Is decoded a tile at a time. A strip, or a whole picture, is a tile as wide as the level."""

    # Its codec takes a good part of the time that a network does, so a large read is worth several threads.
    slow_to_decode = False

    def __init__(self, file: SlideFile, shape: Shape, tile: Shape, sizes: np.ndarray) -> None:
        super().__init__(shape, tile, sizes)
        self.file = file
        self._decoded: Callable[[int, int], np.ndarray] = file.remembering(self.decode, shape, tile)

    @abstractmethod
    def decode(self, row: int, column: int) -> np.ndarray:
        """Return a tile as RGB. It may lack what lies past the level's edges."""

    def read(self, top: int, left: int, shape: Shape) -> np.ndarray:
        pixels = np.full((*shape, 3), BACKGROUND, np.uint8)
        box = self.inside(top, left, shape)
        tiles = self.tiles_under(*box) if box else []

        def put(tile: tuple[int, int]) -> None:
            y, x = tile[0] * self.tile[0], tile[1] * self.tile[1]
            paste(pixels, self._decoded(*tile)[: self.shape[0] - y, : self.shape[1] - x], y - top, x - left)

        # The first tile settles the level's colours, which no two threads need do.
        alone = 1 if self.slow_to_decode and len(tiles) >= MIN_SHARED_TILES else len(tiles)
        for tile in tiles[:alone]:
            put(tile)
        if shared := tiles[alone:]:
            with ThreadPoolExecutor(DECODING_THREADS) as pool:
                list(pool.map(put, shared))
        return pixels


class ReducedLevel(TiledLevel):
    """Is computed from a finer level, for a file that has no overview of its own."""

    def __init__(self, file: SlideFile, finer: Level, factor: int) -> None:
        shape, side = grid_of(finer.shape, (factor, factor)), REDUCED_FROM_PX // factor
        super().__init__(file, shape, (side, side), np.ones(grid_of(shape, (side, side)), bool))
        self._finer, self._factor = finer, factor

    def decode(self, row: int, column: int) -> np.ndarray:
        side = self.tile[0] * self._factor
        box = self._finer.inside(row * side, column * side, (side, side))
        if not box or not self._finer.holds(*box):
            return np.full((1, 1, 3), BACKGROUND, np.uint8)
        return reduced_part(self._finer, box, self._factor)

    def stored_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self._finer.stored_at(rows * self._factor, columns * self._factor)


def reduced_part(level: Level, box: tuple[int, int, int, int], factor: int) -> np.ndarray:
    """Return the means of the squares of pixels in a rectangle, whose top and left are multiples of their side."""
    top, left, bottom, right = box
    pixels = level.read(top, left, (bottom - top, right - left))
    pixels = cv2.copyMakeBorder(pixels, 0, -bottom % factor, 0, -right % factor, cv2.BORDER_REPLICATE)
    return cv2.resize(pixels, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def grid_of(shape: Shape, tile: Shape) -> Shape:
    """Return how many rows and columns of tiles cover a level."""
    return -(-shape[0] // tile[0]), -(-shape[1] // tile[1])


def paste(pixels: np.ndarray, part: np.ndarray, top: int, left: int) -> None:
    """Copy what fits of a part, whose corner may lie above or to the left of the pixels."""
    part = part[max(-top, 0) :, max(-left, 0) :]
    target = pixels[max(top, 0) :, max(left, 0) :][: part.shape[0], : part.shape[1]]
    target[:] = part[: target.shape[0], : target.shape[1]]
