"""Leaving each centre out, from the config to the tables and pages."""

import csv
import shutil
from pathlib import Path

from lymphstage.project.paths import Results
from lymphstage.project.runs import ExperimentRun
from lymphstage.staging.stored_calls import StoredCalls

RUNS = {f"left_out.centre-{centre}.seed1": centre for centre in ("north", "south", "west")}


def test_each_slide_gets_one_result_from_a_model_that_never_saw_its_centre(here):
    with Path("slides.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        row |= {"dataset": "breast", "centre": "south" if row["slide"].startswith(("colon", "ill")) else "north"}
    # A centre without a val slide.
    next(row for row in rows if row["slide"] == "healthy")["centre"] = "west"
    with Path("slides.csv").open("w") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    shutil.rmtree(here.results / "experiments")
    here.configure(experiments={"left_out": {"datasets": ["breast"], "folds": "centre", "seeds": [1]}})
    here.finish("all", "validate")

    results, slides = Results(here.results), here.pipeline().plan.slides
    for name, centre in RUNS.items():
        held_out = sorted(row["slide"] for row in rows if row["centre"] == centre)
        assert [row["slide"] for row in here.table(results.slides(name))] == held_out
        assert sorted(StoredCalls.load(here.results / f"calls/{name}.json").calls) == held_out
        card = results.model(name).read_card()
        assert card.training.seed == 1
        assert len(card.slide_fingerprints) == (4 if centre == "west" else 2)
        assert {slides[slide].file.fingerprint for slide in held_out}.isdisjoint(card.slide_fingerprints)
        run = ExperimentRun.stored(results, name)
        assert (run.experiment, run.seed, run.fold, run.replicate) == ("left_out", 1, centre, "left_out.seed1")
    page = (results.report_parts("test") / "slides/colon_train.html").read_text()
    assert "does not judge this slide. Choose left_out.centre-south.seed1" in page
