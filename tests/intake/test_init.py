import csv
import shutil
from collections import Counter, defaultdict
from zipfile import ZipFile

import pytest
import yaml
from typer.testing import CliRunner

from lymphstage.cli.main import app
from lymphstage.errors import InputError
from lymphstage.project.config import config_from
from lymphstage.project.plan import Plan
from lymphstage.storage import read_own_table


def init(*arguments):
    return CliRunner().invoke(app, ["init", *map(str, arguments)], catch_exceptions=False).output


def stand_in(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(path.name)


def zipped(path, names):
    path.parent.mkdir(parents=True, exist_ok=True)
    with ZipFile(path, "w") as file:
        for name in names:
            file.writestr(name, name)


def plan_in(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return Plan.from_config(config_from(None))


def download(data, c16, c17, aws):
    with (data / "labels/camelyon16_reference_399.csv").open() as file:
        kinds = {row["image"][:-4]: row["type"] for row in csv.DictReader(file)}
    outlined = [f"{name}.xml" for name, kind in kinds.items() if kind == "tumor"]
    outlined_nodes = [path.name for path in (data / "annotations/camelyon17").iterdir()]
    nodes = {number: [f"patient_{number:03}_node_{node}.tif" for node in range(5)] for number in range(102)}
    if aws:
        patterns = ("images/{}.tif", "masks/{}_mask.tif", "background_tissue/{}_tissue.tif")
        paths = [c16 / pattern.format(name) for name in kinds for pattern in patterns]
        paths += [c16 / "annotations" / name for name in outlined] + [c16 / "evaluation/reference.csv"]
        paths += [c17 / "images" / name for names in nodes.values() for name in names]
        for path in paths + [c17 / "annotations" / name for name in outlined_nodes]:
            stand_in(path)
        shutil.copy(data / "labels/camelyon16_reference_399.csv", c16 / "evaluation/reference.csv")
        shutil.copy(data / "labels/camelyon17_stage_labels.csv", c17 / "stages.csv")
        return
    for name in [*kinds, "test_049", "normal_086"]:
        folder = "testing/images" if name.startswith("test") else f"training/{name[:-4]}"
        stand_in(c16 / folder / f"{name.capitalize()}.tif")
    for folder, is_test in (("training", False), ("testing", True)):
        zipped(c16 / folder / "lesion_annotations.zip", [n for n in outlined if n.startswith("test") == is_test])
    shutil.copy(data / "labels/camelyon16_test_GT_2016.csv", c16 / "testing/reference.csv")
    for number, names in nodes.items():
        zipped(c17 / f"training/center_{number // 20}/patient_{number:03}.zip", names)
    zipped(c17 / "training/lesion_annotations.zip", outlined_nodes)
    shutil.copy(data / "labels/camelyon17_stage_labels.csv", c17 / "training/stage_labels.csv")


@pytest.mark.parametrize("aws", [False, True])
def test_a_camelyon_download_becomes_the_papers_breast_experiment(data, tmp_path, monkeypatch, aws):
    download(data, tmp_path / "16", tmp_path / "17", aws)
    output = init(tmp_path / "p", "--camelyon16", tmp_path / "16", "--camelyon17", tmp_path / "17")
    plan = plan_in(tmp_path / "p", monkeypatch)
    c16, c17 = ([row for row in plan.slides.values() if row.cohort == f"camelyon{n}"] for n in (16, 17))
    test = [row for row in c16 if row.split == "test"]
    assert (len(c16), len(test), sum(row.exhaustive for row in test), sum(row.positive for row in test)) == (
        399,
        129,
        128,
        49,
    )
    assert sum(not row.exhaustive for row in c16) == 21
    splits = defaultdict(set)
    for row in c17:
        splits[row.patient].add(row.split.value)
    patients = Counter(split for (split,) in splits.values())
    assert (
        patients["train"] + patients["val"],
        patients["stage_train"] + patients["stage_val"],
        patients["predict"],
    ) == (43, 57, 2)
    assert all(row.split in ("train", "val") for row in c17 if row.annotation)
    assert f"{5 * patients['stage_train']} stage_train and {5 * patients['stage_val']} stage_val slides" in output
    assert "280 and 120" in output
    written = {(cells["cohort"], cells["nodes_on_slide"]) for cells in read_own_table(tmp_path / "p/slides.csv")}
    assert written == {("camelyon16", ""), ("camelyon17", "1")}
    assert list(plan.experiments) == ["specialized_1"]
    centres = {row.patient: row.cell("centre") for row in c17}
    assert Counter(centres.values()) == dict.fromkeys("01234", 20) | {None: 2}
    assert [centres[f"patient_0{number}"] for number in (19, 20, 75, 80)] == ["0", "1", "3", "4"]
    assert len(Plan.from_config(config_from(None, ["folds=centre"])).experiments) == 5


def test_a_folder_is_split_by_patient_and_seed_and_nothing_is_taken_for_negative(tmp_path, monkeypatch):
    for dataset in ("breast", "colon"):
        for patient in range(7):
            for name in ("{}-a.svs", "{}-a.geojson", "normal/{}-b.tif"):
                stand_in(tmp_path / "slides" / dataset / name.format(f"{dataset}{patient}"))
    for name in ("né, $1.ndpi", "._hidden.svs", "x_mask.tif"):
        stand_in(tmp_path / "slides" / name)
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        init(tmp_path / name, "--slides", tmp_path / "slides", "--pattern", r"(?P<patient>\w+)-", "--seed", seed)
    a, b, c = ((tmp_path / name / "slides.csv").read_text() for name in "abc")
    assert a == b != c
    plan = plan_in(tmp_path / "a", monkeypatch)
    assert Counter(row.split.value for row in plan.slides.values()) == {"train": 20, "val": 4, "test": 4, "predict": 1}
    assert plan.slides["ne_1"].label is None
    assert sorted(plan.experiments) == [
        "adapted_1",
        "extended_1",
        "generic_1",
        "specialized_1",
        "specialized_2",
        "transferred_1",
    ]


def test_the_audit_cuts_no_name_short_in_a_narrow_terminal(tmp_path, monkeypatch):
    for name in ("a.svs", "a.xml", "b.svs", "b.xml"):
        stand_in(tmp_path / "slides" / name)
    init(tmp_path, "--slides", tmp_path / "slides", "--dataset", "squamous_carcinoma_of_the_larynx")
    monkeypatch.chdir(tmp_path)
    lines = CliRunner(env={"COLUMNS": "40"}).invoke(app, ["audit"]).output.splitlines()
    assert ["val", "squamous_carcinoma_of_the_larynx", "1", "1"] in [line.split() for line in lines]


def test_clashing_ids_are_refused_and_no_file_is_overwritten(tmp_path):
    for name in ("a.svs", "a.tif"):
        stand_in(tmp_path / "slides" / name)
    with pytest.raises(InputError, match="would share the id 'a'"):
        init(tmp_path, "--slides", tmp_path / "slides")
    (tmp_path / "slides/a.tif").unlink()
    assert "No dataset has enough" in init(tmp_path, "--slides", tmp_path / "slides")
    assert yaml.safe_load((tmp_path / "config.yaml").read_text())["experiments"] is None
    with pytest.raises(InputError, match=r"already has slides\.csv and config\.yaml"):
        init(tmp_path, "--slides", tmp_path / "slides")
