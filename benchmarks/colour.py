"""Stain normalisation and the tissue network on held-out mosaic slides: `python benchmarks/colour.py COHORT`."""

import json
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from lymphstage.demo.slides import write_pyramid
from lymphstage.project.settings import NetworkSettings, TissueSettings
from lymphstage.project.sheet import read_sheet
from lymphstage.slides.reader import Slide
from lymphstage.slides.stain import input_view
from lymphstage.slides.tissue import TissueMask, find_tissue
from measuring import header, measure, row

MPP = 2.0
INKS = ((30, 140, 70), (30, 60, 180), (210, 30, 40), (25, 28, 35), (110, 40, 150))
CONFIG = {
    "experiments": {"masks": {"datasets": ["breast"], "tissue": {"method": "network", "network_patches": 3000}}},
    "resources": {"training_threads": 2},
}


def pixels_of(slide):
    view = Slide(slide.file.path).view(MPP)
    return view.read(0, 0, view.grid.shape)


def tissue_in(pixels):
    """A mosaic's glass is one plain grey, and its node is in one piece."""
    differs = (np.abs(cv2.blur(pixels, (3, 3)).astype(int) - 242).max(axis=2) > 6).astype(np.uint8)
    outline = max(cv2.findContours(differs, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=cv2.contourArea)
    return cv2.fillPoly(np.zeros_like(differs), [outline], 1).astype(bool)


def stain_spread(slides, work, rng):
    """Restain by a gamma for each channel and a turn of the hue, which is not the model that normalisation assumes."""
    spreads = []
    for slide in slides:
        pixels, copies = pixels_of(slide), []
        tissue = tissue_in(pixels)
        for _ in range(6):
            hsv = cv2.cvtColor(
                np.float32((pixels / 255) ** (rng.uniform(0.6, 1.5) * rng.uniform(0.85, 1.15, 3))), cv2.COLOR_RGB2HSV
            )
            hsv[..., 0] = (hsv[..., 0] + rng.uniform(-10, 10)) % 360
            write_pyramid(work / "s.tif", np.uint8(255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)), MPP, (1, 4), "zlib")
            with Slide(work / "s.tif") as image:
                mask = find_tissue(image, TissueSettings())
                views = (
                    input_view(image, mask, NetworkSettings(spacing_um=MPP, normalise_stain=on)) for on in (False, True)
                )
                copies.append([view.read(0, 0, tissue.shape)[tissue] for view in views])
        spreads.append(np.std(copies, axis=0).mean(axis=(1, 2)))
    header("Slides", "σ of a pixel between six stainings, of 255", "After normalisation")
    row(len(slides), *np.mean(spreads, axis=0))


def marked(pixels, rng):
    """Add glass around the node, strokes of five inks on it, and black unscanned corners."""
    pixels = np.pad(pixels, [(400, 400), (200, 200), (0, 0)], constant_values=242)
    tissue, size = tissue_in(pixels), np.array(pixels.shape[1::-1])
    for colour in rng.permutation(INKS):
        points = rng.uniform(0, size) + rng.normal(0, 200, (3, 2)).cumsum(axis=0)
        stroke = cv2.polylines(
            np.zeros(tissue.shape, np.uint8), [np.int32(points)], False, 1, int(rng.uniform(80, 200))
        )
        cover = cv2.GaussianBlur(np.float32(stroke * ~tissue), (0, 0), 3)[..., None] * rng.uniform(0.6, 1)
        pixels = np.uint8(pixels * (1 - cover) + (colour + rng.normal(0, 6, pixels.shape)).clip(0, 255) * cover)
    pixels[: rng.integers(50, 400), : rng.integers(size[0])] = pixels[
        -rng.integers(50, 400) :, rng.integers(size[0]) :
    ] = 0
    return pixels, tissue


def tissue_dice(slides, work, rng):
    lines, truths = ["path,dataset,split,label,annotation,mask"], {}
    for slide in slides:
        pixels, tissue = marked(pixels_of(slide), rng)
        write_pyramid(work / f"{slide.slide}.tif", pixels, MPP, (1, 4))
        Image.fromarray(tissue).save(work / f"{slide.slide}.png")
        outlines, mask = slide.annotation.path if slide.annotation else "", f"{slide.slide}.png"
        lines.append(
            f"{slide.slide}.tif,breast,{slide.split},{slide.label},{outlines},{'' if slide.split == 'test' else mask}"
        )
        truths |= {slide.slide: tissue} if slide.split == "test" else {}
    (work / "slides.csv").write_text("\n".join(lines))
    (work / "config.yaml").write_text(json.dumps(CONFIG))
    measure("-m", "lymphstage", "run", "--cores", 2, "--until", "mask", cwd=work)
    scores = []
    for name, truth in truths.items():
        image = Slide(work / f"{name}.tif")
        masks = TissueMask.load(next(work.glob(f"results/masks/*/{name}.h5"))), find_tissue(image, TissueSettings())
        found = (mask.tissue[np.ix_(*mask.grid.cells_under(image.view(MPP).grid))] for mask in masks)
        scores.append([2 * (each & truth).sum() / (each.sum() + truth.sum()) for each in found])
    header("Masks", "Slides", "Mean Dice", "Lowest")
    for name, dice in zip(("Tissue network", "Otsu"), np.transpose(scores), strict=True):
        row(name, len(dice), dice.mean(), dice.min())


if __name__ == "__main__":
    rows = [each for each in read_sheet(Path(sys.argv[1], "slides.csv")) if each.slide.startswith("breast_")]
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        stain_spread([each for each in rows if each.split == "test"][:6], Path(first), np.random.default_rng(0))
        tissue_dice(
            [each for each in rows if each.split != "val" or each.slide < "breast_val_03"],
            Path(second),
            np.random.default_rng(0),
        )
