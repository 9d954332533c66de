import os
import shutil

import pytest

SUMMARIES = {"stage": 2, "evaluate": 2, "test_report": 1}


def test_moving_touching_reordering_and_changing_threads_rerun_nothing(project):
    for path in (project.folder / "slides").iterdir():
        path.touch()
    project.edit_sheet(lambda text: "\n".join([text.splitlines()[0], *reversed(text.splitlines()[1:])]))
    project.configure(resources={"training_threads": 2, "map_threads": 2, "tile_px": 512})
    assert project.pending() == {}


def test_a_new_test_slide_runs_its_own_jobs_and_the_summaries(project):
    project.add("blank", "test", "negative")
    assert project.pending() == {"mask": 1, "map": 2, "detect": 2, **SUMMARIES}


def test_a_slide_replaced_by_an_older_file_retrains_what_used_it(project):
    os.utime(shutil.copy(project.folder / "blank.tif", project.folder / "slides/colon_train.tif"), (0, 0))
    pending = project.pending()
    assert [pending[rule] for rule in ("mask", "cache", "train", "map")] == [1, 1, 1, 2]


@pytest.mark.parametrize("forgotten", [False, True])
def test_a_detection_setting_runs_no_network_with_or_without_snakemakes_folder(project, forgotten):
    if forgotten:
        shutil.rmtree(project.folder / ".snakemake")
        assert project.pending() == {}
    project.configure(detection=project.config["detection"] | {"radius_um": 100})
    assert project.pending() == {"detect": 4, **SUMMARIES}


def test_a_failed_retraining_leaves_the_earlier_model_whole(project):
    def files(folder):
        return {file.name: file.read_bytes() for file in folder.iterdir()}

    experiment = project.results / "experiments/source"
    before = files(experiment / "model")
    project.configure(training=project.config["training"] | {"learning_rate": 1e30})
    done = project.call("lymphstage", "run", "--cores", "1", "--config", "experiments={source: {datasets: [breast]}}")
    assert "Training diverged" in done.stdout + done.stderr
    assert not (experiment / "model/weights.safetensors").exists()
    assert [files(folder) for folder in (experiment / "kept_models").iterdir()] == [before]


def test_a_corrected_label_reruns_only_summaries(project):
    project.edit_sheet(lambda text: text.replace("test,micro", "test,macro"))
    assert project.pending() == {"evaluate": 2, "test_report": 1}


@pytest.mark.parametrize(("dataset", "trainings"), [("colon", 1), ("breast", 2)])
def test_mended_outlines_retrain_the_experiment_and_its_descendants(project, dataset, trainings):
    outlines = project.folder / f"slides/{dataset}_train.xml"
    outlines.write_text(outlines.read_text().replace('X="', 'X="1', 1))
    pending = project.pending()
    assert [pending[rule] for rule in ("mask", "cache", "train")] == [0, 1, trainings]
