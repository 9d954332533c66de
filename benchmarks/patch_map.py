"""Time an imported patch classifier's map beside WSInfer and TIAToolbox, with the same weights, patches and threads.

    python benchmarks/patch_map.py SLIDE --data DATA --wsinfer ENV/bin/wsinfer --peer PEER_ENV/bin/python

WSInfer finds its own tissue, which is not timed, so the tools are compared by patches a second. TIAToolbox runs the
network without its last layer.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import lymphstage
from embedding import PEER_OPTIONS, peers_rate, write_masks
from lymphstage.project.settings import NetworkSettings
from lymphstage.slides.reader import Slide
from measuring import compare_rates, measure
from speed import whole_processes
from wsinfer_agreement import StandIn, publish, run_wsinfer

STAND_IN = StandIn("resnet18", 224, 0.5, 224, normalises=True)
NETWORK = NetworkSettings(architecture="resnet18.a1_in1k", spacing_um=0.5, input_px=224, step_px=224)
WSINFER_OPTIONS = {"as written": [], "with --speedup": ["--speedup"]}


def our_rate(slide, model, mask, folder):
    """From the slide file to the stored map, once the model is loaded."""
    loaded = lymphstage.Model(model, inference={"orientations": 1})
    started = time.perf_counter()
    with Slide(slide) as image:
        heat = loaded.map_slide(image, mask, lambda _: None)
    heat.save(folder / "map.h5")
    return heat.tissue_cells, time.perf_counter() - started


def wsinfers_rate(command, published, slide, folder, options):
    script = Path(__file__).with_name("peer_wsinfer.py")
    output = measure(script, slide.parent, folder / "wsinfer", published, *options, python=command.with_name("python"))
    told = json.loads(output.output.splitlines()[-1])
    return told["patches"], told["seconds"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("slide", type=Path)
    parser.add_argument("--data", type=Path, required=True, help="holds patches.zip")
    parser.add_argument("--wsinfer", type=Path, required=True, help="WSInfer's command, in an environment of its own")
    parser.add_argument("--peer", required=True, help="the Python of TIAToolbox's environment")
    args = parser.parse_args()
    wsinfer = args.wsinfer.absolute()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        published, model, slide = folder / "published", folder / "model", folder / "slides" / args.slide.name
        slide.parent.mkdir()
        slide.symlink_to(args.slide.absolute())
        publish(STAND_IN, args.data, published, wsinfer)
        lymphstage.import_model(published, model, step_px=NETWORK.step_px)
        run_wsinfer(wsinfer, published, slide, folder)

        results = {"lymphstage": our_rate(slide, model, write_masks(slide, folder), folder)}
        for manner, options in WSINFER_OPTIONS.items():
            results[f"WSInfer, {manner}"] = wsinfers_rate(wsinfer, published, slide, folder, options)
        for manner, options in PEER_OPTIONS.items():
            results[f"TIAToolbox, {manner}"] = peers_rate(args.peer, slide, NETWORK, folder, options)
        compare_rates(results)
        whole_processes(model, [slide], folder)


if __name__ == "__main__":
    main()
