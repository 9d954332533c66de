"""Detections: the peaks of a likelihood map, and their file in the CAMELYON16 format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from lymphstage.inference.maps import LikelihoodMap
from lymphstage.project.settings import DetectionSettings
from lymphstage.storage import write_text

SIFTED_AT_ONCE = 1024


@dataclass(frozen=True)
class Detections:
    probability: np.ndarray
    x_um: np.ndarray
    y_um: np.ndarray

    def save(self, path: Path, mpp: float) -> None:
        rows = zip(self.probability, (self.x_um / mpp).astype(int), (self.y_um / mpp).astype(int), strict=True)
        # Nine digits tell any two float32 values apart.
        write_text(path, "".join(f"{probability:.9g},{x},{y}\n" for probability, x, y in rows))

    @classmethod
    def load(cls, path: Path, mpp: float) -> Self:
        rows = np.array([line.split(",") for line in path.read_text().split()], float).reshape(-1, 3)
        return cls(rows[:, 0], (rows[:, 1] + 0.5) * mpp, (rows[:, 2] + 0.5) * mpp)


def detect(heat: LikelihoodMap, settings: DetectionSettings) -> Detections:
    """Take the maximum, clear a disc around it, and repeat until the maximum is below the threshold."""
    radius = settings.radius_um / heat.grid.spacing_um
    reach = int(radius)
    offsets = np.arange(-reach, reach + 1)
    disc = np.hypot(offsets, offsets[:, None]) <= radius
    cells = np.argwhere(heat.likelihood >= settings.threshold)
    cells = cells[np.argsort(-heat.likelihood[*cells.T], kind="stable")]
    cleared = np.zeros(np.add(heat.grid.shape, 2 * reach), bool)
    peaks = []
    for start in range(0, len(cells), SIFTED_AT_ONCE):
        # A large metastasis has millions of cells, nearly all of them cleared before their turn.
        candidates = cells[start : start + SIFTED_AT_ONCE]
        for row, column in candidates[~cleared[*(candidates + reach).T]].tolist():
            if not cleared[row + reach, column + reach]:
                cleared[row : row + len(disc), column : column + len(disc)] |= disc
                peaks.append((row, column))
    rows, columns = np.array(peaks, int).reshape(-1, 2).T
    return Detections(heat.likelihood[rows, columns], *heat.grid.centres_um(rows, columns))
