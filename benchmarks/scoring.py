"""Time `score` and the evaluate step on many slides: `python benchmarks/scoring.py [SLIDES...]`."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import shapely

from measuring import header, measure, row

SIZES, DETECTIONS, MPP = (1667, 16670), 50, 0.25
LABELS = ("negative", "negative", "negative", "negative", "itc", "micro", "macro")
LESION_UM = {"itc": 100, "micro": 600, "macro": 2100}


def write_inputs(slides):
    """Each slide has detections of its own. Slides of one label share their outlines and their check."""
    from lymphstage.inference.maps import LikelihoodMap
    from lymphstage.project.model_folder import save_settings
    from lymphstage.project.settings import Application
    from lymphstage.report.exports import write_asap
    from lymphstage.slides.geometry import Grid
    from lymphstage.slides.outlines import save_tumour
    from lymphstage.staging.checks import Check
    from lymphstage.staging.detections import Detections
    from lymphstage.staging.findings import OK, Finding, Region
    from lymphstage.staging.stager import Stager

    Stager((), "size rules").save(Path("stager.safetensors"))
    save_settings(Path("settings.json"), Application())
    for label in set(LABELS):
        side_um, likelihood = LESION_UM.get(label, 0), np.full((400, 400), 0.01, np.float32)
        likelihood[: side_um // 8, : side_um // 8] = 0.9
        heat = LikelihoodMap(likelihood, Grid(8.0, likelihood.shape), MPP, likelihood.size, likelihood > 0)
        Check.of(heat, 0.5).save(Path(f"checks/{label}.json"))
        if side_um:
            lesion = shapely.Point(2000, 2000).buffer(side_um / 2)
            save_tumour(Path(f"outlines/{label}.json"), lesion)
            write_asap(Path(f"outlines/{label}.xml"), [("_0", shapely.get_coordinates(lesion) / MPP)])
    rng, sheet, scores = np.random.default_rng(0), ["slide,label,patient,centre,annotation,mpp"], []
    for number in range(slides):
        label, likelihoods = LABELS[number % len(LABELS)], rng.random(DETECTIONS)
        places = rng.uniform(0, 10_000, (2, DETECTIONS))
        if label in LESION_UM:
            likelihoods[0], places[:, 0] = rng.random() ** 0.02, 2000
        Detections(likelihoods, *places).save(Path(f"detections/s{number}.csv"), MPP)
        Finding(OK, float(likelihoods.max()), Region(), MPP).save(Path(f"findings/s{number}.json"))
        annotation = f"outlines/{label}.xml" if label in LESION_UM else ""
        sheet.append(f"s{number},{label},p{number // 5},{number // 5 % 5},{annotation},{MPP}")
        scores.append(f"s{number},{likelihoods.max()}")
    Path("slides.csv").write_text("\n".join(sheet))
    Path("scores.csv").write_text("\n".join(scores))


def evaluate():
    from lymphstage.pipeline.arguments import File, Files
    from lymphstage.project.run_settings import MetricSettings
    from lymphstage.project.settings import Application
    from lymphstage.project.sheet import read_truth
    from lymphstage.steps.evaluate import run

    rows = read_truth(Path("slides.csv"), "test")

    def files(pattern, chosen=rows):
        return Files([File(Path(pattern.format(**dict(each))), slide=each.slide) for each in chosen])

    run(
        slides=rows,
        findings=files("findings/{slide}.json"),
        detections=files("detections/{slide}.csv"),
        tumours=files("outlines/{label}.json", [each for each in rows if each.annotation]),
        features=Files(),
        checks=files("checks/{label}.json"),
        forests=Path("stager.safetensors"),
        calibration=None,
        fitted_with=Path("settings.json"),
        application=Application(),
        staged_datasets=("all",),
        metrics=MetricSettings(),
        evaluation=Path("test.json"),
    )


def main():
    score = ("-m", "lymphstage", "score", "--slides=slides.csv", "--by=centre", "--out=scored")
    commands = {
        "`score --scores`": (*score, "--scores=scores.csv"),
        "`score --detections`": (*score, "--detections=detections"),
        "The evaluate step": (__file__, "evaluate"),
    }
    header("Work", "Slides", "Seconds", "Of the processor", "GB")
    for slides in map(int, sys.argv[1:] or SIZES):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            measure(__file__, "write", slides)
            for name, command in commands.items():
                found = measure(*command)
                row(name, slides, found.seconds, found.cpu_seconds, found.peak_gb)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", slides]:
            write_inputs(int(slides))
        case ["evaluate"]:
            evaluate()
        case _:
            main()
