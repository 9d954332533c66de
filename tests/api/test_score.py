import csv
import shutil

import pytest
from typer.testing import CliRunner

import lymphstage
from factories import square
from lymphstage.cli.main import app
from lymphstage.report.exports import write_asap


@pytest.fixture
def entry(tmp_path):
    write_asap(tmp_path / "ill.xml", [("_0", square(0, 0, 2000))])
    (tmp_path / "slides.csv").write_text("slide,label,annotation,mpp\nill,micro,ill.xml,0.25\nwell,negative,,0.25")
    (tmp_path / "found").mkdir()
    (tmp_path / "found/Well.csv").touch()
    (tmp_path / "found/ill.csv").touch()
    return tmp_path


def values(entry, **options):
    return {each.metric: each.value for each in lymphstage.score(entry / "slides.csv", entry / "found", **options)}


@pytest.mark.parametrize(
    "saved",
    [
        "0.9,100,100\n",
        "Confidence,X coordinate,Y coordinate\r\n\r\n0.9, 100.0, 100",
        "\ufeff0,9;100;100\n",
        "Our detections\nx\ty\tprobability\n100\t100\t0.9",
        ",p,x,y\n0,0.9,100,100",
    ],
)
def test_detections_as_tools_save_them(entry, saved):
    (entry / "found/ill.csv").write_bytes(saved.encode())
    assert values(entry) == {"froc": 1, "auc": 1}


@pytest.mark.parametrize(
    "saved",
    ["100,100,0.9", "0.9,100", "nan,1,1", "0.9,1,1\noops", "a,b,c\n0.9,1,1", "0,9,100,100", "error", "0,9;17.612;476"],
)
def test_other_content_is_refused(entry, saved):
    (entry / "found/ill.csv").write_text(saved)
    with pytest.raises(lymphstage.InputError, match=r"ill\.csv"):
        values(entry)


def test_an_empty_file_is_no_detections_and_a_missing_one_an_error(entry):
    assert values(entry) == {"froc": 0, "auc": 0.5}
    (entry / "found/ill.csv").unlink()
    with pytest.raises(lymphstage.InputError, match=r"no detections .* for ill"):
        values(entry)


@pytest.mark.parametrize("saved", ["ill.tif,0.3\nwell.tif,0.1", "slide;status;score\nill;ok;0,3\nwell;ok;0,1"])
def test_slide_scores_part_the_slides_without_detections(entry, saved):
    (entry / "scores.csv").write_text(saved)
    assert values(entry, scores=entry / "scores.csv")["auc"] == 1
    with pytest.raises(lymphstage.InputError, match="no scores for well"):
        values(entry, scores={"ill": 0.3})


def test_the_command_agrees_with_both_challenges(data, tmp_path):
    options = {
        "--slides": data / "froc_case/slides.csv",
        "--detections": data / "froc_case/detections",
        "--submission": data / "labels/kappa_submission.csv",
        "--reference": data / "labels/kappa_reference.csv",
        "--out": tmp_path,
    }
    CliRunner().invoke(app, ["score", *(f"{name}={path}" for name, path in options.items())], catch_exceptions=False)
    with (tmp_path / "metrics.csv").open() as file:
        rows = {row["metric"]: row for row in csv.DictReader(file)}
    assert float(rows["froc"]["ci_low"]) < float(rows["froc"]["value"]) == pytest.approx(0.5827, abs=0.01)
    assert float(rows["kappa"]["value"]) == pytest.approx(0.888889)


def test_a_submission_that_lacks_a_patient_is_refused(data, tmp_path):
    shutil.copy(data / "labels/kappa_submission.csv", tmp_path / "s.csv")
    with pytest.raises(lymphstage.InputError, match="no stage for patient_001, patient_002"):
        lymphstage.score_submission(tmp_path / "s.csv", data / "labels/camelyon17_stage_labels.csv")
