"""Print every speed figure of docs/speed.md, with its ratio to a baseline from the same run."""

import argparse
import json
import re
import shutil
import tempfile
from pathlib import Path

import h5py
import numpy as np

from full_size import PIECE_MM2, write_full_size
from measuring import header, measure, row

HERE = Path(__file__).parent
KFLOP_PER_PX = 25


def numbers(measured):
    found = dict(re.findall(r"^(\w+) ([\d.e+-]+)$", measured.output, re.MULTILINE))
    return argparse.Namespace(peak_gb=measured.peak_gb, **{name: float(value) for name, value in found.items()})


def trial(*words):
    return numbers(measure(HERE / "trials.py", *words))


def maps(given, work):
    top = trial("ceiling")
    limit = top.gflop / top.seconds / KFLOP_PER_PX
    print(
        f"\nMatrix products reach {top.gflop / top.seconds:,.0f} GFLOP/s, which allows {limit:.1f} Mpx/s of one pass."
    )
    header("Map", "Orientations", "Mpx of tissue", "Seconds", "Mpx/s", "Peak GB", "lymphstage is faster by")
    for orientations, slide in ((1, given.large), (8, given.large if given.gpu else given.small)):
        mpx = trial("tissue", slide, work / "mask.png").mpx
        runs = {"lymphstage": trial("our_map", slide, given.model, orientations, 0.5, work / "default.h5")}
        if orientations == 8:
            runs["lymphstage, none skipped, float32"] = trial(
                "our_map", slide, given.model, 8, 0, work / "all.h5", "float32"
            )
        if given.gpu or not given.peer:
            runs["Plain PyTorch on OpenSlide"] = trial("plain_map", slide, given.model, orientations)
        for form in ("written", "tuned") if given.peer else ():
            command = HERE / "peer.py", slide, work / "mask.png", given.model, orientations, form
            runs[f"TIAToolbox, the model as {form}"] = numbers(measure(*command, python=given.peer))
        for name, run in runs.items():
            row(
                name,
                orientations,
                mpx,
                run.seconds,
                mpx / run.seconds,
                run.peak_gb,
                run.seconds / runs["lymphstage"].seconds,
            )
    with h5py.File(work / "default.h5") as default, h5py.File(work / "all.h5") as reference:
        difference = np.abs(default["likelihood"][()] - reference["likelihood"][()])[default["final"][()]].max()
    print(f"\nFinal cells differ from float32 with all orientations by at most {difference:.2g}.")


def full_size(given, work):
    slide, pieces = work / "full.tif", 12 if given.gpu else 8
    write_full_size(slide, given.small, pieces)
    orientations = 8 if given.gpu else 1
    runs = {
        "Mask": trial("tissue", slide, work / "mask.png"),
        "Patch cache": trial("cache", slide, slide.with_suffix(".xml"), work / "cache.h5"),
        f"Map, orientations: {orientations}": trial("our_map", slide, given.model, orientations, 0.5, work / "full.h5"),
        "Detections and features": trial("findings", work / "full.h5"),
    }
    if given.gpu:
        runs["The whole of predict"] = measure(
            "-m", "lymphstage", "predict", slide, "--model", given.model, "--out", work / "out"
        )
    header(f"100,000 × 200,000 px, {pieces * PIECE_MM2:.0f} mm² of tissue", "Seconds", "Peak GB")
    for name, run in runs.items():
        row(name, run.seconds, run.peak_gb)


def interfaces(given, work):
    whole_processes(given.model, (given.small, given.large), work)
    print(f"\n`lymphstage --help` takes {min(measure('-m', 'lymphstage', '--help').seconds for _ in range(5)):.2f} s.")


def whole_processes(model, slides, work):
    header("Whole process, 1 orientation", "API, s", "predict, s", "Workflow to the report, s", "predict's peak GB")
    for slide in slides:
        folder = Path(tempfile.mkdtemp(dir=work))
        (folder / "slides.csv").write_text(f"path,dataset,split\n{slide},breast,predict")
        experiment = {"model": str(model), "inference": {"orientations": 1}}
        (folder / "config.yaml").write_text(json.dumps({"experiments": {"routine": experiment}}))
        script = (
            "import sys, lymphstage; lymphstage.Model(sys.argv[1], inference={'orientations': 1}).predict(sys.argv[2])"
        )
        commands = [
            ("-c", script, model, slide),
            ("-m", "lymphstage", "predict", slide, "--model", model, "--tta", 1, "--out", "out"),
            ("-m", "lymphstage", "run", "--cores", "all"),
        ]
        api, predict, workflow = (measure(*command, cwd=folder) for command in commands)
        row(slide.name, api.seconds, predict.seconds, workflow.seconds, predict.peak_gb)


def training(given, work):
    sheet, patches = given.cohort / "slides.csv", given.patches
    ours, plain = trial("our_training", sheet, work, patches), trial("plain_training", sheet, patches // 8)
    header("Training at the paper's settings", "Patches/s", "An epoch, s", "lymphstage is faster by")
    for name, seconds in (("lymphstage", ours.seconds), ("Plain PyTorch on OpenSlide", 8 * plain.seconds)):
        row(name, patches / seconds, round(262_144 * seconds / patches), seconds / ours.seconds)


def dense_training(given, work):
    sheet, patches = given.cohort / "slides.csv", given.patches
    ours = trial("our_training", sheet, work, patches)
    header("Training", "Patches", "Seconds", "Validation AUC")
    row("Patch-wise, as in the paper", patches, ours.seconds, ours.auc)
    for crops in (patches // 64, patches // 32, patches // 16, patches // 8):
        dense = trial("our_training", sheet, work, crops, "dense")
        row("Dense", crops, dense.seconds, dense.auc)
        if dense.auc >= ours.auc:
            break


def main():
    parts = {part.__name__: part for part in (maps, full_size, interfaces, training, dense_training)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=absolute, required=True, help="a trained model folder")
    parser.add_argument("--cohort", type=absolute, required=True, help="a folder with slides.csv and breast slides")
    parser.add_argument("--small", type=absolute, required=True, help="a slide with about 10 Mpx of tissue")
    parser.add_argument("--large", type=absolute, required=True, help="a slide with about 50")
    parser.add_argument(
        "--peer", type=absolute, help="the Python of an environment with tiatoolbox==2.1.3 and pydantic"
    )
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    given = parser.parse_args()
    given.gpu = bool(shutil.which("nvidia-smi"))
    given.patches = 65_536 if given.gpu else 2048
    for name in given.only:
        with tempfile.TemporaryDirectory() as work:
            parts[name](given, Path(work))


def absolute(path):
    return Path(path).absolute()


if __name__ == "__main__":
    main()
