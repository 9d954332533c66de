"""The timed parts of speed.py. Each runs in a process of its own, and prints named numbers."""

import os
import sys
import time
from collections import defaultdict
from pathlib import Path

if sys.argv[1].startswith("plain"):
    os.environ["THP_MEM_ALLOC_ENABLE"] = "0"

import numpy as np
import openslide
import shapely
import torch
from PIL import Image

from lymphstage.inference.mapping import Mapper
from lymphstage.inference.maps import LikelihoodMap
from lymphstage.inference.tiling import CellLayout
from lymphstage.metrics.agreement import auc
from lymphstage.networks.device import best_device, dtype_for, reuse_memory
from lymphstage.networks.files import load_network
from lymphstage.patches.augmentation import UNCHANGED, augment
from lymphstage.patches.batches import PatchStream
from lymphstage.patches.cache import Label, PatchCache, Truth, write_cache
from lymphstage.patches.sampling import Sampler
from lymphstage.project.model_folder import ModelFolder
from lymphstage.project.settings import InferenceSettings, Method
from lymphstage.project.sheet import read_sheet
from lymphstage.slides.annotations import read_tumour
from lymphstage.slides.geometry import windows
from lymphstage.slides.reader import Slide
from lymphstage.slides.tissue import find_tissue
from lymphstage.staging.detections import detect
from lymphstage.staging.findings import Finding
from lymphstage.training.loop import fresh_network, train
from plain import plain_likelihood

DEVICE, PAPER = best_device(), Method()
DENSE = {"crop_px": 535, "batch_size": 4, "learning_rate": 2e-3, "schedule": "cosine", "tumour_share": 0.4}


def seconds_of(action):
    """Return them, and the action's result."""
    started = time.perf_counter()
    result = action()
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - started, result


def timed(name, action):
    seconds, result = seconds_of(action)
    print(name, seconds)
    return result


def ceiling():
    """Time the fastest of many products."""
    side = 8192 if DEVICE.type == "cuda" else 2048
    matrix = torch.rand(side, side, device=DEVICE, dtype=dtype_for("auto", DEVICE))
    print("seconds", min(seconds_of(lambda: matrix @ matrix)[0] for _ in range(60)))
    print("gflop", 2 * side**3 / 1e9)


def tissue(slide, picture):
    mask = timed("seconds", lambda: find_tissue(Slide(Path(slide)), PAPER.tissue))
    Image.fromarray(mask.tissue.astype(np.uint8) * 255).save(picture)
    print("mpx", mask.tissue.sum() * (mask.grid.spacing_um / Slide(Path(slide)).view(0.5).grid.spacing_um) ** 2 / 1e6)


def our_map(slide, model, orientations, skip_below, out, precision="auto"):
    mask = find_tissue(Slide(Path(slide)), PAPER.tissue)
    settings = InferenceSettings(orientations=orientations, precision=precision)

    def work():
        mapper = Mapper(load_network(ModelFolder(Path(model))), settings, DEVICE, float(skip_below))
        mapper.map(Slide(Path(slide)).view(0.5), mask).save(out)

    timed("seconds", work)


def plain_map(slide, model, orientations):
    view = Slide(Path(slide)).view(0.5)
    wanted = find_tissue(view.slide, PAPER.tissue).on(CellLayout(view.grid, 279, 16).grid)

    def work():
        network, file = load_network(ModelFolder(Path(model))).to(DEVICE), openslide.OpenSlide(slide)
        scale, likelihood = file.level_downsamples[view.level], np.zeros(wanted.shape, np.float32)
        for tile in filter(lambda tile: wanted[tile].any(), windows(wanted.shape, 64)):
            corner = [round((side.start * 16 - 131) * scale) for side in tile[::-1]]
            pixels = torch.tensor(np.asarray(file.read_region(corner, view.level, (1287, 1287)).convert("RGB")))
            with torch.inference_mode():
                images = pixels.to(DEVICE).permute(2, 0, 1)[None].contiguous() / 255
                cells = plain_likelihood(network, images, int(orientations))[0].cpu().numpy()
            likelihood[tile] = cells[: likelihood[tile].shape[0], : likelihood[tile].shape[1]]

    timed("seconds", work)


def findings(heat):
    def work():
        loaded = LikelihoodMap.load(heat)
        return detect(loaded, PAPER.detection), Finding.of(loaded, 0.5)

    timed("seconds", work)


def cache(slide, outlines, out, reach_px=PAPER.reach_px):
    image = Slide(Path(slide))
    tumour = read_tumour(Path(outlines), image.frame) if outlines else shapely.Polygon()
    truth = Truth(find_tissue(image, PAPER.tissue), tumour, exhaustive=True)
    timed("seconds", lambda: write_cache(Path(out), image.view(0.5), truth, reach_px, PAPER.cache))


def samplers(sheet, folder, tumour_share):
    caches = defaultdict(list)
    for row in (row for row in read_sheet(Path(sheet)) if row.dataset == "breast" and row.split in ("train", "val")):
        if not (path := Path(folder, f"{row.slide}.h5")).exists():
            reach_px = Method(training=DENSE | {"max_epochs": 1}).reach_px
            cache(row.file.path, row.annotation and row.annotation.path, path, reach_px)
        caches[row.split].append(PatchCache(path))
    return [
        Sampler({"breast": caches[split]}, Method(training={"tumour_share": tumour_share}), split)
        for split in ("train", "val")
    ]


def our_training(sheet, folder, patches, form="paper"):
    """Train for one epoch, and score the central cells of validation patches."""
    budget = {"epoch_patches": patches, "validation_patches": 1, "max_epochs": 1}
    method = Method(training=budget | (DENSE if form == "dense" else {}))
    training, validation = samplers(sheet, folder, method.training.tumour_share)
    reuse_memory()
    network = fresh_network(method)
    # The first optimiser of a process spends seconds on imports.
    torch.optim.Adam(network.parameters())
    timed("seconds", lambda: train(network, training, validation, (), method, DEVICE))
    stream = PatchStream(samplers(sheet, folder, 0.5)[1], 279, UNCHANGED, (0,))
    with torch.inference_mode():
        pairs = [
            (network(images).flatten(), labels.flatten()) for images, labels in stream.batches(range(300), 10, DEVICE)
        ]
    scores, labels = (torch.cat(each).cpu().numpy() for each in zip(*pairs, strict=True))
    print("auc", auc(labels == Label.TUMOUR, scores, np.ones(len(scores))))


class SlidePatches(torch.utils.data.Dataset):
    def __init__(self, sheet):
        self.paths = [row.file.path for row in read_sheet(Path(sheet)) if row.split == "train"]
        self.files = {}

    def __getitem__(self, index):
        path = self.paths[index % len(self.paths)]
        file = self.files.get(path) or self.files.setdefault(path, openslide.OpenSlide(path))
        corner = (np.random.default_rng(index).uniform(0.25, 0.65, 2) * file.dimensions).astype(int).tolist()
        return np.array(file.read_region(corner, 1, (2 * PAPER.reach_px + 1,) * 2).convert("RGB"))


def plain_training(sheet, patches):
    network, generator = fresh_network(PAPER).to(DEVICE), torch.Generator(DEVICE)
    optimiser = torch.optim.Adam(network.parameters(), 1e-4)
    workers = torch.get_num_threads() - 1 if DEVICE.type == "cuda" else 0

    def work():
        for pixels in torch.utils.data.DataLoader(
            SlidePatches(sheet), 32, sampler=range(int(patches)), num_workers=workers
        ):
            context = pixels.to(DEVICE).permute(0, 3, 1, 2).contiguous() / 255
            images, labels = augment(context, context[:, 0].round(), 279, PAPER.augmentation, generator)
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(
                network(images), labels[:, 139:140, 139:140]
            ).backward()
            optimiser.step()

    timed("seconds", work)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
