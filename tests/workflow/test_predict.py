import csv

import numpy as np

import lymphstage

MODEL = "my results/experiments/source/model"


def test_predict_gives_the_workflows_results_and_names_a_bad_slide(project, monkeypatch):
    # With as many threads as the workflow had, even the rounding is the same.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    (project.folder / "né, $1.tif").write_text("no slide")

    def predict(*words):
        return project.call("lymphstage", "predict", *words, "--model", MODEL, "--out", "out")

    done = predict("né, $1.tif", "slides/ill.tif")
    assert (done.returncode, done.stderr.splitlines()[-1][:13]) == (1, "ne_1: failed:")
    assert predict("slides/healthy.tif").returncode == 0
    with (project.folder / "out/slides.csv").open() as file:
        rows = [row | {"split": "test"} for row in csv.DictReader(file)]
    assert rows[:2] == project.table("experiments/source/slides.csv")
    for name in ("maps/ill.h5", "detections/ill.csv", "exports/ill.geojson"):
        assert (project.folder / "out" / name).read_bytes() == (
            project.results / "experiments/source" / name
        ).read_bytes()
    assert sorted(path.name for path in (project.folder / "out/overlays").iterdir()) == ["healthy.jpg", "ill.jpg"]
    assert "other settings" in predict("slides/ill.tif", "--tta", "8").stderr


def test_the_api_predicts_reads_maps_and_scores_as_the_workflow_does(finished):
    model = lymphstage.Model(finished.folder / MODEL)
    found = {slide: model.predict(finished.folder / f"slides/{slide}.tif") for slide in ("healthy", "ill")}
    stored = lymphstage.LikelihoodMap.load(finished.results / "experiments/source/maps/ill.h5")
    np.testing.assert_allclose(found["ill"].heat.likelihood, stored.likelihood, atol=1e-5)
    metrics = lymphstage.score(
        finished.folder / "slides.csv", {slide: each.detections for slide, each in found.items()}
    )
    assert [(metric.metric, metric.value) for metric in metrics] == [("froc", 1), ("auc", 1)]


def test_the_workflow_writes_a_submission_that_can_be_scored(finished, tmp_path):
    (tmp_path / "true.csv").write_text("patient,stage\npatient a.zip,pN0\npatient b.zip,pN1mi")
    submission = finished.results / "experiments/source/camelyon17.csv"
    assert submission.read_text().splitlines()[1:3] == ["patient a.zip,pN0", "healthy.tif,negative"]
    assert lymphstage.score_submission(submission, tmp_path / "true.csv").value == 1


def test_the_real_aperio_slide_is_predicted(finished, data):
    found = lymphstage.Model(finished.folder / MODEL).predict(data / "slides/CMU-1-Small-Region.svs")
    assert found.finding.status == "ok"
    assert 0.25 < (found.heat.likelihood > 0).mean() < 0.6
