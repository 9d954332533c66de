import csv
import pickle
import shutil

import pandas as pd
import pytest
from sklearn.metrics import recall_score, roc_auc_score
from typer.testing import CliRunner

import lymphstage
from factories import square
from lymphstage.cli.main import app
from lymphstage.report.exports import write_asap
from lymphstage.storage import read_own_table
from studies import drawn_cases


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


@pytest.mark.parametrize(
    "saved",
    [
        "ill.tif,0.3\nwell.tif,0.1",
        "slide;status;score\nill;ok;0,3\nwell;ok;0,1",
        "Score,Category,Slide\n0.3,DCIS,ill\n0.1,normal,well",
    ],
)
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


@pytest.fixture
def labelled(tmp_path, monkeypatch):
    """Labels and scores alone: no slide, outline or pixel size."""
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame([{"slide": case.slide, "label": case.label, "score": case.score} for case in drawn_cases(60)])
    table["Scanner type"] = ["Aperio", "aperio", "=1+1", "", "=1+1"] * 12
    table.drop(columns="score").to_csv("slides.csv", index=False)
    table[["slide", "score"]].to_csv("scores.csv", index=False)
    return table


def test_the_command_scores_slides_from_labels_alone_and_by_any_column(labelled, tmp_path):
    words = ["score", "--slides=slides.csv", "--scores=scores.csv", "--threshold=0.6", "--by=scanner type", "--out=out"]
    assert "all sensitivity_micro: " in CliRunner().invoke(app, words, catch_exceptions=False).output
    positive, called = labelled["label"] != "negative", labelled["score"] >= 0.6
    metrics = pd.read_csv("out/metrics.csv", index_col="metric")
    assert metrics.loc["auc", "value"] == pytest.approx(roc_auc_score(positive, labelled["score"]))
    assert metrics.loc["ppv", "note"] == "called positive from a score of 0.6"
    found = pd.read_csv("out/groups.csv").query("metric == 'sensitivity'").set_index("group")["value"]
    names = labelled["Scanner type"].replace({"aperio": "Aperio", "=1+1": "'=1+1", "": "(empty)"})
    expected = {name: recall_score(positive[names == name], called[names == name]) for name in set(names)}
    assert found.to_dict() == pytest.approx(expected)
    missed = read_own_table(tmp_path / "out/missed.csv")
    assert [row["slide"] for row in missed] == labelled["slide"][positive & ~called].tolist()
    assert set(pd.read_csv("out/curves.csv")["curve"]) == {"roc", "calibration"}
    assert (tmp_path / "out/manuscript_diagnosis.tex").exists()
    CliRunner().invoke(app, [*words[:3], "--out=out"], catch_exceptions=False)
    assert not (tmp_path / "out/manuscript_groups.csv").exists()


def test_two_tools_are_compared_and_scores_of_any_scale_need_a_threshold(labelled):
    scores = labelled.set_index("slide")["score"]
    ours, reversed_ = lymphstage.score("slides.csv", scores=scores), lymphstage.score("slides.csv", scores=-scores)
    (auc,) = pickle.loads(pickle.dumps(ours))
    assert reversed_.metrics["metric"].tolist() == ["auc", "spared"]
    assert "need a threshold" in reversed_[0].note
    found = ours.against(reversed_).iloc[0]
    assert (found["metric"], found["difference"], found["verdict"]) == (
        "auc",
        pytest.approx(2 * auc.value - 1),
        "better",
    )


def test_tools_that_were_scored_against_other_labels_are_not_compared(labelled):
    labelled.replace({"label": {"itc": "negative"}}).to_csv("other.csv", index=False)
    first, second = (lymphstage.score(sheet, scores="scores.csv") for sheet in ("slides.csv", "other.csv"))
    with pytest.raises(lymphstage.InputError, match="label of s00001, s00007"):
        first.against(second)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to score"),
        ({"scores": "scores.csv", "by": "centre"}, "by 'centre', which no .* own columns are scanner_type"),
        ({"scores": "scores.csv", "threshold": float("nan")}, "no number"),
    ],
)
def test_what_cannot_be_scored_is_refused(labelled, options, message):
    with pytest.raises(lymphstage.InputError, match=message):
        lymphstage.score("slides.csv", **options)


def test_a_table_of_lymphstage_is_scored_by_the_models_own_calls_and_failures_count_against_it(tmp_path):
    lines = {
        "slide,label": "status,score,category,model_category",
        "a,negative": "ok,0.9,negative,negative",
        "b,negative": "no tissue found,,,",
        "c,micro": "needs review: too pale,0.2,,negative",
        "d,micro": "ok,0.95,itc,itc",
        "e,macro": "failed: unreadable,,,",
    }
    (tmp_path / "truth.csv").write_text("\n".join(lines))
    (tmp_path / "slides.csv").write_text("\n".join(f"{key.split(',')[0]},{line}" for key, line in lines.items()))
    scored = lymphstage.score(tmp_path / "truth.csv", scores=tmp_path / "slides.csv")
    found = scored.metrics.set_index("metric")
    expected = {"auc": 3 / 4, "sensitivity": 1 / 3, "specificity": 1 / 2, "needs_review": 3 / 5, "cleared": 1 / 5}
    assert found["value"][list(expected)].to_dict() == pytest.approx(expected)
    assert (found.loc["auc", "with_failed"], found.loc["silently_missed", "value"]) == (3 / 6, 0)
    assert scored.missed[["slide", "status"]].to_numpy().tolist() == [["c", "needs review"], ["e", "failed"]]
