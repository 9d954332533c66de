"""Time the report of 1,667 test slides and ten experiments, and its use in Chromium: `python benchmarks/report.py`."""

import importlib
import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from lymphstage.demo.project import Case, write_cohort
from lymphstage.inference.maps import LikelihoodMap
from lymphstage.project.config import bandi_experiments, config_from
from lymphstage.project.paths import TEST
from lymphstage.project.plan import Plan
from lymphstage.scheduling.needs import Needs
from lymphstage.scheduling.pending import find_pending
from lymphstage.scheduling.tasks import Task
from lymphstage.scheduling.worker import Worker
from lymphstage.slides.geometry import Grid
from measuring import header, measure, row

SLIDES = 1667
DATASETS, LABELS = ("breast", "colon", "head_neck"), ("negative", "itc", "micro", "macro")
PRETENDED = {"cache", "train", "fisher"}
# A node of 10 mm, with a few hundred detections.
MAP_GRID = Grid(8.0, (1250, 1250))


def write_study():
    """Write copies of four generated slides. The last bytes of each are its own, so that none counts as a leak."""
    write_cohort(Path(), [Case(label, "breast", "test", label) for label in LABELS], seed=0)
    cases = [(f"{dataset}_{split}", dataset, split, "micro", "") for dataset in DATASETS for split in ("train", "val")]
    for index in range(SLIDES):
        patient, label = index // 5, LABELS[max(index % 7 - 3, 0)]
        cases.append((f"patient_{patient}_node_{index % 5}", DATASETS[patient % 3], "test", label, patient))
    lines = ["path,dataset,split,label,patient,annotation"]
    for name, dataset, split, label, patient in cases:
        Path(f"{name}.tif").write_bytes(Path(f"slides/{label}.tif").read_bytes() + name.encode())
        annotation = "" if label == "negative" else f"slides/{label}.xml"
        lines.append(f"{name}.tif,{dataset},{split},{label},{patient},{annotation}")
    Path("config.yaml").write_text(json.dumps({"experiments": bandi_experiments()}))
    Path("slides.csv").write_text("\n".join(lines))


def run_job(plan, task):
    importlib.import_module(f"lymphstage.cli.jobs.{task.job}").run(plan, **plan.look_up(task.wildcards))


def prepare():
    """Run all that the report reads, on random maps. Slides of one label share their results."""
    plan, rng, firsts = Plan.from_config(config_from(None)), np.random.default_rng(0), {}
    needs = Needs(plan)

    def compute(task):
        outputs = needs.of(task).outputs
        first = firsts.setdefault(task._replace(slide=task.slide and plan.slides[task.slide].label), outputs)
        for path, original in zip(outputs, first, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            if task.job in PRETENDED:
                path.touch()
            elif first is not outputs:
                path.hardlink_to(original)
        if first is outputs and task.job == "map":
            field = gaussian_filter(rng.standard_normal(MAP_GRID.shape, np.float32), 6)
            likelihood = 1 / (1 + np.exp(6 - 2.5 * field / field.std()))
            heat = LikelihoodMap(likelihood, MAP_GRID, 0.5, likelihood.size, likelihood > 0)
            heat.save(plan.results.map(task.experiment, task.slide))
        elif first is outputs and task.job not in PRETENDED:
            run_job(plan, task)

    pending = find_pending(plan, [Task("report", scope=TEST)])
    assert Worker(plan, "prepared", compute).do_all(list(pending)[:-1])


def report():
    run_job(Plan.from_config(config_from(None)), Task("report", scope=TEST))


def browse():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        actions = {
            "Open the report": lambda: page.goto(Path("results/report.html").absolute().as_uri()),
            "Sort the slides": lambda: page.get_by_role("button", name="Score").dispatch_event("click"),
            "Choose another experiment": lambda: page.select_option("#experiment", "adapted_2"),
            "Filter the slides": lambda: page.fill("#slide-list-filter", "macro"),
            "Open a slide": lambda: page.goto(page.locator("#slide-list a").first.evaluate("link => link.href")),
        }
        for name, action in actions.items():
            started = time.perf_counter()
            action()
            page.evaluate("new Promise(painted => requestAnimationFrame(() => setTimeout(painted)))")
            row(name, time.perf_counter() - started, "")


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_study()
        measure(__file__, "prepare")
        header("Step", "Seconds", "GB")
        row("Write the report", *measure(__file__, "report")[:2])
        browse()
        print(f"\nThe first page has {Path('results/report.html').stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    globals()[sys.argv[1] if sys.argv[1:] else "main"]()
