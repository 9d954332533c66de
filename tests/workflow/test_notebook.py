"""Results as DataFrames and pictures."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib import pyplot
from scipy import ndimage
from sklearn.metrics import auc

import lymphstage
from lymphstage import InputError
from lymphstage.cli.predict import predict
from lymphstage.demo.slides import write_pyramid
from lymphstage.project.paths import Results
from lymphstage.scheduling.outdated import mark_outdated
from lymphstage.slides.reader import Slide
from spoiling import faded

TABLES = ("slides", "patients", "lesions", "metrics", "curves", "groups", "replicates", "comparisons", "missed")
MODEL = "experiments/source/model"


@pytest.fixture(autouse=True)
def no_figure_stays_open():
    yield
    pyplot.close("all")


def are_red(axes, xs_um, y_um):
    """Say of some places whether the drawn figure shows tumour around them."""
    axes.figure.canvas.draw()
    red, _, blue, _ = np.moveaxis(np.asarray(axes.figure.canvas.buffer_rgba())[::-1].astype(int), 2, 0)
    pixels = axes.transData.transform([(x_um, y_um) for x_um in xs_um]).astype(int)
    return [np.median((red - blue)[row - 6 : row + 6, column - 6 : column + 6]) > 100 for column, row in pixels]


def test_ids_stay_text_as_they_were_written_and_numbers_are_numbers(project):
    project.drop_adaptation()
    for slide, patient in (("007", "NA"), ("1e3", "=1+1"), ("12", "0012")):
        (project.folder / f"{slide}.tif").write_bytes((project.folder / "blank.tif").read_bytes() + slide.encode())
        project.add(slide, "predict", patient=patient)
    project.finish("all", "validate")
    validated = lymphstage.open_results(project.folder, "validation")
    assert set(validated.slides["slide"]) == {"breast_val", "colon_val"}
    assert set(validated.lesions["slide"]) == set(validated.slides.query("diameter_um > 0")["slide"]) != set()
    assert validated.metrics["n"].tolist() == [int(row["n"]) for row in project.table("validation.csv")]
    assert validated.plot("breast_val").get_title() == "breast_val"
    results = lymphstage.open_results(project.folder)

    slides = results.slides.set_index("slide")
    patients = {"007": "NA", "12": "0012", "1e3": "=1+1", "healthy": "patient a", "ill": "patient b"}
    assert slides["patient"].to_dict() == patients
    assert set(results.patients["patient"]) == set(patients.values())
    assert set(slides["experiment"]) == {"source"}
    assert list(slides.index[slides["category"] >= "itc"]) == ["ill"]
    assert slides.loc["007", ["score", "category", "pieces"]].isna().all()
    assert slides.loc["ill", "score"] == float(project.table("experiments/source/slides.csv")[-1]["score"])
    assert slides[["pieces", "seed", "score", "fold"]].dtypes.tolist() == ["Int64", "Int64", "float64", "str"]
    assert pd.Timestamp.now("UTC") - slides["made"].max() < pd.Timedelta(hours=1)
    for name in (*TABLES, "outlined_lesions"):
        texts = getattr(results, name).select_dtypes("str").drop(columns=["slide", "patient"], errors="ignore")
        assert [column for column in texts if pd.to_numeric(texts[column], errors="coerce").notna().any()] == []


def test_lesions_are_the_maps_regions_and_curves_give_the_metrics(finished):
    results = lymphstage.open_results(finished.results)
    heat, lesions = results.map("ill", "source"), results.lesions.query("run == 'source' and slide == 'ill'")
    labels, count = ndimage.label(heat.likelihood >= 0.9, np.ones((3, 3)))
    inside = labels[heat.grid.cells_at(lesions["x_um"].to_numpy(), lesions["y_um"].to_numpy())]
    assert sorted(inside) == list(range(1, count + 1)) != []
    np.testing.assert_allclose(lesions["area_um2"], np.bincount(labels.flat)[inside] * heat.grid.spacing_um**2)
    np.testing.assert_allclose(shapely.area(lesions["outline"]), lesions["area_um2"])
    np.testing.assert_allclose(lesions["max_likelihood"], ndimage.maximum(heat.likelihood, labels, inside))
    roc = results.curves.query("experiment == 'source' and curve == 'roc'")
    assert (
        auc(roc["x"], roc["y"]) == results.metrics.query("experiment == 'source' and metric == 'auc'")["value"].item()
    )


def test_a_prediction_and_a_stored_map_are_drawn_on_the_true_lesions(finished, tmp_path):
    slide = finished.folder / "slides/ill.tif"
    predict([slide, finished.folder / "blank.tif"], finished.results / MODEL, tmp_path / "out", None, None)
    found = lymphstage.Model(finished.results / MODEL).predict(slide)
    of_project, of_predict = map(lymphstage.open_results, (finished.folder, tmp_path / "out"))
    assert of_predict.slides["status"].tolist() == ["no tissue found", "ok"]
    assert of_predict.patients.empty
    assert of_predict.metrics.dtypes.equals(of_project.metrics.dtypes)
    pd.testing.assert_frame_equal(*(each.lesions.loc[:, "x_um":"mean_likelihood"] for each in (of_predict, found)))

    # The generated lesions lie 250 µm to either side of the node's middle.
    for plot in (
        found.plot,
        lambda **how: of_project.plot("ill", "source", **how),
        lambda **how: of_predict.plot("ill", **how),
    ):
        whole, close = plot(), plot(around_um=(360, 300), side_um=200)
        assert whole.get_title().endswith(": micro")
        assert whole.get_xlim() + whole.get_ylim() == pytest.approx((0, 1220, 600, 0), abs=8)
        assert close.get_xlim() + close.get_ylim() == pytest.approx((260, 460, 400, 200), abs=1)
        assert are_red(whole, [20, 360, 610, 860], 300) == [False, True, False, True]
    with pytest.raises(InputError, match="Name the run, as one of those that have ill: source, adapted"):
        of_project.plot("ill")
    with pytest.raises(InputError, match="around_um must be an x from 0 to 1220"):
        found.plot(around_um=(5000, 0))


def test_a_slide_that_needs_review_is_never_drawn_as_negative(finished, tmp_path):
    with Slide(finished.folder / "slides/healthy.tif") as slide:
        write_pyramid(tmp_path / "pale.tif", faded(slide.read_level(0, 0, 0, slide.scan.shape), 0.2), 0.5)
    predict([tmp_path / "pale.tif"], finished.results / MODEL, tmp_path / "out", None, None)
    axes = lymphstage.open_results(tmp_path / "out").plot("pale")
    assert "needs review" in axes.get_title()
    assert "negative" not in axes.get_title()
    assert [text.get_text() in axes.get_title().replace("\n", " ") for text in axes.get_legend().texts] == [True]


def test_a_close_up_is_never_drawn_on_another_scan(finished, tmp_path):
    slide = shutil.copy(finished.folder / "blank.tif", tmp_path / "a.tif")
    predict([slide], finished.results / MODEL, tmp_path / "out", None, None)
    shutil.copy(finished.folder / "slides/ill.tif", slide)
    results = lymphstage.open_results(tmp_path / "out")
    with pytest.raises(InputError, match="is no longer at"):
        results.plot("a", around_um=(100, 100))
    assert results.plot("a", file=finished.folder / "blank.tif").get_title() == "a: no tissue found"
    assert results.lesions.empty


def test_tables_that_are_out_of_date_are_refused_unless_asked_for(project):
    mark_outdated(Results(project.results).on_staged_slides())
    for name in TABLES:
        with pytest.raises(InputError, match="is out of date"):
            getattr(lymphstage.open_results(project.folder), name)
    assert len(lymphstage.open_results(project.folder, outdated=True).slides.dropna(subset="label")) == 4
    with pytest.raises(InputError, match="has no validation results"):
        lymphstage.open_results(project.folder, "validation")
    with pytest.raises(InputError, match="no results folder"):
        lymphstage.open_results(project.folder / "slides")


def test_a_table_that_a_spreadsheet_has_saved_its_own_way_is_named(released):
    table = released.folder / "predicted/slides.csv"
    table.write_text(table.read_text().replace(",", ";"))
    with pytest.raises(InputError, match=r"slides\.csv is not as lymphstage wrote it"):
        len(lymphstage.open_results(table.parent).slides)


def test_a_releases_folders_open_whole_and_stay_as_they_are(released):
    files = {path: path.stat().st_mtime_ns for path in released.folder.rglob("*")}
    results, predicted = map(lymphstage.open_results, (released.folder, released.folder / "predicted"))
    stored = released.table("report/test/slides.csv")
    columns = ["experiment", "slide", "patient", "label", "category"]
    assert results.slides[columns].to_dict("records") == [{name: row[name] for name in columns} for row in stored]
    assert results.metrics["value"].tolist() == [float(row["value"]) for row in released.table("metrics.csv")]
    assert len(results.patients) == 8
    largest = results.lesions.groupby(["run", "slide"])["diameter_um"].max().round()
    assert (
        largest.to_dict()
        == results.slides.query("diameter_um > 0").set_index(["run", "slide"])["diameter_um"].to_dict()
    )
    froc = json.loads((released.results / "experiments/source/test.json").read_text())["metrics"][0]["curve"]
    assert results.curves.query("experiment == 'source' and curve == 'froc'")[["x", "y"]].T.to_numpy().tolist() == froc
    assert results.plot("ill", "routine").get_title() == "ill: micro"
    assert predicted.lesions["diameter_um"].max().round() == predicted.slides["diameter_um"].item() == 459
    assert predicted.plot("ill", file=released.folder / "slides/ill.tif").get_title() == "ill: micro"
    assert files == {path: path.stat().st_mtime_ns for path in released.folder.rglob("*")}
