"""The comparison across centres, with the config and the notebook code that its page has."""

import re
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from matplotlib import pyplot
from sklearn.metrics import roc_auc_score

from in_process import run_jobs
from lymphstage.demo.slides import draw_node, write_pyramid
from lymphstage.engine.wiring import load_pipeline
from lymphstage.project.config import config_from
from lymphstage.project.plan import Plan
from lymphstage.report.exports import write_asap
from lymphstage.storage import read_own_table, write_table

PAGE = Path(__file__).parents[2] / "docs/walkthroughs.md"
# Only the tables matter, so one step of training will do.
QUICK = {
    "network": {"stem_filters": 2, "bottleneck_filters": 2, "growth_filters": 2},
    "training": {"batch_size": 2, "epoch_patches": 2, "validation_patches": 2, "max_epochs": 1},
    "fisher": {"patches": 1},
    "inference": {"orientations": 1},
    "metrics": {"bootstrap_samples": 50},
    "resources": {"training_threads": 1, "map_threads": 1},
}
SLIDES = {"train": "micro", "val": "micro", "test": "negative"}


def blocks_of(language):
    section = PAGE.read_text().partition("## Compare two methods across centres")[2].partition("\n## ")[0]
    return [textwrap.dedent(block) for block in re.findall(rf"```{language}\n(.*?) *```", section, re.DOTALL)]


def write_study():
    rows, drawn = [], {label: draw_node("breast", label, np.random.default_rng(0)) for label in {*SLIDES.values()}}
    for centre in ("01", "02"):
        for split, label in SLIDES.items():
            slide, (pixels, lesions), left = f"{centre}{len(rows)}", drawn[label], 320 + 8 * len(rows)
            write_pyramid(Path(f"{slide}.tif"), pixels[216:984, left : left + 768], 0.5)
            write_asap(Path(f"{slide}.xml"), [("tumour", outline - (left, 216)) for outline in lesions[:1]])
            truth = {"label": label, "annotation": f"{slide}.xml" if lesions else "", "patient": slide}
            rows.append({"path": f"{slide}.tif", "dataset": "breast", "split": split, "centre": centre} | truth)
    write_table(Path("slides.csv"), list(rows[0]), rows)
    (config,) = blocks_of("yaml")
    Path("config.yaml").write_text(config + yaml.safe_dump(QUICK))


def test_the_pages_config_and_code_give_the_tables_of_three_seeds_and_two_centres(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_study()
    pipeline = load_pipeline(Plan.from_config(config_from(None)))
    assert run_jobs(pipeline, pipeline.targets["all"])[1]
    notebook = {}
    for block in blocks_of("python"):
        exec(block, notebook)
    assert [line.get_label() for line in notebook["axes"].lines] == ["normalised", "plain"]
    assert pyplot.gcf().axes[0].get_title().startswith(notebook["hardest"]["slide"])
    pyplot.close("all")

    slides = notebook["results"].slides
    assert len(slides) == len(slides.drop_duplicates(["experiment", "seed", "slide"])) == 2 * 3 * 6
    assert (slides["fold"] == slides["slide"].str[:2]).all()
    for run, own in slides.groupby("run"):
        stored = read_own_table(Path(f"results/experiments/{run}/slides.csv"))
        assert own["score"].tolist() == [float(row["score"]) for row in stored]

    def aucs(*by):
        return slides.groupby([*by, "seed"]).apply(lambda own: roc_auc_score(own["label"] != "negative", own["score"]))

    pooled, table = aucs("experiment").groupby("experiment").agg(["mean", "std"]), pd.read_csv("table.csv")
    np.testing.assert_allclose(table.query("metric == 'auc'")[["value", "sd"]], pooled, atol=1e-3)
    by_centre = aucs("fold", "experiment").groupby(["fold", "experiment"]).mean().unstack()
    np.testing.assert_allclose(notebook["by_centre"].loc["auc"], by_centre)
    gain = notebook["gain"].query("metric == 'auc'")["difference"].item()
    assert gain == pytest.approx(pooled.loc["normalised", "mean"] - pooled.loc["plain", "mean"])
