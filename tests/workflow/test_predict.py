import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lymphstage
from lymphstage.cli.predict import predict
from lymphstage.project import fingerprints

MODEL = "my results/experiments/source/model"


def test_predict_gives_the_workflows_results_and_names_a_bad_slide(project, monkeypatch):
    # With as many threads as the workflow had, even the rounding is the same.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    (project.folder / "né, $1.tif").write_text("no slide")

    done = project.predict("né, $1.tif", "slides/ill.tif")
    assert (done.returncode, done.stderr.splitlines()[-1][:13]) == (1, "ne_1: failed:")
    assert project.predict("slides/healthy.tif").returncode == 0
    rows = [row | {"split": "test"} for row in project.predicted().values()]
    assert rows[:2] == project.table("experiments/source/slides.csv")
    for name in ("maps/ill.h5", "detections/ill.csv", "exports/ill.geojson"):
        assert (project.folder / "out" / name).read_bytes() == (
            project.results / "experiments/source" / name
        ).read_bytes()
    assert sorted(path.name for path in (project.folder / "out/overlays").iterdir()) == ["healthy.jpg", "ill.jpg"]
    assert "other settings" in project.predict("slides/ill.tif", "--tta", "8").stderr


def test_the_api_predicts_reads_maps_and_scores_as_the_workflow_does(finished):
    model = lymphstage.Model(finished.folder / MODEL)
    found = {slide: model.predict(finished.folder / f"slides/{slide}.tif") for slide in ("healthy", "ill")}
    stored = lymphstage.LikelihoodMap.load(finished.results / "experiments/source/maps/ill.h5")
    np.testing.assert_allclose(found["ill"].heat.likelihood, stored.likelihood, atol=1e-5)
    assert [(len(each.pieces), len(each.positive_pieces)) for each in found.values()] == [(1, 0), (1, 1)]
    metrics = lymphstage.score(
        finished.folder / "slides.csv", {slide: each.detections for slide, each in found.items()}
    )
    assert [(metric.metric, metric.value) for metric in metrics] == [("froc", 1), ("auc", 1)]


def test_the_workflow_writes_a_submission_that_can_be_scored(finished, tmp_path):
    (tmp_path / "true.csv").write_text("patient,stage\npatient a.zip,pN0\npatient b.zip,pN1mi")
    submission = finished.results / "experiments/source/camelyon17.csv"
    assert submission.read_text().splitlines()[1:3] == ["patient a.zip,pN0", "healthy.tif,negative"]
    assert lymphstage.score_submission(submission, tmp_path / "true.csv").value == 1


def test_the_real_aperio_slide_is_mapped_and_needs_review_as_skin(finished, data):
    found = lymphstage.Model(finished.folder / MODEL).predict(data / "slides/CMU-1-Small-Region.svs")
    assert found.status == found.finding.status
    assert found.status.startswith("needs review: unlike the training tissue (more fibrous")
    assert found.category != "negative"
    assert 0.25 < (found.heat.likelihood > 0).mean() < 0.6


def test_another_slide_of_the_same_name_is_refused_and_a_mended_file_is_not(project):
    for week, source in (("week1", "ill"), ("week2", "healthy")):
        (project.folder / week).mkdir()
        shutil.copy(project.folder / f"slides/{source}.tif", project.folder / week / "A1.tif")
    (project.folder / "week1/B1.isyntax").write_text("not yet copied")
    assert project.predict("week1").returncode == 1
    shutil.copy(project.folder / "slides/healthy.tif", project.folder / "week1/B1.isyntax")
    heat = (project.folder / "out/maps/A1.h5").read_bytes()
    done = project.predict("week2", "week1/B1.isyntax")
    assert (done.returncode, "holds another slide of this name. Rename week2/A1.tif" in done.stderr) == (1, True)
    assert {slide: row["category"] for slide, row in project.predicted().items()} == {"A1": "micro", "B1": "negative"}
    assert (project.folder / "out/maps/A1.h5").read_bytes() == heat


def test_calls_at_once_keep_every_slide(project, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    slides = sorted(project.folder.glob("slides/*.tif"))
    with ThreadPoolExecutor(3) as pool:
        calls = list(pool.map(lambda start: project.predict(*slides[start::3]), range(3)))
    assert [call.returncode for call in calls] == [0] * 3
    assert list(project.predicted()) == [path.stem for path in slides]


def test_an_unexpected_error_in_one_slide_costs_no_other_its_result(project, monkeypatch):
    def faulty(model, path, *options, sound=lymphstage.Model.predict):
        return [][0] if path.stem == "healthy" else sound(model, path, *options)

    monkeypatch.setattr(lymphstage.Model, "predict", faulty)
    slides = [project.folder / f"slides/{name}.tif" for name in ("healthy", "ill")]
    with pytest.raises(SystemExit):
        predict(slides, project.folder / MODEL, project.folder / "out", None, None)
    statuses = [row["status"] for row in project.predicted().values()]
    assert statuses == ["failed: unexpected IndexError: list index out of range", "ok"]


def test_a_slide_is_fingerprinted_once_beside_a_folder_of_verdicts(finished, tmp_path, monkeypatch):
    read, fingerprint = [], fingerprints.sampled_fingerprint
    monkeypatch.setattr(fingerprints, "sampled_fingerprint", lambda parts: read.append(parts) or fingerprint(parts))
    (tmp_path / "verdicts").mkdir()
    predict([finished.folder / "blank.tif"], finished.folder / MODEL, tmp_path / "out", None, None)
    assert len(read) == 1
