"""The report's tables of experiments with seeds and folds, made from drawn scores."""

import shutil
import subprocess

import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score

from factories import row_of
from lymphstage.metrics.evaluation import Evaluation
from lymphstage.project.run_settings import MetricSettings
from lymphstage.project.runs import ExperimentRun
from lymphstage.report.arrivals import News
from lymphstage.report.contents import Contents, Outcome
from lymphstage.report.methods import About
from lymphstage.report.page import write_overview
from lymphstage.scheduling.outdated import mark_current, mark_outdated
from lymphstage.staging.calls import Call
from lymphstage.staging.findings import OK, Finding, Region
from studies import drawn_cases, metrics_of

SLIDES, SEEDS = 90, (0, 1, 2)
CENTRES = ("=cmd|' /c'!a0", r"[1] r&d_50% \input{x} #$^~", "<b>münchen</b> -- `1")
GAPS = {"parent": 2.0, "child": 0.5}


def cases_of(experiment, seed):
    return drawn_cases(SLIDES, GAPS[experiment] + seed / 10, seed=7)


def run_of(experiment, seed, centre, rows):
    def named(name):
        return ExperimentRun.of(name, seed, 0, "centre", centre)

    cases = [case for case in cases_of(experiment, seed) if rows[case.slide].extra["centre"] == centre]
    run, parent = named(experiment), None if experiment == "parent" else named("parent").name
    about = About(name=run.name, repeat=run, methods="", spacing_um=0.5, parent=parent)
    evaluation = Evaluation(metrics=list(metrics_of(cases).values()), categories_from=None, cases=cases)
    calls = {case.slide: Call(Finding(OK, case.score, Region(), 0.5)) for case in cases}
    return Outcome(about, evaluation, calls, {}, [{"loss": "0.5", "validation_accuracy": "0.9"}], "0123456789ab")


def write_report(folder):
    rows = {
        case.slide: row_of(case.slide, label=case.label, extra={"centre": CENTRES[number * len(CENTRES) // SLIDES]})
        for number, case in enumerate(drawn_cases(SLIDES))
    }
    runs = [run_of(name, seed, centre, rows) for name in GAPS for seed in SEEDS for centre in CENTRES]
    settings, news = MetricSettings(by="centre"), News("2026-03-01", frozenset())
    contents = Contents("test", rows, {run.about.name: run for run in runs}, {}, settings, "2026-03-02T08:00", "", news)
    write_overview(contents, folder / "report.html", folder / "report/index.html", folder / "report/test")
    return folder / "report/test"


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return write_report(tmp_path_factory.mktemp("study"))


def auc_of(cases):
    return roc_auc_score([case.positive for case in cases], [case.score for case in cases])


def test_folds_are_pooled_and_shown_each_and_seeds_are_averaged(tables):
    def aucs(name):
        return pd.read_csv(tables / name).query("metric == 'auc' and experiment == 'child'")

    by_seed = pd.Series([auc_of(cases_of("child", seed)) for seed in SEEDS])
    (pooled,) = aucs("metrics.csv").itertuples()
    assert (pooled.value, pooled.sd, pooled.seeds, pooled.n) == pytest.approx(
        (by_seed.mean(), by_seed.std(), 3, SLIDES)
    )
    assert aucs("replicates.csv").query("by.isna()")["value"].tolist() == pytest.approx(by_seed.tolist())
    folds = aucs("groups.csv").query("by == 'fold'").set_index("group")["value"]
    assert folds[CENTRES[1]] == pytest.approx(sum(auc_of(cases_of("child", seed)[30:60]) for seed in SEEDS) / 3)
    assert list(folds.index) == [f"'{CENTRES[0]}", *CENTRES[1:]]
    (found,) = aucs("differences.csv").itertuples()
    parent = sum(auc_of(cases_of("parent", seed)) for seed in SEEDS) / 3
    assert (found.parent, found.difference, found.verdict) == ("parent", pytest.approx(pooled.value - parent), "worse")
    pairs = pd.read_csv(tables / "comparisons.csv").query("metric == 'auc'")
    assert pairs[["experiment", "verdict"]].to_numpy().tolist() == [["parent", "better"], ["child", "worse"]]


def test_the_page_has_a_row_for_each_experiment_and_details_of_the_chosen_one(tables, blank_page):
    page = blank_page
    page.goto((tables.parent / "index.html").as_uri())
    expect(page.locator(".grid").first.locator("td:first-child")).to_have_text(list(GAPS))
    page.select_option("#experiment", index=13)
    expect(page.locator("h3:visible", has_text="by group")).to_have_text("child by group")
    expect(page.locator("td:visible", has_text=CENTRES[2])).to_have_count(1)
    expect(page.locator("td.worse:visible").first).to_contain_text("-0.")
    missed = {case.slide for seed in SEEDS for case in cases_of("child", seed) if case.missed}
    expect(page.locator(".missed:visible a")).to_have_count(len(missed))
    expect(page.locator(".missed:visible tr").nth(1)).to_contain_text("macro")
    assert "experiment=child.centre-" in page.locator(".missed:visible a").first.get_attribute("href")


def test_users_words_stay_text_in_a_manuscripts_spreadsheet(tables):
    table = pd.read_csv(tables / "manuscript_groups.csv")
    assert table["Group"].tolist() == [CENTRES[2], f"'{CENTRES[0]}", CENTRES[1]] * len(GAPS)
    auc = pd.read_csv(tables / "differences.csv").query("metric == 'auc'").iloc[0]
    expected = f"{auc.difference:.3f} ({auc.ci_low:.2f} to {auc.ci_high:.2f})".replace("-", "−")
    assert pd.read_csv(tables / "manuscript_comparisons.csv")["AUC"].tolist() == [expected]


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_the_latex_tables_compile_and_users_words_stay_text(tables, tmp_path):
    parts = "".join(path.read_text() for path in sorted(tables.glob("*.tex")))
    preamble = r"\documentclass{article}\usepackage[a3paper,landscape]{geometry}\usepackage{booktabs,longtable}"
    (tmp_path / "paper.tex").write_text(rf"{preamble}\begin{{document}}{parts}\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"], cwd=tmp_path, check=True)
    text = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=tmp_path, text=True)
    assert all(words in text for words in ("[1] r&d", r"50% \input{x} #$", "</b> --", "=cmd|", "Table 6"))


def test_latex_tables_that_are_out_of_date_are_put_aside(tables, tmp_path):
    folder = shutil.copytree(tables, tmp_path / "test")
    names = sorted(path.name for path in folder.iterdir())
    mark_outdated([folder])
    assert all(path.name.endswith(".outdated.tex") for path in folder.glob("*.tex"))
    mark_current([folder])
    assert sorted(path.name for path in folder.iterdir()) == names
