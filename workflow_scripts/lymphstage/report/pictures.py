"""Pictures of a slide: its thumbnail, the layers over it, and crops."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np
from PIL import Image

from lymphstage.inference.maps import LikelihoodMap
from lymphstage.quality.doubts import Doubt
from lymphstage.slides.geometry import Grid, bounding_window, highest_of_blocks, shape_of
from lymphstage.slides.reader import Slide
from lymphstage.staging.detections import Detections
from lymphstage.storage import atomic, read_json, write_json

THUMBNAIL_PX, LAYER_PX, CROP_PX = 2048, 1024, 320
# From nothing, through blue, to yellow at 0.5 and red at 1.
HEAT_STOPS = {
    0: (0, 90, 255, 0),
    0.1: (0, 90, 255, 0),
    0.49: (0, 190, 255, 130),
    0.5: (255, 230, 0, 170),
    1: (230, 0, 0, 190),
}
HEAT_COLOURS = np.stack(
    [np.interp(np.arange(256) / 255, list(HEAT_STOPS), each) for each in np.transpose(list(HEAT_STOPS.values()))], 1
).astype(np.uint8)
# It sets in at the first standard deviation, and is full at the largest that likelihoods can have.
SPREAD_COLOUR, SHOWN_SPREADS = (255, 0, 220, 220), (0.1, 0.5)
MASK_COLOUR, DOUBT_COLOUR = (0, 110, 110, 255), (0, 0, 0)


class Placed(NamedTuple):
    """RGB or RGBA pixels, and where they lie on the slide."""

    pixels: np.ndarray
    grid: Grid

    def save(self, path: Path) -> None:
        with atomic(path) as scratch:
            Image.fromarray(self.pixels).save(scratch, "PNG" if path.suffix == ".png" else "JPEG", quality=85)


class Box(NamedTuple):
    """A picture's place, in micrometres."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def of(cls, grid: Grid) -> Self:
        return cls(*grid.origin_um, grid.shape[1] * grid.spacing_um, grid.shape[0] * grid.spacing_um)

    def save(self, path: Path) -> None:
        write_json(path, "box", self._asdict())

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**read_json(path, "box"))


def save_placed(paths: Sequence[Path], pictures: Sequence[Placed]) -> None:
    """Write pictures of one place, and last that place."""
    for path, picture in zip(paths[:-1], pictures, strict=True):
        picture.save(path)
    Box.of(pictures[0].grid).save(paths[-1])


def thumbnail(slide: Slide) -> Placed:
    view = slide.view(max(max(slide.frame.bounds_px[2:]) / THUMBNAIL_PX, 1) * slide.mpp)
    return Placed(view.read(0, 0, view.grid.shape), view.grid)


def _shrunk(heat: LikelihoodMap, values: np.ndarray) -> tuple[np.ndarray, Grid]:
    """Cut values on a map's grid to its tissue, and keep the highest of each block."""
    window = bounding_window(heat.likelihood > 0) or (slice(0, heat.grid.shape[0]), slice(0, heat.grid.shape[1]))
    step = math.ceil(max(shape_of(window)) / LAYER_PX)
    highest = highest_of_blocks(values[window], step)
    origin_um = heat.grid.part(window[0].start, window[1].start, (0, 0)).origin_um
    return highest, Grid(heat.grid.spacing_um * step, (highest.shape[0], highest.shape[1]), origin_um)


def spread_layer(heat: LikelihoodMap) -> Placed:
    """Return where an ensemble's members disagree, in the place of its other layers."""
    assert heat.disagreement
    spread, grid = _shrunk(heat, heat.disagreement.spread)
    pixels = np.full((*spread.shape, 4), SPREAD_COLOUR, np.uint8)
    pixels[..., 3] = np.interp(spread, SHOWN_SPREADS, (0, SPREAD_COLOUR[3]))
    return Placed(pixels, grid)


def layers(heat: LikelihoodMap) -> tuple[Placed, Placed]:
    """Return the map in colour and the edge of the mapped tissue, both cut to the tissue."""
    likelihood, grid = _shrunk(heat, heat.likelihood)
    # Enlarged first, a coarse map gets as thin an edge as a fine one.
    zoom = LAYER_PX // max(likelihood.shape)
    tissue = (likelihood > 0).view(np.uint8).repeat(zoom, axis=0).repeat(zoom, axis=1)
    edge = tissue - cv2.erode(tissue, np.ones((5, 5), np.uint8), borderValue=(0,))
    colours = HEAT_COLOURS[(likelihood * 255).round().astype(np.uint8)]
    return Placed(colours, grid), Placed(
        edge[..., None] * np.array(MASK_COLOUR, np.uint8),
        Grid(grid.spacing_um / zoom, (edge.shape[0], edge.shape[1]), grid.origin_um),
    )


def overlay(base: Placed, heat: LikelihoodMap, detections: Detections, doubts: Sequence[Doubt] = ()) -> Placed:
    """Return a thumbnail with the map over it, a ring around each detection, and the doubted places outlined."""
    colours, grid = layers(heat)[0]
    scale, shift = (
        grid.spacing_um / base.grid.spacing_um,
        np.subtract(grid.origin_um, base.grid.origin_um) / base.grid.spacing_um,
    )
    placing = np.column_stack([scale * np.eye(2), shift + (scale - 1) / 2])
    placed = cv2.warpAffine(colours, placing, base.grid.shape[::-1], flags=cv2.INTER_NEAREST)
    blended = np.array(
        Image.alpha_composite(Image.fromarray(base.pixels).convert("RGBA"), Image.fromarray(placed)).convert("RGB")
    )
    for row, column in zip(*base.grid.cells_at(detections.x_um, detections.y_um), strict=True):
        cv2.circle(blended, (int(column), int(row)), 10, (0, 0, 0), 2, cv2.LINE_AA)
    for doubt in doubts:
        if doubt.place and doubt.place.outline_um:
            rows, columns = base.grid.cells_at(*np.transpose(doubt.place.outline_um))
            cv2.polylines(blended, [np.stack([columns, rows], axis=1).astype(np.int32)], True, DOUBT_COLOUR, 4)
            corner = int(columns.min()), max(int(rows.min()) - 8, 24)
            cv2.putText(blended, doubt.reason, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.9, DOUBT_COLOUR, 2, cv2.LINE_AA)
    return Placed(blended, base.grid)


def crop(slide: Slide, spacing_um: float, x_um: float, y_um: float, side_px: int = CROP_PX) -> Placed:
    view = slide.view(spacing_um)
    top, left = (int(each) - side_px // 2 for each in view.grid.cells_at(np.array(x_um), np.array(y_um)))
    return Placed(view.read(top, left, (side_px, side_px)), view.grid.part(top, left, (side_px, side_px)))
