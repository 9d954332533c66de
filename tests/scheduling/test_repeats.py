"""Seeds, folds and ensembles: what each run reads, and what a change reruns. No step does its real work."""

from collections import Counter
from pathlib import Path

import pytest

from in_process import pretend
from lymphstage.cli.audit_view import print_audit
from lymphstage.engine.wiring import load_pipeline
from lymphstage.errors import InputError
from lymphstage.pipeline.tasks import Task
from lymphstage.project.config import layered_config
from lymphstage.project.plan import Plan
from lymphstage.project.verdict_files import VerdictFolder
from lymphstage.scheduling.audit import audit
from lymphstage.scheduling.pending import Survey

BREAST = {"datasets": ["breast"]}
RIDGE = BREAST | {"network": {"architecture": "resnet18", "head": "ridge"}}
ATTENTION = BREAST | {"network": {"architecture": "resnet18", "head": "attention"}}
FAMILY = {
    "source": BREAST,
    "child": BREAST | {"init": "source", "ewc": ["source"], "hard_negatives": "source"},
    "grandchild": BREAST | {"init": "child", "retain": True},
}
PARTS = [("train", "micro"), ("train", "negative"), ("val", "micro"), ("stage_train", "micro")]
PARTS += [("stage_val", "negative"), ("test", "micro"), ("predict", "")]


def add_slide(slide, split, label, patient="", centre="", bag="", content=None):
    Path(f"{slide}.tif").write_text(content or slide)
    Path("outlines.xml").touch()
    with Path("slides.csv").open("a", encoding="utf-8") as sheet:
        outlines = "outlines.xml" * (label == "micro")
        sheet.write(f"{slide}.tif,{outlines},breast,{split},{label},{patient},{centre},{bag},{'micro' * bool(bag)}\n")


@pytest.fixture(autouse=True)
def sheet(tmp_path, monkeypatch):
    """Three centres, each with a patient of two slides in every part."""
    monkeypatch.chdir(tmp_path)
    Path("slides.csv").write_text("path,annotation,dataset,split,label,patient,Centre,bag,bag_label\n")
    for centre in "ABC":
        for number, (split, label) in enumerate(PARTS):
            for node in "xy":
                add_slide(f"{centre}{number}{node}", split, label, f"{centre}{number}", centre)


def plan_with(experiments, **values):
    return Plan.from_config(layered_config({"experiments": experiments} | values, local=False))


def pipeline_with(experiments, **values):
    pipeline = load_pipeline(plan_with(experiments, **values))
    return pipeline, pipeline.targets["all"]


def due(experiments, **values):
    pipeline, goals = pipeline_with(experiments, **values)
    return set(Survey(pipeline).add(goals))


def folds_in(plan):
    return {slide: each.fold for each in plan.experiments.values() for slide in each.run.held_out}


def test_children_follow_their_parents_seed_by_seed():
    pipeline, _ = pipeline_with(FAMILY | {"source": BREAST | {"seeds": [0, 4]}})
    experiments = pipeline.plan.experiments
    assert list(experiments) == [name + seed for name in FAMILY for seed in ("", ".seed4")]
    for seed, ending in ((0, ""), (4, ".seed4")):
        read = {task.experiment for task in pipeline.upstream([Task("stage", f"grandchild{ending}")])}
        assert read - {""} == {name + ending for name in FAMILY}
        assert {pipeline.recipe(Task("train", name + ending))["training"]["seed"] for name in FAMILY} == {seed}


def test_seeds_keep_a_finished_experiment_and_a_further_seed_runs_alone():
    pretend(*pipeline_with(FAMILY))
    shared = {"crops", "report/test", "identify"}
    for seeds in ([0, 1], [2, 0, 1]):
        tasks = [task for task in due(FAMILY, seeds=seeds) if task.step not in shared]
        assert {task.experiment for task in tasks} == {f"{name}.seed{max(seeds)}" for name in FAMILY}
        pretend(*pipeline_with(FAMILY, seeds=seeds))
    assert {task.step for task in due(FAMILY)} == {"crops", "report/test"}


def test_the_projects_seeds_are_for_those_that_have_chance_in_them():
    experiments = {"ridge": RIDGE, "attention": ATTENTION, "once": BREAST | {"seeds": None}}
    experiments["tuned"] = BREAST | {"init": "once", "training": {"seed": 1}}
    runs = plan_with(experiments, seeds=["0", "1"]).experiments
    assert list(runs) == ["ridge", "attention", "attention.seed1", "once", "tuned.seed0", "tuned"]
    assert runs["attention.seed1"].method.attention.seed == runs["attention.seed1"].method.stager.seed == 1
    assert runs["tuned.seed0"].init.name == runs["tuned"].init.name == "once"


@pytest.mark.parametrize(
    ("experiments", "message"),
    [
        ({"a": BREAST | {"seeds": 3}}, r"a.seeds: must list the seeds"),
        ({"a": BREAST | {"seeds": [1, 1]}}, "listed twice"),
        ({"a": BREAST | {"seeds": [True]}}, "whole number"),
        ({"a": BREAST | {"seeds": list(range(101))}}, "at most 100"),
        ({"a": RIDGE | {"seeds": [0, 1]}}, "ridge head is solved exactly"),
        ({"a": {"model": "folder", "seeds": [0], "folds": 2}}, "folds, seeds would have no effect"),
        ({"a": BREAST | {"seeds": [0]}, "b": BREAST | {"init": "a", "seeds": [0, 7]}}, "follows a .* lacks 7"),
        (
            FAMILY
            | {"a": BREAST | {"seeds": [1]}, "b": BREAST | {"seeds": [2]}, "c": BREAST | {"init": "a", "ewc": "b"}},
            "seeds differ",
        ),
        ({"a": BREAST | {"seeds": [1]}, "a.seed1": BREAST}, "has the name of another experiment"),
        ({"a": BREAST | {"folds": 1}}, "from 2 to 100 folds"),
        ({"a": BREAST | {"folds": True}}, "a number of folds, or the name of a column"),
        ({"a": BREAST | {"folds": 50}}, r"fill only \d+ of 50 folds"),
        ({"a": BREAST | {"folds": "center"}}, "no filled column 'center'. Its own are centre"),
        ({"a": BREAST | {"folds": "dataset"}}, "dataset has 1 value"),
        ({"a": BREAST | {"folds": "slide"}}, "patient A0 .* more than one slide"),
        ({"a": BREAST | {"folds": "label"}}, r"no train slide with tumour outlines \(with label micro held out\)"),
        ({"a": BREAST | {"folds": "centre"}, "b": BREAST | {"init": "a", "folds": 2}}, "which has `folds: centre`"),
        (FAMILY | {"grandchild": FAMILY["grandchild"] | {"folds": "centre"}}, "builds on source, .* leaks"),
        ({"a": BREAST, "b": BREAST | {"hard_negatives": "a", "folds": "centre"}}, "builds on a, .* leaks"),
        (
            {"a": BREAST, "b": BREAST | {"folds": "centre"}, "e": {"ensemble": ["a", "b"]}},
            "e: it builds on a, .* leaks",
        ),
        ({"a": BREAST, "e": {"ensemble": ["a", "a"]}}, "needs several experiments"),
        ({"a": BREAST, "e": {"ensemble": ["a", "b"]}}, "there is no experiment 'b'"),
        ({"a": BREAST, "e": {"ensemble": ["a", "e"]}}, "in a circle"),
        ({"a": BREAST, "e": {"ensemble": "a", "seeds": [1], "inference": {}}}, "inference, seeds would have no effect"),
        ({"a": BREAST, "b": BREAST | {"tissue": {"closing_um": 0}}, "e": {"ensemble": ["a", "b"]}}, "same tissue"),
        (
            {"a": BREAST, "b": RIDGE, "e": {"ensemble": ["a", "b"]}, "c": BREAST | {"init": "e"}},
            "no weights of its own",
        ),
        ({"a": BREAST | {"network": {"architecture": "ensemble"}}}, "an ensemble is made with"),
    ],
)
def test_refusals(experiments, message):
    with pytest.raises(InputError, match=message):
        plan_with(experiments)


@pytest.mark.parametrize("folds", ["centre", 2])
def test_nothing_that_is_fitted_reads_a_held_out_patient_and_each_slide_is_judged_once(folds):
    others = {"ridge": RIDGE, "attention": ATTENTION, "ensemble": {"ensemble": ["ridge", "grandchild"]}}
    pipeline, _ = pipeline_with(FAMILY | others, folds=folds, seeds=[0, 1])
    plan = pipeline.plan
    judged = Counter()
    for name, each in plan.experiments.items():
        staged = {task.slide for task in pipeline.inputs(Task("stage", name)) if task.slide}
        fitted_on = {task.slide for task in pipeline.upstream([Task("calibrate", name)]) if task.slide}
        assert fitted_on
        assert {slide[:2] for slide in staged}.isdisjoint(slide[:2] for slide in fitted_on)
        assert {plan.slides[slide].split for slide in fitted_on} <= {"train", "val", "stage_train"}
        assert folds == 2 or {slide[0].lower() for slide in staged} == {each.fold}
        judged.update((each.run.replicate, slide) for slide in staged)
    assert set(judged.values()) == {1}
    assert len(judged) == 10 * len(plan.slides)


def test_validation_scores_each_val_slide_once_and_maps_no_test_slide():
    pipeline, _ = pipeline_with({"a": BREAST | {"folds": "centre"}})
    maps = [task for task in pipeline.upstream(pipeline.targets["validate"]) if task.step == "map"]
    assert sorted(maps) == [Task("map", f"a.centre-{c.lower()}", slide=f"{c}2{node}") for c in "ABC" for node in "xy"]


def test_a_weeks_slides_move_no_patient_and_retrain_nothing():
    experiments = {"a": BREAST | {"folds": 2}, "b": BREAST | {"folds": "centre"}}
    before = [folds_in(plan_with({name: entry})) for name, entry in experiments.items()]
    pretend(*pipeline_with(experiments))
    for number in range(8):
        add_slide(f"0new{number}", "predict", "", f"0new{number}", "AD"[number % 2])
    add_slide("A5z", "test", "micro", "A5")
    for earlier, (name, entry) in zip(before, experiments.items(), strict=True):
        now = folds_in(plan_with({name: entry}))
        assert earlier.items() < now.items()
        assert now["A5z"] == now["A5x"]
    assert not {task.step for task in due(experiments)} & {"train", "stager", "calibrate"}


def test_a_bag_or_a_file_is_never_divided():
    for number in range(6):
        add_slide(f"bagged{number}", "train", "", f"p{number}", bag="one")
        add_slide(f"copy{number}", "predict", "", f"q{number}", content="A0x")
    folds = folds_in(plan_with({"a": BREAST | {"folds": 2}}))
    assert len({folds[f"bagged{number}"] for number in range(6)}) == 1
    assert {folds[f"copy{number}"] for number in range(6)} == {folds["A0x"]}


def test_what_a_held_out_slide_teaches_is_held_out():
    lesson = VerdictFolder(Path("verdicts")).confirmed(plan_with({"a": BREAST}).slides["A6x"].file.fingerprint)
    lesson.parent.mkdir(parents=True)
    lesson.touch()
    plan = plan_with({"a": BREAST | {"folds": "centre"}})
    taught = [name for name, rows in plan.sheets.items() if "A6x.taught" in {row.slide for row in rows}]
    assert taught == ["a.centre-b", "a.centre-c"]


def test_values_are_read_as_people_write_them():
    for number, centre in enumerate([" a", "Zürich", "ZÜRICH", "St. Mary's", "10.0", "10", "9", "NA"]):
        add_slide(f"s{number}", "test", "negative", centre=centre)
    runs = plan_with({"a": BREAST | {"folds": "Centre"}}).experiments
    sizes = {each.fold: len(each.run.held_out) for each in runs.values()}
    assert sizes == {"a": 15, "b": 14, "c": 14, "st. mary's": 1, "zürich": 2, "9": 1, "10": 2}
    assert "a.centre-10" in runs
    add_slide("again", "test", "negative", centre="Zurich")
    with pytest.raises(InputError, match="one centre seems to be written as 'zurich' and 'zürich'"):
        plan_with({"a": BREAST | {"folds": "centre"}})


def test_the_audit_shows_seeds_and_folds_and_the_slides_outside_them(capsys):
    add_slide("everywhere", "train", "negative")
    add_slide("nowhere", "test", "negative")
    pipeline, _ = pipeline_with({"a": BREAST | {"folds": "centre", "seeds": [0, 1]}, "b": BREAST | {"init": "a"}})
    found = audit(pipeline)
    assert found.experiments["b"].lineage == ["a"]
    counts = {count.split: count.slides for count in found.experiments["b"].each_fold[0].splits}
    assert counts == {"train": 9, "val": 4, "stage_train": 4, "test": 12, "predict": 2}
    assert [warning.split(": ")[-1] for warning in found.warnings] == ["everywhere", "nowhere"]
    print_audit(found)
    printed = capsys.readouterr().out
    assert "6 runs (seeds 0, 1; 3 folds by centre): a.centre-a, a.centre-b, a.centre-c, a.centre-a.seed1" in printed
    assert printed.count("centre c held out") == 2
    assert [line for line in printed.splitlines() if line.startswith("  train ") and "new" in line] == [
        "  train a, 6 runs: new",
        "  train b, 6 runs: new",
    ]


def test_an_ensemble_reads_whole_maps_of_each_seed_and_changes_nothing_of_its_members():
    members = {"skips": BREAST | {"seeds": [0, 1]}, "once": BREAST | {"inference": {"orientations": 1}}, "head": RIDGE}
    pretend(*pipeline_with(members))
    experiments = {"outer": {"ensemble": ["inner", "head", "once"]}, "inner": {"ensemble": ["skips", "once"]}} | members
    pipeline, _ = pipeline_with(experiments)
    read = [task[:2] for task in pipeline.inputs(Task("average", "outer", slide="A5x")) if task.experiment]
    assert read == [("map", "once"), ("full_map", "skips"), ("full_map", "skips.seed1"), ("apply_head", "head")]
    of_members = {task.step for task in due(experiments) if task.experiment not in ("", "inner", "outer")}
    assert of_members == {"full_map"}
    assert audit(pipeline).experiments["outer"].members == ["once", "skips", "skips.seed1", "head"]
