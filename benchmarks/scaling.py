"""Time commands and steps at a usual size and at ten times that, in seconds of the processor."""

import argparse
import json
import os
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from lymphstage.demo.slides import draw_node, write_pyramid
from lymphstage.inference.maps import LikelihoodMap
from lymphstage.project.paths import exports
from lymphstage.project.settings import DetectionSettings, QualitySettings, TissueSettings
from lymphstage.scheduling.calling import StepFunction
from lymphstage.scheduling.orders import Orders
from lymphstage.slides.geometry import Grid
from measuring import header, measure, row
from pretending import do_job, link_outputs, outputs_of, planned_jobs

TIMES = (1, 10)
SLIDES, NEW_SLIDES, REGIONS = 500, 50, 100_000
NODES_OF_A_PATIENT = 5
# The last is too pale to judge, so `add` looks for its rescans.
KINDS = ("negative", "negative", "negative", "itc", "micro", "pale")
CELLS_FOR_A_REGION = 10


def write_slides(folder, numbers):
    """Write copies of a few small slides. The last bytes of each are its own, so that none counts as known."""
    Path(folder).mkdir()
    for number in numbers:
        if not (original := Path(f"{KINDS[number % len(KINDS)]}.tif")).exists():
            label = original.stem.replace("pale", "negative")
            pixels = draw_node("breast", label, np.random.default_rng(0))[0][344:856, 464:976]
            write_pyramid(original, pixels if label == original.stem else 219 + pixels // 10, 0.5)
        name = "patient_{}_node_{}.tif".format(*divmod(number, NODES_OF_A_PATIENT))
        Path(folder, name).write_bytes(original.read_bytes() + name.encode())


def finish():
    """Run the project in this folder. Copies of a slide share the results of the first."""
    (plan, jobs), firsts = planned_jobs(), {}
    kinds = {slide: number_of(slide) % len(KINDS) for slide in plan.slides}

    def compute(order, inputs):
        task, outputs = order.task, outputs_of(order)
        first = firsts.setdefault(task._replace(slide=kinds.get(task.slide)), outputs)
        if first is outputs:
            function(order, inputs)
        else:
            link_outputs(outputs, first)

    for orders in jobs.values():
        function = StepFunction(Orders.load(orders).module)
        do_job(orders, compute)


def number_of(slide):
    _, patient, _, node = slide.split("_")
    return int(patient) * NODES_OF_A_PATIENT + int(node)


def lymphstage(*words):
    return measure("-m", "lymphstage", *words)


def stamps():
    return {path: path.stat().st_mtime_ns for path in Path("results").rglob("*") if path.is_file()}


def project(times, model):
    slides = SLIDES * times
    shutil.copytree(model, "model")
    experiments = {"routine": {"model": "model", "inference": {"orientations": 1}}}
    Path("config.yaml").write_text(json.dumps({"experiments": experiments}))
    write_slides("earlier", range(slides))
    write_slides("one", [slides])
    write_slides("week", range(slides + 1, slides + 1 + NEW_SLIDES * times))
    row("`add`, to an empty sheet", slides, lymphstage("add", "earlier", "--dataset", "breast").cpu_seconds, "")
    measure(__file__, "--part", "finish")
    row("`status`", slides, lymphstage("status").cpu_seconds, "")
    row("`audit`", slides, lymphstage("audit").cpu_seconds, "")

    before = stamps()
    row("`add`, one slide", slides, lymphstage("add", "one").cpu_seconds, "")
    row("`run`, for that slide", slides, lymphstage("run", "--cores", 2).cpu_seconds, "")
    written = [path for path, stamp in stamps().items() if before.get(path) != stamp]
    again = sorted(str(path) for path in written if path in before)
    row("`add`, a tenth more", slides, lymphstage("add", "week").cpu_seconds, "")
    print(f"\nFor one slide, {len(written) - len(again)} files were new, and {len(again)} of {len(before)} rewritten:")
    print(*again[:100], "", sep="\n", flush=True)


def timed(work):
    started = time.process_time()
    work()
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def quality(times, source):
    from full_size import PIECE_MM2, write_full_size
    from lymphstage.quality.appearance import Appearance
    from lymphstage.quality.measures import measure as measure_slide
    from lymphstage.slides.reader import Slide
    from lymphstage.slides.tissue import find_tissue
    from lymphstage.steps.check import check_map

    write_full_size(Path("slide.tif"), source, times)
    with Slide(Path("slide.tif")) as slide:
        mask = find_tissue(slide, TissueSettings())
        likelihood = mask.tissue * np.float32(0.01)
        heat = LikelihoodMap(likelihood, mask.grid, slide.mpp, int(mask.tissue.sum()), np.ones_like(mask.tissue))
        spent = timed(lambda: check_map(heat, measure_slide(slide, mask), Appearance({}), 0.5, QualitySettings()))
    row("The quality step", f"{PIECE_MM2 * times:.0f} mm²", *spent)


def speckled_map(regions):
    """Each region is a random walk of up to four steps, in a square of its own."""
    rng, across = np.random.default_rng(0), int(np.ceil(np.sqrt(regions)))
    likelihood = np.full((across * CELLS_FOR_A_REGION,) * 2, 0.01, np.float32)
    cells = np.stack(np.divmod(np.arange(regions), across)) * CELLS_FOR_A_REGION + 4
    for _ in range(5):
        likelihood[*cells] = rng.uniform(0.5, 1, regions)
        cells = cells + rng.integers(-1, 2, cells.shape)
    return LikelihoodMap(likelihood, Grid(8.0, likelihood.shape), 0.25, likelihood.size, likelihood > 0)


def viewers_files(times):
    from lymphstage.steps.detect import read_map, write_detections

    regions, settings = REGIONS * times // max(TIMES), DetectionSettings()
    heat = speckled_map(regions)

    def export():
        write_detections(Path("slide.csv"), exports(Path(), "slide"), heat, read_map(heat, settings)[0], settings)

    row("Detections and exports", f"{regions} regions", *timed(export))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=lambda text: Path(text).resolve(), help="any model folder")
    parser.add_argument("--slide", type=lambda text: Path(text).resolve(), help="a slide with tissue in its middle")
    parser.add_argument("--part", choices=("project", "quality", "exports", "finish"), help="only this, once")
    parser.add_argument("--times", type=int, default=1, help="the size of that part, as a multiple of the usual one")
    given = parser.parse_args()
    parts = {
        "project": lambda: project(given.times, given.model),
        "quality": lambda: quality(given.times, given.slide),
        "exports": lambda: viewers_files(given.times),
    }
    if given.part == "finish":
        finish()
    elif given.part:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            parts[given.part]()
    elif given.model and given.slide:
        header("Work", "Size", "Seconds", "GB")
        # Each in a process of its own, so that the peak of its memory is its own.
        for part in parts:
            for times in TIMES:
                print(measure(__file__, *sys.argv[1:], "--part", part, "--times", times).output, end="", flush=True)
    else:
        parser.error("give --model and --slide")


if __name__ == "__main__":
    main()
