"""Today's code on what each release stored. Nothing is retrained or mapped again, and all of it still works."""

import re
import shutil

import yaml

from lymphstage.inference.maps import LikelihoodMap
from lymphstage.metrics.evaluation import Evaluation
from lymphstage.networks.files import load_moments, load_network, load_tasks
from lymphstage.project.config import workflow_folder
from lymphstage.project.model_folder import ModelFolder
from lymphstage.report.pictures import Box
from lymphstage.scheduling.records import Record
from lymphstage.slides.tissue import TissueMask
from lymphstage.staging.findings import Finding
from lymphstage.staging.stager import Stager
from lymphstage.storage import read_json

COSTLY = ("**/*.safetensors", "**/model.json", "**/settings.json", "**/*.h5")
RECORDS = "records/[!cr]*/**/*.json"
READERS = {
    "**/maps/*.h5": LikelihoodMap.load,
    "results/masks/*/*.h5": TissueMask.load,
    "results/outlines/*.json": lambda path: read_json(path, "outlines"),
    "results/experiments/*/findings/*.json": Finding.load,
    "results/experiments/*/test.json": Evaluation.load,
    "results/report/**/*.json": Box.load,
    "results/records/checksums/*.json": lambda path: read_json(path, "checksum"),
    f"results/{RECORDS}": Record.load,
    "**/weights.safetensors": lambda path: load_network(ModelFolder(path.parent)),
    "**/fisher.safetensors": load_tasks,
    "**/moments.safetensors": load_moments,
    "**/settings.json": lambda path: ModelFolder(path.parent).read_settings(),
    "**/stager.safetensors": Stager.load,
}


def test_every_stored_file_opens(released):
    for pattern, read in READERS.items():
        assert [read(path) for path in released.folder.glob(pattern)], pattern


def test_a_run_rewrites_no_model_map_mask_or_cache_and_keeps_the_metrics(released):
    written = {path: path.stat().st_mtime_ns for pattern in COSTLY for path in released.folder.glob(pattern)}
    before = released.table("metrics.csv")
    released.run()
    assert {path: path.stat().st_mtime_ns for path in written} == written
    after = [row for row in released.table("metrics.csv") if row["metric"] in {old["metric"] for old in before}]
    for old, new in zip(before, after, strict=True):
        assert list(new)[: len(old)] == list(old)
        # Two patients get no bootstrap interval any more.
        assert old["metric"] not in ("froc", "auc") or (old | {"ci_low": "", "ci_high": ""}).items() <= new.items()
    assert released.table("experiments/routine/patients.csv")[1]["stage"] == "pN1mi"
    assert released.pending() == {}


def test_a_new_setting_in_every_section_reruns_nothing(released, tmp_path, monkeypatch):
    before = released.call("lymphstage", "audit").stdout
    package = shutil.copytree(workflow_folder() / "workflow_scripts", tmp_path / "next/workflow_scripts")
    shutil.copytree(workflow_folder() / "rules", package.parent / "rules")
    for name in ("config.yaml", "Snakefile"):
        shutil.copy(workflow_folder() / name, package.parent)
    for module in package.glob("lymphstage/project/*settings.py"):
        module.write_text(re.sub(r"Settings\(Section\):\n", r"\g<0>    novel: tuple = ()\n", module.read_text()))
    monkeypatch.setenv("PYTHONPATH", str(package))
    assert released.call("lymphstage", "audit").stdout == before != ""
    changed = released.call("lymphstage", "audit", "--config", "training={novel: [1]}").stdout
    assert "source will be retrained: training.novel changed from its default to [1]" in changed


def test_model_folders_can_be_adapted(released):
    shutil.copytree(released.results / "experiments/retained/model", released.folder / "models/retained")
    experiments = {
        "protected": {"datasets": ["colon"], "init": "models/published", "ewc": ["models/published"]},
        "further": {"datasets": ["colon"], "init": "models/retained", "retain": True},
    }
    (released.folder / "config.yaml").write_text(yaml.safe_dump(released.config | {"experiments": experiments}))
    released.run(*(f"results/experiments/{name}/model/fisher.safetensors" for name in experiments))
    for name, entry in experiments.items():
        inherited = load_tasks(ModelFolder(released.folder / entry["init"]).fisher)
        tasks = load_tasks(ModelFolder(released.results / f"experiments/{name}/model").fisher)
        assert [task.key for task in tasks[:-1]] == [task.key for task in inherited]


def test_a_predict_folder_takes_more_slides_and_loses_no_result(released):
    def predict(*slides):
        done = released.call("lymphstage", "predict", *slides, "--model", "models/published", "--out", "predicted")
        return done.returncode, {row["slide"]: row for row in released.table("../predicted/slides.csv")}

    (before,) = released.table("../predicted/slides.csv")
    with (released.folder / "predicted/slides.csv").open("a") as file:
        file.write("unchecked,ok,0.1,negative,0,predict,size rules\n")
    shutil.copy(released.folder / "slides/healthy.tif", released.folder / "ill.tif")
    status, rows = predict("slides/breast_val.tif", "ill.tif")
    assert (status, rows["breast_val"]["category"]) == (1, "micro")
    assert before.items() <= rows["ill"].items()
    assert (rows["unchecked"]["status"][:23], rows["unchecked"]["category"]) == ("needs review: unchecked", "")
    status, rows = predict("slides/ill.tif")
    assert (status, rows["ill"]["category"], float(rows["ill"]["examined_mm2"]) > 0) == (0, "micro", True)


def test_a_name_with_loose_accents_is_no_change(released):
    before = released.pending()
    for path in (released.folder / "slides.csv", released.folder / "config.yaml", *released.results.glob(RECORDS)):
        path.write_text(re.sub(r"\bcolon\b", "co\u0302lon", path.read_text()))
    assert released.pending() == before


def test_masks_and_outlines_are_redone_as_the_changelog_says(released):
    (mask,) = released.results.glob("masks/*/ill.h5")
    one = released.pending("--forcerun", str(mask.relative_to(released.folder)))
    assert (one["mask"], one["train"]) == (1, 0)
    assert released.pending("--forcerun", "mask", "outlines")["train"] == 3
