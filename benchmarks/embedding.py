"""Time the embedding step beside TIAToolbox's feature extractor, with the same encoder, patches, mask and threads.

python benchmarks/embedding.py SLIDE --peer PEER_ENV/bin/python
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import torch
from PIL import Image

from lymphstage.embeddings.files import Patches
from lymphstage.networks.device import has_bfloat16
from lymphstage.networks.fetching import fetch
from lymphstage.project.fingerprints import Fingerprints
from lymphstage.project.model_sources import Backbone
from lymphstage.project.settings import NetworkSettings, TissueSettings
from lymphstage.slides.reader import Slide
from lymphstage.slides.tissue import find_tissue
from lymphstage.steps import embed
from measuring import compare_rates, measure

NETWORKS = (
    NetworkSettings(architecture="vit_small_patch14_dinov2.lvd142m", spacing_um=1, input_px=98, step_px=80),
    NetworkSettings(architecture="resnet18.a1_in1k", spacing_um=0.5, input_px=224, step_px=224),
)
PRECISION = "bfloat16" if has_bfloat16(torch.device("cpu")) else "float32"
PEER_OPTIONS = {"as written": [], "tuned": ["--precision", PRECISION, "--channels-last"]}


def write_masks(slide, folder):
    """Find the tissue, and store it for lymphstage and for the peer."""
    with Slide(slide) as image:
        mask = find_tissue(image, TissueSettings())
    mask.save(folder / "mask.h5")
    Image.fromarray(mask.tissue).convert("L").save(folder / "mask.png")
    return mask


def our_rate(slide, network, folder):
    """From the slide file to the stored embeddings, once the encoder is loaded."""
    fetch(Backbone.of(network, Fingerprints()), folder / "encoder")
    embedder = embed.prepare(folder / "encoder", None, network, "auto")
    started = time.perf_counter()
    embed.run(embedder, slide, None, folder / "mask.h5", folder / "embeddings.h5")
    seconds = time.perf_counter() - started
    return len(Patches.load(folder / "embeddings.h5").corners_px), seconds


def peers_rate(python, slide, network, folder, options):
    geometry = ["--side-px", network.input_px, "--step-px", network.step_px, "--mpp", network.spacing_um]
    script, mask = Path(__file__).with_name("peer_embedding.py"), folder / "mask.png"
    command = [script, slide, "--mask", mask, "--encoder", network.architecture, *geometry, *options]
    output = measure(*command, "--threads", torch.get_num_threads(), python=python).output
    told = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
    return told["patches"], told["seconds"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slide", type=Path)
    parser.add_argument("--peer", required=True, help="the Python of TIAToolbox's environment")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_masks(args.slide, folder)
        for network in NETWORKS:
            results = {"lymphstage": our_rate(args.slide, network, folder)}
            for manner, options in PEER_OPTIONS.items():
                results[f"TIAToolbox, {manner}"] = peers_rate(args.peer, args.slide, network, folder, options)
            print(f"\n{network.architecture}")
            compare_rates(results)


if __name__ == "__main__":
    main()
