"""Detections: the peaks of a likelihood map, and their file in the CAMELYON16 format."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from lymphstage.errors import InputError
from lymphstage.inference.maps import LikelihoodMap
from lymphstage.project.settings import DetectionSettings
from lymphstage.project.table import read_plain_rows
from lymphstage.storage import write_text

SIFTED_AT_ONCE = 1024
COLUMN_PATTERNS = (r"^p$|prob|conf|score|likel", r"^x|[^a-z]x$", r"^y|[^a-z]y$")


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
        """Read probability, x and y in level-0 pixels: in that order, or in the order that a header gives."""
        rows = read_plain_rows(path, f"The file {path}")
        values: list[tuple[float, float, float]] = []
        order, width, cells = [0, 1, 2], 3, []
        for number, row in rows.items():
            numbers = list(map(_number, row))
            if not values and all(map(math.isnan, numbers)) and (len(row) >= 3 or number < max(rows)):
                # A title, or a header.
                if sum(map(bool, row)) >= 3:
                    order, width = _order(path, row), len(row)
                continue
            probability, x, y = (numbers[index] if index < len(numbers) else math.nan for index in order)
            if not (0 <= probability <= 1 and math.isfinite(x + y)) or any(row[width:]):
                raise InputError(f"{path}, row {number}: {','.join(row)!r} is not a probability from 0 to 1, x and y")
            values.append((probability, x, y))
            cells += [row[index] for index in order[1:]]
        if cells and all(re.fullmatch(r"\d{1,3}([.,]\d{3})?", cell) for cell in cells) and not "".join(cells).isdigit():
            raise InputError(
                f"{path}: coordinates such as {max(cells, key=len)} may have thousands separators. Save them without"
            )
        table = np.array(values, float).reshape(-1, 3)
        return cls(table[:, 0], (table[:, 1] + 0.5) * mpp, (table[:, 2] + 0.5) * mpp)


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def _order(path: Path, header: list[str]) -> list[int]:
    names = [cell.lower() for cell in header]
    order = [[index for index, name in enumerate(names) if re.search(pattern, name)] for pattern in COLUMN_PATTERNS]
    if any(len(indices) != 1 for indices in order):
        raise InputError(f"{path}: the header {','.join(header)!r} does not name probability, x and y once each")
    return [indices[0] for indices in order]


def detect(heat: LikelihoodMap, settings: DetectionSettings) -> Detections:
    """Take the maximum, clear a disc around it, and repeat until the maximum is below the threshold."""
    radius = settings.radius_um / heat.grid.spacing_um
    reach = int(radius)
    offsets = np.arange(-reach, reach + 1)
    disc = np.hypot(offsets, offsets[:, None]) <= radius
    cells = np.argwhere(heat.reaching(settings.threshold))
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
