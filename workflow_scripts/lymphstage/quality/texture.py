"""Stain and sharpness in each cell of a block of pixels. All are optical densities, which are zero on glass."""

import cv2
import numpy as np

from lymphstage.slides.reader import BLACK_UP_TO, opaque_black

CELL_PX = 128
# Colour is measured on pixels of about 2 µm, which a nucleus fills.
COLOUR_STEP = 4
# Three blurs, between which lie the fine and the coarse band. They grow with pixels larger than 0.5 µm.
BAND_EDGES_UM = (0.35, 1.0, 3.0)
EDGE_UM, NEARBY_UM = 1.2, 5.0
FAINTEST = 0.02
TEXTURE = np.dtype(
    [
        # The mean of each channel.
        ("red", "f4"),
        ("green", "f4"),
        ("blue", "f4"),
        # The darkest and the clearest spot, as the mean of the channels.
        ("peak", "f4"),
        ("floor", "f4"),
        # The share that is not glass.
        ("solid", "f4"),
        # The mean strength, in green, of the detail within nuclei, and of nuclei as wholes.
        ("fine", "f4"),
        ("coarse", "f4"),
        # How well nearby edges line up, from 0 among round nuclei to 1 along parallel fibres.
        ("aligned", "f4"),
    ]
)


def texture_of(rgb: np.ndarray, spacing_um: float, glass: np.ndarray) -> np.ndarray:
    """Return a record for each cell. The block's sides are whole numbers of cells."""
    cells = np.zeros((rgb.shape[0] // CELL_PX, rgb.shape[1] // CELL_PX), TEXTURE)
    density_of_byte = np.log(glass / np.arange(256).clip(min=BLACK_UP_TO)[:, None]).astype(np.float32)

    def means(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, cells.shape[::-1], interpolation=cv2.INTER_AREA)

    small = _halved(_halved(rgb))
    densities = cv2.LUT(small, density_of_byte[:, None])
    # Opaque black was not scanned, and the detector is shown white there.
    densities[opaque_black(small)] = 0
    cells["red"], cells["green"], cells["blue"] = cv2.split(means(densities))
    grey, side = cv2.transform(densities, np.full((1, 3), 1 / 3)), CELL_PX // COLOUR_STEP
    for name, extreme in (("peak", np.max), ("floor", np.min)):
        cells[name] = extreme(extreme(grey.reshape(-1, side, grey.shape[1]), 1).reshape(*cells.shape, side), 2)
    cells["solid"] = means((grey > FAINTEST).astype(np.float32))
    cells["aligned"] = means(_coherence(cv2.extractChannel(densities, 0), spacing_um * COLOUR_STEP))

    green = cv2.LUT(cv2.extractChannel(rgb, 1), density_of_byte[:, 1].copy())
    first, second, third = (edge / min(spacing_um, 0.5) for edge in BAND_EDGES_UM)
    # Every other pixel is sample enough, and halving an image is the quickest way to blur it.
    sharp, smooth = _blurred(green, first)[::2, ::2], _halved_and_blurred(green, 0, second)
    cells["fine"] = means(cv2.absdiff(sharp, smooth))
    cells["coarse"] = means(cv2.absdiff(smooth[::2, ::2], _halved_and_blurred(smooth, second / 2, third / 2)))
    return cells


def _coherence(density: np.ndarray, spacing_um: float) -> np.ndarray:
    """Return the anisotropy of the structure tensor."""
    smooth = _blurred(density, EDGE_UM / spacing_um)
    x, y = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    xx, yy, xy = (_blurred(product, NEARBY_UM / spacing_um) for product in (x * x, y * y, x * y))
    return np.sqrt((xx - yy) ** 2 + 4 * xy**2) / (xx + yy + 1e-9)


def _halved(values: np.ndarray) -> np.ndarray:
    return cv2.resize(values, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _halved_and_blurred(values: np.ndarray, from_px: float, to_px: float) -> np.ndarray:
    """Take an image from one σ of blur to another. Halving it adds a σ of one pixel."""
    return _blurred(cv2.pyrDown(values), np.sqrt(to_px**2 - from_px**2 - 1) / 2)


def _blurred(values: np.ndarray, sigma_px: float) -> np.ndarray:
    side = 2 * round(2.5 * sigma_px) + 1
    return cv2.GaussianBlur(values, (side, side), sigma_px)
