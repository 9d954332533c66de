"""The FROC of CAMELYON16."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from scipy import ndimage, sparse

from lymphstage.slides.geometry import Grid, diameter, major_axis
from lymphstage.staging.detections import Detections

# The challenge works at level 5 of slides with 0.243 µm pixels.
SPACING_UM = 0.243 * 32
GROWTH_UM = 37.5
MIN_MAJOR_AXIS_UM = 275.0
FALSE_POSITIVE_RATES = (0.25, 0.5, 1, 2, 4, 8)
# Few weightings need more of a curve than reaches this rate, and most detections come later.
USUAL_LAST_RATE = 16
NO_DETECTIONS = Detections(np.empty(0), np.empty(0), np.empty(0))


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
    """A cohort's curve. `weights` has a row for each slide, and gives a result for each column that it has."""

    def __init__(self, lesions: Sequence[np.ndarray], false_positives: Sequence[np.ndarray]) -> None:
        """Each has the scores of each slide."""
        self._lesions = np.array(list(map(len, lesions)))
        scores = np.concatenate([*lesions, *false_positives])
        owners = np.tile(np.arange(len(lesions)), 2).repeat([*self._lesions, *map(len, false_positives)])
        order = np.argsort(-scores)[: np.count_nonzero(scores)]
        owners, is_hit = owners[order], order < self._lesions.sum()
        stretches = _straight_stretches(scores[order], is_hit)
        shape = stretches.max(initial=0) + 1, len(lesions)
        # What each slide adds on each stretch.
        self._hits, self._false = (
            sparse.csr_array((np.ones(kind.sum()), (stretches[kind], owners[kind])), shape)
            for kind in (is_hit, ~is_hit)
        )
        self._usual = int(np.searchsorted(self._false.sum(axis=1).cumsum(), USUAL_LAST_RATE * len(lesions))) + 1

    @np.errstate(invalid="ignore")
    def curve(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return false positives per slide, and sensitivity, at each corner to beyond the last rate that is scored."""
        false, slides = (self._false[: self._usual] @ weights).cumsum(axis=0), weights.sum(axis=0)
        if np.any(false[-1] <= FALSE_POSITIVE_RATES[-1] * slides):
            false = (self._false @ weights).cumsum(axis=0)
        return false / slides, (self._hits[: len(false)] @ weights).cumsum(axis=0) / (self._lesions @ weights)

    def sensitivities(self, weights: np.ndarray) -> np.ndarray:
        """Interpolate at each rate. Where the curve rises at just that rate, its top counts."""
        rates, found = self.curve(weights.reshape(len(weights), -1))
        columns, at_rates = np.arange(rates.shape[1]), []
        for rate in FALSE_POSITIVE_RATES:
            before = np.count_nonzero(rates <= rate, axis=0) - 1
            left, right = (before, columns), (np.minimum(before + 1, len(rates) - 1), columns)
            width = np.where(rates[right] > rates[left], rates[right] - rates[left], np.inf)
            at_rates.append(found[left] + (found[right] - found[left]) * (rate - rates[left]) / width)
        return np.reshape(at_rates, (-1, *weights.shape[1:]))

    def score(self, weights: np.ndarray) -> np.ndarray:
        return self.sensitivities(weights).mean(axis=0)

    def score_by_steps(self) -> float:
        """As the challenge's later script has it: at the first threshold that reaches each rate."""
        rates, found = self.curve(np.ones(len(self._lesions)))
        return float(found[rates.searchsorted(FALSE_POSITIVE_RATES).clip(max=len(rates) - 1)].mean())


def _straight_stretches(scores: np.ndarray, is_hit: np.ndarray) -> np.ndarray:
    """Number the stretch of the curve that each detection is on, from 1. The scores are in falling order.

    A run of hits is one stretch, and so is a run of false positives. Tied scores pass a threshold together, so a tie
    that has both kinds is a slope of its own.
    """
    ties = np.cumsum(np.diff(scores, prepend=np.inf) != 0) - 1
    hit_shares = np.bincount(ties, is_hit) / np.bincount(ties)
    turns = (np.diff(hit_shares, prepend=-1) != 0) | (hit_shares % 1 != 0)
    return turns.cumsum()[ties]
