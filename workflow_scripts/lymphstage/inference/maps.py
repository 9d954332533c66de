"""Likelihood maps: all that the later stages see of a detector."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from lymphstage.slides.geometry import Grid
from lymphstage.slides.rasters import read_raster, write_raster
from lymphstage.storage import create_hdf5, open_hdf5


@dataclass(frozen=True)
class LikelihoodMap:
    """The probability of tumour in each cell, and zero off tissue."""

    likelihood: np.ndarray
    grid: Grid
    mpp: float
    tissue_cells: int

    def save(self, path: str | Path) -> None:
        with create_hdf5(Path(path), "map") as file:
            file.attrs.update(mpp=self.mpp, tissue_cells=self.tissue_cells)
            write_raster(file, "likelihood", self.likelihood, self.grid)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with open_hdf5(Path(path), "map") as file:
            return cls(*read_raster(file, "likelihood"), float(file.attrs["mpp"]), int(file.attrs["tissue_cells"]))
