"""What a likelihood map says of its slide: the score, and the region with the largest diameter."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from lymphstage.inference.maps import LikelihoodMap
from lymphstage.storage import read_json, write_json

OK = "ok"
NO_TISSUE = "no tissue found"
FAILED = "failed: "


@dataclass(frozen=True, order=True)
class Region:
    diameter_um: float = 0.0
    area_um2: float = 0.0
    max_likelihood: float = 0.0
    mean_likelihood: float = 0.0


@dataclass(frozen=True)
class Finding:
    status: str
    score: float
    largest: Region
    mpp: float
    # For each stage of the two-stage classifier. They have a file of their own.
    features: tuple[np.ndarray, ...] = ()

    @classmethod
    def of(cls, heat: LikelihoodMap, threshold: float) -> Self:
        status = OK if heat.tissue_cells else NO_TISSUE
        return cls(status, float(heat.likelihood.max()), largest_region(heat, threshold), heat.mpp)

    @classmethod
    def failure(cls, reason: str) -> Self:
        return cls(FAILED + reason, math.nan, Region(), math.nan)

    @property
    def failed(self) -> bool:
        return self.status.startswith(FAILED)

    def save(self, path: Path) -> None:
        write_json(path, "finding", {name: value for name, value in asdict(self).items() if name != "features"})

    @classmethod
    def load(cls, path: Path) -> Self:
        values = read_json(path, "finding")
        return cls(largest=Region(**values.pop("largest")), **values)


def largest_region(heat: LikelihoodMap, threshold: float) -> Region:
    """Return the 8-connected region with the largest diameter, or one of no size."""
    return max((region for region, _ in regions_by_diameter(heat, threshold)), default=Region())


def regions_by_diameter(heat: LikelihoodMap, threshold: float) -> Iterator[tuple[Region, np.ndarray]]:
    """Yield regions with their cells, for as long as the next one could have the largest diameter."""
    spacing_um = heat.grid.spacing_um
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(heat.reaching(threshold).view(np.uint8))
    diagonals_um = (np.hypot(boxes[:, cv2.CC_STAT_WIDTH] - 1, boxes[:, cv2.CC_STAT_HEIGHT] - 1) + 1) * spacing_um
    largest = Region()
    for label in 1 + np.argsort(-diagonals_um[1:]):
        if diagonals_um[label] < largest.diameter_um:
            break
        left, top, width, height, cells = boxes[label].tolist()
        window = np.s_[top : top + height, left : left + width]
        inside = labels[window] == label
        values = heat.likelihood[window][inside]
        region = Region(
            _diameter(inside) * spacing_um, cells * spacing_um**2, float(values.max()), float(values.mean())
        )
        largest = max(largest, region)
        yield region, inside


def _diameter(region: np.ndarray) -> float:
    """Return, in cells, the distance between the two farthest centres plus half a cell at each end."""
    hull = cv2.convexHull(np.argwhere(region).astype(np.int32)).reshape(-1, 2)
    return float(np.hypot(*(hull - hull[:, None]).T).max()) + 1
