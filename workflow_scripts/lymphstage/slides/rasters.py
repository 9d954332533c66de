"""A raster and its grid as an HDF5 dataset."""

import h5py
import numpy as np

from lymphstage.slides.geometry import Grid


def write_raster(file: h5py.File, name: str, values: np.ndarray, grid: Grid) -> None:
    dataset = file.create_dataset(name, data=values, compression="gzip", compression_opts=1)
    dataset.attrs.update(spacing_um=grid.spacing_um, origin_um=grid.origin_um)


def read_raster(file: h5py.File, name: str) -> tuple[np.ndarray, Grid]:
    dataset = file[name]
    x, y = dataset.attrs["origin_um"].tolist()
    return dataset[()], Grid(float(dataset.attrs["spacing_um"]), dataset.shape, (x, y))
