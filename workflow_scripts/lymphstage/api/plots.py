"""A likelihood map over its slide, on Matplotlib axes that count micrometres."""

import math
import re
import textwrap
from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Polygon
from matplotlib.transforms import offset_copy

from lymphstage.errors import InputError
from lymphstage.inference.maps import LikelihoodMap
from lymphstage.quality.doubts import Doubt
from lymphstage.report.pictures import HEAT_COLOURS, LAYER_PX, Box, crop, thumbnail
from lymphstage.slides.geometry import Grid, highest_of_blocks
from lymphstage.slides.reader import Slide
from lymphstage.staging.detections import Detections
from lymphstage.staging.findings import OK

# For the reasons of doubt. The map has none of them.
DOUBT_COLOURS = ("black", "darkgreen", "darkviolet", "saddlebrown")
CLOSE_UP_PX = 1024
# Close up, the cells are what the reader wants to see.
CLOSE_UP_OPACITY = 0.35
TITLE_WIDTH = 60

Point = tuple[float, float]


class Backdrop(NamedTuple):
    pixels: np.ndarray
    box: Box
    opacity_of_map: float = 1.0


def backdrop_of(slide: Slide, around_um: Point | None, side_um: float) -> Backdrop:
    """Return the whole slide, or a square of it."""
    if around_um is None:
        pixels, grid = thumbnail(slide)
        return Backdrop(pixels, Box.of(grid))
    (x_um, y_um), (left, top, right, bottom) = around_um, slide.frame.bounds_um
    if not (left <= x_um <= right and top <= y_um <= bottom):
        raise InputError(
            f"around_um must be an x from {left:.0f} to {right:.0f} and a y from {top:.0f} to {bottom:.0f}, "
            f"but is ({x_um:g}, {y_um:g})"
        )
    if not slide.mpp <= side_um < math.inf:
        raise InputError(f"side_um must be at least the size of a pixel, but is {side_um:g}")
    side_um = min(side_um, 2 * max(right - left, bottom - top))
    spacing_um = slide.view(max(side_um / CLOSE_UP_PX, slide.mpp * slide.scan.coarsest_scene)).grid.spacing_um
    pixels, grid = crop(slide, spacing_um, x_um, y_um, math.ceil(side_um / spacing_um))
    return Backdrop(pixels, Box.of(grid), CLOSE_UP_OPACITY)


def title_of(slide: str, category: str | None, status: str) -> str:
    """Only the status `ok` makes a category final."""
    if status == OK:
        return f"{slide}: {category}" if category else slide
    # The places in its brackets are in pixels, and are drawn anyway.
    reasons = re.sub(r" \(.*?\)", "", status)
    return textwrap.fill(f"{slide}: {f'at least {category}; ' if category else ''}{reasons}", TITLE_WIDTH)


def plot_map(
    backdrop: Backdrop,
    heat: LikelihoodMap,
    detections: Detections,
    doubts: Sequence[Doubt],
    title: str,
    ax: Axes | None,
) -> Axes:
    ax = ax or pyplot.subplots(layout="compressed")[1]
    left, right, bottom, top = _extent(backdrop.box)
    ax.imshow(backdrop.pixels, extent=(left, right, bottom, top))
    likelihood, grid = _cells_in(heat, backdrop.box)
    colours = ListedColormap(HEAT_COLOURS / 255 * (1, 1, 1, backdrop.opacity_of_map))
    shown = ax.imshow(likelihood, colours, vmin=0, vmax=1, interpolation="nearest", extent=_extent(Box.of(grid)))
    ax.scatter(detections.x_um, detections.y_um, s=40, facecolors="none", edgecolors="black", linewidths=0.8)
    _outline(ax, doubts)
    ax.set(xlim=(left, right), ylim=(bottom, top), xlabel="x (µm)", ylabel="y (µm)")
    ax.set_title(title, parse_math=False)
    ax.figure.colorbar(shown, cax=ax.inset_axes((1.03, 0, 0.03, 1)), label="Likelihood of tumour")
    return ax


def _outline(ax: Axes, doubts: Sequence[Doubt]) -> None:
    """The legend lies below the picture, where it can hide no lesion."""
    placed = [(doubt.reason, doubt.place.outline_um) for doubt in doubts if doubt.place and doubt.place.outline_um]
    colours = dict(zip(dict.fromkeys(reason for reason, _ in placed), cycle(DOUBT_COLOURS)))
    lines = {
        reason: ax.add_patch(Polygon(outline, fill=False, edgecolor=colours[reason], linestyle="--", linewidth=1.5))
        for reason, outline in placed
    }
    if lines:
        below = offset_copy(ax.transAxes, ax.get_figure(root=True), y=-32, units="points")
        placing: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
        ax.legend(lines.values(), list(lines), ncols=2, frameon=False, **placing)


def _cells_in(heat: LikelihoodMap, box: Box) -> tuple[np.ndarray, Grid]:
    """Of cells too many to show, the highest stands for its block."""
    corners = heat.grid.cells_at(np.array([box.x, box.x + box.width]), np.array([box.y, box.y + box.height]))
    (top, bottom), (left, right) = (
        np.clip(cells, 0, side - 1).tolist() for cells, side in zip(corners, heat.grid.shape, strict=True)
    )
    step = math.ceil((max(bottom - top, right - left) + 1) / LAYER_PX)
    likelihood = highest_of_blocks(heat.likelihood[top : bottom + 1, left : right + 1], step)
    origin_um = heat.grid.part(top, left, (0, 0)).origin_um
    return likelihood, Grid(heat.grid.spacing_um * step, (likelihood.shape[0], likelihood.shape[1]), origin_um)


def _extent(box: Box) -> tuple[float, float, float, float]:
    return box.x, box.x + box.width, box.y + box.height, box.y
