"""Likelihood maps: all that the later stages see of a detector."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from lymphstage.errors import InputError
from lymphstage.slides.geometry import Grid
from lymphstage.slides.rasters import read_raster, write_raster
from lymphstage.storage import create_hdf5, open_hdf5


class Disagreement(NamedTuple):
    """Among an ensemble's members."""

    # Each one's highest likelihood.
    scores: tuple[float, ...]
    # In each cell, the standard deviation of their likelihoods.
    spread: np.ndarray


@dataclass(frozen=True)
class LikelihoodMap:
    """The probability of tumour in each cell, and zero off tissue."""

    likelihood: np.ndarray
    grid: Grid
    mpp: float
    tissue_cells: int
    # Cells that are not final lack some orientations, and are known to lie below `skipped_below` and the maximum.
    final: np.ndarray
    skipped_below: float = 0.0
    # The corner that QuPath counts from.
    shown_from_um: tuple[float, float] = (0.0, 0.0)
    disagreement: Disagreement | None = None

    def reaching(self, threshold: float) -> np.ndarray:
        """Mark the cells whose likelihood is at least the threshold."""
        if threshold < self.skipped_below:
            raise InputError(f"This map is exact only from {self.skipped_below:g} up. Remake it for {threshold:g}")
        return self.likelihood >= threshold

    def save(self, path: str | Path) -> None:
        with create_hdf5(Path(path), "map") as file:
            file.attrs.update(
                mpp=self.mpp,
                tissue_cells=self.tissue_cells,
                skipped_below=self.skipped_below,
                shown_from_um=self.shown_from_um,
            )
            write_raster(file, "likelihood", self.likelihood, self.grid)
            write_raster(file, "final", self.final, self.grid)
            if self.disagreement:
                file.attrs["member_scores"] = self.disagreement.scores
                write_raster(file, "spread", self.disagreement.spread, self.grid)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with open_hdf5(Path(path), "map") as file:
            mpp, cells, skipped_below = (file.attrs[name].item() for name in ("mpp", "tissue_cells", "skipped_below"))
            x, y = file.attrs["shown_from_um"].tolist()
            heat = cls(*read_raster(file, "likelihood"), mpp, cells, file["final"][()], skipped_below, (x, y))
            if "spread" not in file:
                return heat
            scores = tuple(file.attrs["member_scores"].tolist())
            return replace(heat, disagreement=Disagreement(scores, file["spread"][()]))


def placement_of(path: Path) -> tuple[float, tuple[float, float]]:
    """Return a stored map's `mpp` and `shown_from_um`, without reading its cells."""
    with open_hdf5(path, "map") as file:
        x, y = file.attrs["shown_from_um"].tolist()
        return file.attrs["mpp"].item(), (x, y)
