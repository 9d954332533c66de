from pathlib import Path

import openpyxl
import pytest

from lymphstage.errors import InputError
from lymphstage.intake.add import add_slides
from lymphstage.intake.naming import CAMELYON17_PATTERN, compiled
from lymphstage.project.config import check_config, layered_config
from lymphstage.project.sheet import read_sheet

SHEET = "path,dataset,split,label\nold.tif,breast,test,micro\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("inbox").mkdir()
    for name in ("old.tif", "inbox/patient_007_node_1.svs", "inbox/._junk.svs", "inbox/a_mask.tif", "inbox/notes.txt"):
        Path(name).write_text(name)


def add(sheet="slides.csv", folder="inbox", dataset=None):
    config = check_config(layered_config({"slides": sheet}, local=False))
    add_slides(config, Path(folder), dataset, compiled(CAMELYON17_PATTERN))
    return {row.slide: row for row in read_sheet(Path(sheet))}


@pytest.mark.parametrize(
    "saved",
    [
        SHEET,
        SHEET.rstrip(),
        "\ufeff" + SHEET.replace("\n", "\r\n").replace(",", ";"),
        '"Our\nslides"\n\n' + SHEET.replace(",", "\t").replace("path", "Path"),
    ],
)
def test_new_slides_are_appended_once_and_no_row_changes(saved):
    Path("slides.csv").write_bytes(saved.encode())
    rows = add()
    new = rows["patient_007_node_1"]
    assert (len(rows), new.dataset, new.split, new.patient, new.node) == (2, "breast", "predict", "patient_007", "1")
    after = Path("slides.csv").read_bytes()
    assert saved[saved.index("old.tif") :].encode() in after
    assert after.startswith(saved[: saved.index("label")].encode())
    Path("inbox/copy.tif").write_text("old.tif")
    add()
    assert Path("slides.csv").read_bytes() == after


def test_a_workbook_is_read_and_extended_unless_it_holds_formulas():
    workbook = openpyxl.Workbook()
    for row in (
        ["Our slides"],
        ["Path", "Dataset", "Split", "Patient", "mpp"],
        ["old.tif", "breast", "predict", 7, 0.25],
    ):
        workbook.active.append(row)
    workbook.save("slides.xlsx")
    assert [(row.patient, row.mpp) for row in add("slides.xlsx").values()] == [("7", 0.25), ("patient_007", None)]
    workbook.active["B1"] = "=1+1"
    workbook.save("slides.xlsx")
    with pytest.raises(InputError, match="holds formulas"):
        add("slides.xlsx")


@pytest.mark.parametrize("name", ["=1+1.tif", "-x, $é.tif", " a.tif"])
def test_an_odd_name_stays_a_path_and_is_no_formula(name):
    Path("slides.csv").write_text(SHEET)
    Path(name).write_text(name)
    assert name in [row.file.path.name for row in add(folder=".").values()]
    assert f"./{name}" in Path("slides.csv").read_text()


def test_a_clashing_id_is_refused_and_nothing_is_added():
    Path("slides.csv").write_text(SHEET)
    Path("inbox/OLD.svs").write_text("another slide")
    with pytest.raises(InputError, match=r"inbox/OLD\.svs would get the id 'OLD', as .*old\.tif has"):
        add()
    assert Path("slides.csv").read_text() == SHEET


@pytest.mark.parametrize(("given", "dataset"), [(None, "unknown"), ("colon", "colon")])
def test_the_dataset_is_not_guessed_among_several(given, dataset):
    Path("other.tif").write_text("other")
    Path("slides.csv").write_text(SHEET + "other.tif,colon,test,micro\n")
    assert add(dataset=given)["patient_007_node_1"].dataset == dataset
