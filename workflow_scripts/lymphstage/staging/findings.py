"""What a likelihood map says of its slide: the score, and the region with the largest diameter."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import cv2
import numpy as np

from lymphstage.inference.maps import LikelihoodMap
from lymphstage.slides.geometry import diameter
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
    # Those of an ensemble's members.
    member_scores: tuple[float, ...] = ()

    @classmethod
    def of(cls, heat: LikelihoodMap, threshold: float) -> Self:
        status = OK if heat.tissue_cells else NO_TISSUE
        score, scores = float(heat.likelihood.max()), heat.disagreement.scores if heat.disagreement else ()
        return cls(status, score, largest_region(heat, threshold), heat.mpp, member_scores=scores)

    @classmethod
    def failure(cls, reason: str) -> Self:
        return cls(FAILED + reason, math.nan, Region(), math.nan)

    @property
    def failed(self) -> bool:
        return self.status.startswith(FAILED)

    @property
    def disagreement(self) -> float | None:
        """The range of the members' scores and the ensemble's own, which is low if they find different places."""
        return float(np.ptp([self.score, *self.member_scores])) if self.member_scores else None

    def as_json(self) -> dict[str, Any]:
        if self.failed:
            return {"status": self.status}
        left_out = {"features"} if self.member_scores else {"features", "member_scores"}
        return {name: value for name, value in asdict(self).items() if name not in left_out}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        if values["status"].startswith(FAILED):
            return cls.failure(values["status"].removeprefix(FAILED))
        scores = tuple(values.get("member_scores", ()))
        return cls(values["status"], values["score"], Region(**values["largest"]), values["mpp"], member_scores=scores)

    def save(self, path: Path) -> None:
        write_json(path, "finding", self.as_json())

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.from_json(read_json(path, "finding"))


class Located(NamedTuple):
    """A region with its cells, the corner of their box, and that box's diagonal."""

    region: Region
    inside: np.ndarray
    top: int
    left: int
    diagonal_um: float


def largest_region(heat: LikelihoodMap, threshold: float) -> Region:
    """Return the region with the largest diameter, or one of no size."""
    return found.region if (found := locate_largest(heat, threshold)) else Region()


def locate_largest(heat: LikelihoodMap, threshold: float) -> Located | None:
    largest = None
    for found in regions_of(heat, threshold):
        if largest and found.diagonal_um < largest.region.diameter_um:
            break
        largest = found if not largest or found.region > largest.region else largest
    return largest


def regions_of(heat: LikelihoodMap, threshold: float) -> Iterator[Located]:
    """Yield the 8-connected regions, those with the longest diagonal first."""
    spacing_um = heat.grid.spacing_um
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(heat.reaching(threshold).view(np.uint8))
    diagonals_um = (np.hypot(boxes[:, cv2.CC_STAT_WIDTH] - 1, boxes[:, cv2.CC_STAT_HEIGHT] - 1) + 1) * spacing_um
    for label in 1 + np.argsort(-diagonals_um[1:]):
        left, top, width, height, cells = boxes[label].tolist()
        window = np.s_[top : top + height, left : left + width]
        inside = labels[window] == label
        values = heat.likelihood[window][inside]
        region = Region(diameter(inside) * spacing_um, cells * spacing_um**2, float(values.max()), float(values.mean()))
        yield Located(region, inside, top, left, diagonals_um[label])
