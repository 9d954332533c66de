"""Generated slides: a lymph node with lesions of known outline, as a pyramidal TIFF."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import tifffile

from lymphstage.demo import textures
from lymphstage.demo.textures import MPP

GLASS = 243
MARGIN_UM = 60
NODE_UM = {"negative": (1100, 480), "itc": (1100, 480), "micro": (1100, 480), "macro": (2600, 480)}
LESION_LENGTH_UM = {"itc": (110, 150), "micro": (280, 360), "macro": (2200, 2350)}
MAX_LESION_WIDTH_UM = 300


def draw_node(dataset: str, label: str, rng: np.random.Generator) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return a slide's pixels, and its lesions' outlines in those pixels."""
    size_um = np.array(NODE_UM[label])
    centre = size_um / 2 + MARGIN_UM
    lesions = []
    for offset in {"negative": [], "macro": [0]}.get(label, [-250, 250]):
        length = rng.uniform(*LESION_LENGTH_UM[label])
        width = min(length * rng.uniform(0.7, 0.9), MAX_LESION_WIDTH_UM)
        lesions.append(_blob(np.add(centre, (offset, rng.uniform(-25, 25))), np.array([length, width]), rng))

    width_px, height_px = (2 * centre / MPP).astype(int)
    pixels = np.full((height_px, width_px, 3), GLASS, np.uint8)
    stain = rng.uniform(0.96, 1.04, 3)
    layers = (textures.NORMAL[dataset], [_blob(centre, size_um, rng)]), (textures.TUMOUR[dataset], lesions)
    for tissue, outlines in layers:
        if outlines:
            square = (textures.draw(tissue, rng) * stain).clip(0, 255).astype(np.uint8)
            texture = np.pad(square, [(0, height_px), (0, width_px), (0, 0)], "wrap")[:height_px, :width_px]
            inside = cv2.fillPoly(np.zeros(pixels.shape[:2], np.uint8), [o.astype(np.int32) for o in outlines], 1)
            np.copyto(pixels, texture, where=inside.astype(bool)[..., None])
    return pixels, lesions


def _blob(centre_um: np.ndarray, size_um: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    points = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    points *= 1 + 0.05 * np.sin(3 * angles + rng.uniform(0, 2 * np.pi))[:, None]
    return (centre_um + points * size_um / np.ptp(points, axis=0)) / MPP


def write_pyramid(
    path: Path, pixels: np.ndarray, mpp: float, downsamples: Sequence[int] = (1, 4, 16), compression: str = "jpeg"
) -> None:
    with tifffile.TiffWriter(path) as tiff:
        for factor in downsamples:
            level = cv2.resize(pixels, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
            per_cm = 10_000 / (mpp * factor)
            tiff.write(
                level,
                photometric="rgb",
                tile=(256, 256),
                compression=compression,
                resolution=(per_cm, per_cm),
                resolutionunit="centimeter",
                subfiletype=int(factor > 1),
                metadata=None,
            )
