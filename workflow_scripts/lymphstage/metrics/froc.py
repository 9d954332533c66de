"""The FROC of CAMELYON16."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from scipy import ndimage

from lymphstage.slides.geometry import Grid, diameter, major_axis
from lymphstage.staging.detections import Detections

# The challenge works at level 5 of slides with 0.243 µm pixels.
SPACING_UM = 0.243 * 32
GROWTH_UM = 37.5
MIN_MAJOR_AXIS_UM = 275.0
FALSE_POSITIVE_RATES = (0.25, 0.5, 1, 2, 4, 8)


class Place(NamedTuple):
    x_um: float
    y_um: float
    score: float
    size_um: float = 0.0


@dataclass(frozen=True)
class Matches:
    """One slide's best hit on each lesion (zero for a miss), and its false positives."""

    lesions: np.ndarray
    false_positives: np.ndarray
    ignored_regions: int
    # All regions, also those too small for FROC.
    outlined: Sequence[Place] = ()
    false_places: Sequence[Place] = ()


def match(detections: Detections, tumour: shapely.Geometry | None) -> Matches:
    places = list(map(Place, detections.x_um.tolist(), detections.y_um.tolist(), detections.probability.tolist()))
    if tumour is None or shapely.is_empty(tumour):
        return Matches(np.empty(0), detections.probability, 0, (), places)
    grid = Grid.covering(tumour, SPACING_UM, GROWTH_UM + 2 * SPACING_UM)
    cells = _tumour_cells(grid, tumour)
    regions, count = _grown_regions(cells)
    # The grid's outermost cells are empty, so a detection beyond them hits nothing.
    rows, columns = grid.cells_at(detections.x_um, detections.y_um)
    hit = regions[rows.clip(0, grid.shape[0] - 1), columns.clip(0, grid.shape[1] - 1)]
    best = np.zeros(count + 1)
    np.maximum.at(best, hit, detections.probability)
    is_lesion, outlined = np.zeros(count, bool), []
    for index, box in enumerate(ndimage.find_objects(regions)):
        inside = regions[box] == index + 1
        is_lesion[index] = major_axis(inside) * SPACING_UM >= MIN_MAJOR_AXIS_UM
        outlined.append(
            _place_of(inside & cells[box], grid.part(box[0].start, box[1].start, inside.shape), best[index + 1])
        )
    false_places = [place for place, region in zip(places, hit, strict=True) if not region]
    return Matches(
        best[1:][is_lesion], detections.probability[hit == 0], count - int(is_lesion.sum()), outlined, false_places
    )


def _place_of(tumour: np.ndarray, grid: Grid, score: float) -> Place:
    """Return a lesion's innermost cell, and its diameter."""
    depth = cv2.distanceTransform(tumour.view(np.uint8), cv2.DIST_L1, 3)
    x_um, y_um = grid.centres_um(*np.array(np.unravel_index(depth.argmax(), depth.shape)))
    return Place(float(x_um), float(y_um), float(score), diameter(tumour) * SPACING_UM)


def _tumour_cells(grid: Grid, tumour: shapely.Geometry) -> np.ndarray:
    """Mark the cells whose centres are tumour, and one for each speck that falls between centres."""
    cells = grid.rasterise(tumour)
    shapely.prepare(tumour)
    cells[cells.copy()] = shapely.contains_xy(tumour, *grid.centres_um(*np.nonzero(cells)))
    cells[grid.cells_at(*shapely.get_coordinates(shapely.point_on_surface(shapely.get_parts(tumour))).T)] = True
    return cells


def _grown_regions(tumour: np.ndarray) -> tuple[np.ndarray, int]:
    offsets_um = np.arange(-int(GROWTH_UM / SPACING_UM), int(GROWTH_UM / SPACING_UM) + 1) * SPACING_UM
    disc = np.hypot(offsets_um, offsets_um[:, None]) < GROWTH_UM
    grown = cv2.dilate(tumour.view(np.uint8), disc.view(np.uint8))
    outside, _ = ndimage.label(grown == 0)
    return ndimage.label(outside != outside[0, 0], np.ones((3, 3)))


class Froc:
    """A cohort's curve, for any weighting of its slides."""

    def __init__(self, slides: Sequence[Matches]) -> None:
        self._lesions = np.array([len(slide.lesions) for slide in slides])
        false_positives = np.array([len(slide.false_positives) for slide in slides])
        scores = np.concatenate([s.lesions for s in slides] + [s.false_positives for s in slides])
        owners = np.concatenate([np.repeat(np.arange(len(slides)), n) for n in (self._lesions, false_positives)])
        order = np.argsort(-scores)[: np.count_nonzero(scores)]
        self._owners, self._is_hit = owners[order], order < self._lesions.sum()
        # Tied scores pass a threshold together.
        self._last_of_tie = np.flatnonzero(np.diff(scores[order], append=-1))

    def curve(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return false positives per slide, and sensitivity, from the highest threshold to the lowest."""
        weighted = weights[self._owners]
        hits, false = (np.cumsum(weighted * kind)[self._last_of_tie] for kind in (self._is_hit, ~self._is_hit))
        return np.append(0, false / weights.sum()), np.append(0, hits / (weights @ self._lesions))

    def sensitivities(self, weights: np.ndarray) -> np.ndarray:
        return np.interp(FALSE_POSITIVE_RATES, *self.curve(weights))

    def score(self, weights: np.ndarray) -> float:
        return float(self.sensitivities(weights).mean()) if weights @ self._lesions else np.nan
