import shutil

import h5py
import numpy as np
import pytest

import lymphstage
from lymphstage.demo.project import Case, write_cohort
from lymphstage.errors import InputError
from lymphstage.networks.files import load_tasks
from lymphstage.project.model_folder import ModelFolder


def test_a_trained_detector_finds_the_lesions_and_stages_the_patients(finished):
    metrics = {row["metric"]: row for row in finished.table("metrics.csv") if row["experiment"] == "source"}
    assert list(metrics["froc"])[:7] == ["experiment", "cohort", "metric", "value", "ci_low", "ci_high", "n"]
    assert {name: (float(row["value"]), row["n"]) for name, row in list(metrics.items())[:8]} == {
        **dict.fromkeys(("froc", "auc", "kappa", "slide_kappa"), (1, "2")),
        **dict.fromkeys(("sensitivity", "specificity", "ppv", "npv"), (1, "1")),
    }
    assert (metrics["froc"]["ci_low"], metrics["froc"]["interval"][:9]) == ("", "withheld:")
    patients = finished.table("experiments/source/patients.csv")
    assert [list(row.values())[:4] for row in patients] == [
        ["patient a", "pN0", "1", "0"],
        ["patient b", "pN1mi", "1", "1"],
    ]
    assert all("size rules" in row["category_from"] for row in patients)
    assert "size rules" in (finished.results / "report.html").read_text()


def test_the_map_the_detections_and_the_slide_table_agree(finished):
    slide = finished.table("experiments/source/slides.csv")[1]
    assert list(slide)[:4] == ["slide", "status", "score", "category"]
    assert (slide["slide"], slide["status"], slide["category"]) == ("ill", "ok", "micro")
    probability, x, y = np.loadtxt(finished.results / "experiments/source/detections/ill.csv", delimiter=",")[0]
    with h5py.File(finished.results / "experiments/source/maps/ill.h5") as file:
        heat = file["likelihood"]
        column, row = ((np.array([x, y]) * 0.5 - heat.attrs["origin_um"]) // heat.attrs["spacing_um"]).astype(int)
        assert heat[row, column] == heat[()].max() == np.float32(probability) == np.float32(slide["score"])


def test_a_model_folder_carries_its_ancestors_and_names_no_slide(finished):
    source, adapted = (ModelFolder(finished.results / f"experiments/{name}/model") for name in ("source", "adapted"))
    assert [task.key for task in load_tasks(adapted.fisher)[:-1]] == [task.key for task in load_tasks(source.fisher)]
    assert len(adapted.read_card().slide_fingerprints) == 4
    content = b"".join(file.read_bytes() for file in adapted.path.iterdir())
    assert not any(text.encode() in content for text in ("colon_train", "breast_val", "patient", str(finished.folder)))


def test_validation_needs_no_test_slide(project):
    shutil.rmtree(project.results / "experiments/source/maps")
    project.drop_adaptation()
    assert "The report is my results/validation.html" in project.run("validate")
    assert {path.stem for path in project.results.glob("experiments/source/maps/*")} == {"breast_val", "colon_val"}
    rows = project.table("validation.csv")
    assert [(row["cohort"], row["metric"]) for row in rows] == [
        (cohort, metric) for cohort in ("breast", "colon") for metric in ("froc", "auc", "spared", "froc_steps")
    ]
    assert float(rows[0]["value"]) == 1


def test_a_forest_is_fitted_and_scored_and_a_blank_slide_leaves_its_patient_unstaged(project):
    cases = [Case(label, "breast", "stage_train", label) for label in ("negative", "itc", "micro", "macro")]
    cases += [Case(f"{label}_val", "breast", "stage_val", label, label) for label in ("negative", "macro")]
    write_cohort(project.folder / "more", cases, seed=1)
    more = (project.folder / "more/slides.csv").read_text().split("\n", 1)[1].replace("slides/", "more/slides/")
    project.edit_sheet(lambda text: text + more)
    project.add("blank", "predict", patient="patient a")
    project.drop_adaptation()
    project.finish()

    slides = {row["slide"]: row for row in project.table("experiments/source/slides.csv")}
    assert "random forest fitted on 4 slides, not trusted" in slides["ill"]["category_from"]
    assert list(slides["blank"].values())[1:4] == ["no tissue found", "", ""]
    stages = {
        row["patient"]: (row["stage"], row["at_least"]) for row in project.table("experiments/source/patients.csv")
    }
    assert stages.pop("patient a") == ("", "pN0")
    assert stages == {"macro": ("pN1", "pN1"), "negative": ("pN0", "pN0"), "patient b": ("pN1mi", "pN1mi")}
    # A forest that has seen one slide of each category can tell positive from negative, but not yet the sizes.
    kappas = {row["cohort"]: row["value"] for row in project.table("metrics.csv") if row["metric"] == "kappa"}
    expected = {"itc": 3 / 7, "micro": 6 / 7, "macro": 1}[slides["macro_val"]["model_category"]]
    assert float(kappas["stage_val"]) == pytest.approx(expected)
    assert "blank</strong>: no tissue found" in (project.results / "report.html").read_text()

    # Borrowed, the model is refitted on the rows that are left, and its own folder stays as it came.
    theirs = shutil.move(project.results / "experiments/source/model", project.folder / "published")
    before = {file.name: file.read_bytes() for file in theirs.iterdir()}
    project.configure(experiments={"source": {"model": "published"}})
    project.edit_sheet(lambda text: text.replace("stage_train,itc", "test,itc"))
    assert "was trained on the test slide itc, which leaks" in project.fail()
    project.edit_sheet(lambda text: text.replace("test,itc", "stage_train,itc"))
    project.edit_sheet(lambda text: text.replace("stage_val,macro", "stage_train,macro"))
    project.finish()
    (ill,) = (row for row in project.table("experiments/source/slides.csv") if row["slide"] == "ill")
    assert "random forest fitted on 5 slides" in ill["category_from"]
    assert {file.name: file.read_bytes() for file in theirs.iterdir()} == before
    found = lymphstage.Model(project.results / "experiments/source/refitted_model").predict(
        project.folder / "slides/ill.tif"
    )
    assert (found.category, found.call.source) == ("micro", ill["category_from"])


def test_a_colleagues_model_is_applied_and_adapted_without_its_slides(project):
    shutil.move(project.results / "experiments/source/model", project.folder / "published")
    before = project.results.rename(project.folder / "before") / "experiments"
    project.edit_sheet(lambda text: "".join(row for row in text.splitlines(True) if not row.startswith("breast_")))
    adapted = {"datasets": ["colon"], "init": "published", "ewc": ["published"]}
    project.configure(experiments={"source": {"model": "published"}, "adapted": adapted}, network={})
    project.finish()
    assert project.table("experiments/source/slides.csv") == project.table(before / "source/slides.csv")
    for name in (f"adapted/model/{file}" for file in ("weights.safetensors", "fisher.safetensors", "appearance.json")):
        assert (project.results / "experiments" / name).read_bytes() == (before / name).read_bytes()


def test_patches_are_stored_only_on_request_and_then_rehearsed(project):
    def weights():
        return ModelFolder(project.results / "experiments/adapted/model").weights.read_bytes()

    assert not list(project.results.rglob("rehearsal.*"))
    before, experiments = weights(), project.config["experiments"]
    experiments["adapted"]["rehearsal"] = {"share": 0.5}
    project.configure(experiments=experiments)
    assert "needs an `init` that was made with rehearsal.stored_patches" in project.fail()
    experiments["source"]["rehearsal"] = {"stored_patches": 3}
    project.configure(experiments=experiments)
    assert project.pending()["train"] == 1
    project.run("my results/experiments/adapted/model/fisher.safetensors")
    assert [path.parts[-3] for path in project.results.glob("experiments/*/model/rehearsal.*")] == ["source"]
    assert weights() != before


def test_metrics_by_a_column_of_the_sheet_remake_only_the_report(here):
    def with_columns(text):
        header, *lines = text.splitlines()
        cells = (f"{line},{'Leica' if 'ill' in line else 'Aperio'},Smith" for line in lines)
        return "\n".join([f"{header},Scanner,surname", *cells])

    here.edit_sheet(with_columns)
    here.configure(metrics={"bootstrap_samples": 50, "by": ["scaner"]})
    with pytest.raises(InputError, match=r"by 'scaner'.*own columns are scanner, surname"):
        here.pipeline()
    here.configure(metrics={"bootstrap_samples": 50, "by": ["Scanner"]})
    times = here.times()
    here.finish()
    rows = (row for row in here.table("report/test/groups.csv") if row["experiment"] == "source")
    found = {row["group"]: (row["n"], row["value"]) for row in rows if row["metric"] == "sensitivity"}
    assert found == {"Aperio": ("0", ""), "Leica": ("1", "1.0")}
    assert here.times() == times
    assert "Smith" not in (here.results / "report.html").read_text()
