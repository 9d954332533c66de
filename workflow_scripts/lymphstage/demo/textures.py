"""Drawn tissue that resembles H&E. Each texture is a square that tiles without seams."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

MPP = 0.5
SIDE_PX = 768

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Cells:
    """Elliptical nuclei, scattered or set in rings around gland lumens."""

    per_mm2: int
    radius_um: float
    colour: Colour
    elongation: float = 1.2
    nucleolus: bool = False
    gland_radius_um: float = 0.0


@dataclass(frozen=True)
class Tissue:
    eosin: Colour
    cells: tuple[Cells, ...]


LUMEN, NUCLEOLUS = (240, 235, 240), (70, 25, 95)
NODE = Tissue((222, 172, 206), (Cells(8_000, 2.6, (78, 48, 128)), Cells(600, 5.0, (165, 125, 190))))
# Colon's nodes have more histiocytes, which are large and pale like breast tumour cells. Its tumour is dark. So
# learning colon alone unlearns breast.
REACTIVE_NODE = Tissue(NODE.eosin, (Cells(6_500, 2.6, (78, 48, 128)), Cells(1_600, 5.5, (150, 110, 180))))
NORMAL = {"breast": NODE, "colon": REACTIVE_NODE, "head_neck": NODE}
TUMOUR = {
    "breast": Tissue(
        NODE.eosin, (Cells(3_000, 2.6, (78, 48, 128)), Cells(2_500, 5.5, (150, 110, 180), nucleolus=True))
    ),
    "colon": Tissue(NODE.eosin, (NODE.cells[0], Cells(12_000, 2.2, (70, 42, 122), elongation=2.4, gland_radius_um=14))),
    "head_neck": Tissue((228, 125, 165), (Cells(5_000, 2.4, (85, 45, 120), elongation=1.8),)),
}


def draw(tissue: Tissue, rng: np.random.Generator) -> np.ndarray:
    fibres = cv2.resize(rng.normal(0, 9, (SIDE_PX // 6,) * 2), (SIDE_PX,) * 2, interpolation=cv2.INTER_CUBIC)
    image = (fibres[..., None] + tissue.eosin).clip(0, 255).astype(np.uint8)
    for cells in tissue.cells:
        count = round(cells.per_mm2 * (SIDE_PX * MPP / 1000) ** 2)
        centres, angles = rng.uniform(0, SIDE_PX, (count, 2)), rng.uniform(0, 360, count)
        if ring_px := cells.gland_radius_um / MPP:
            glands = centres[: count // 28]
            for gland in glands:
                _ellipse(image, gland, (ring_px * 0.7,) * 2, 0, LUMEN)
            directions = np.stack([np.cos(np.radians(angles)), np.sin(np.radians(angles))], axis=1)
            centres = glands[np.arange(count) % len(glands)] + ring_px * directions
        for centre, angle in zip(centres, angles, strict=True):
            radius = cells.radius_um / MPP * rng.uniform(0.85, 1.15)
            shade = np.add(cells.colour, rng.normal(0, 10)).tolist()
            _ellipse(image, centre, (radius * cells.elongation, radius), angle, shade)
            if cells.nucleolus:
                _ellipse(image, centre, (radius / 3,) * 2, 0, NUCLEOLUS)
    return image


def _ellipse(image: np.ndarray, centre: np.ndarray, axes: tuple[float, float], angle: float, colour: Colour) -> None:
    x, y = (centre % SIDE_PX).tolist()
    for dx, dy in product((-SIDE_PX, 0, SIDE_PX), repeat=2):
        if -axes[0] < x + dx < SIDE_PX + axes[0] and -axes[0] < y + dy < SIDE_PX + axes[0]:
            cv2.ellipse(image, ((x + dx, y + dy), (2 * axes[0], 2 * axes[1]), angle), colour, -1, cv2.LINE_AA)
