"""An ensemble of three kinds of member, through the workflow, the API, and as a model from elsewhere."""

import shutil

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator

import lymphstage
from lymphstage.errors import InputError
from lymphstage.project.model_folder import ModelFolder

HEAD = {"architecture": "test_resnet", "weights": "random", "head": "ridge", "input_px": 64, "step_px": 64}


def heat(project, experiment):
    return lymphstage.LikelihoodMap.load(project.results / f"experiments/{experiment}/maps/ill.h5")


def centres(grid):
    return grid.centres_um(*map(np.arange, grid.shape))[::-1]


def test_its_map_is_the_mean_of_whole_maps_and_its_folder_gives_the_same_alone(here):
    here.edit_sheet(lambda text: "".join(line for line in text.splitlines(True) if not line.startswith("colon")))
    shutil.copytree(here.results / "experiments/source/model", "published")
    members = {"source": here.config["experiments"]["source"], "head": {"datasets": ["breast"], "network": HEAD}}
    members["turned"] = {"model": "published", "inference": {"orientations": 8}}
    here.configure(experiments={"all": {"ensemble": list(members), "detection": {"threshold": 0.6}}, **members})
    here.finish()

    found, coarse = heat(here, "all"), heat(here, "head")
    assert not heat(here, "turned").final.all()
    assert found.final.all()
    assert found.grid == heat(here, "source").grid != coarse.grid
    whole = lymphstage.Model("published", inference={"orientations": 8, "skip_orientations": False})
    nearest = RegularGridInterpolator(centres(coarse.grid), coarse.likelihood, "nearest", False, None)
    maps = [heat(here, "source").likelihood, whole.predict("slides/ill.tif").heat.likelihood]
    maps.append(nearest(tuple(np.meshgrid(*centres(found.grid), indexing="ij"))))
    seen_by_all = np.all(maps, axis=0)
    assert seen_by_all.sum() > 0.9 * found.tissue_cells
    np.testing.assert_allclose(found.likelihood[seen_by_all], np.mean(maps, axis=0)[seen_by_all], atol=1e-4)

    rows = {name: here.table(f"experiments/{name}/slides.csv")[-1] for name in ("all", *members)}
    scores = [float(row["score"]) for row in rows.values()]
    assert float(rows["all"]["disagreement"]) == pytest.approx(max(scores) - min(scores), abs=1e-3)
    assert (rows["all"]["category"], rows["source"]["disagreement"]) == ("micro", "")
    assert "Its 3 members score from" in (here.results / "report/test/slides/ill.html").read_text()
    assert (here.results / "report/layers/all/ill.spread.png").exists()

    shared = ModelFolder(shutil.copytree(here.results / "experiments/all/model", here.folder / "shared"))
    shutil.rmtree("published")
    alone = lymphstage.Model(shared.path).predict("slides/ill.tif")
    np.testing.assert_allclose(alone.heat.likelihood, found.likelihood, atol=1e-4)
    assert alone.category == "micro"
    assert alone.finding.disagreement == pytest.approx(float(rows["all"]["disagreement"]), abs=1e-3)

    here.configure(experiments={"routine": {"model": "shared", "inference": {"orientations": 8}}})
    here.finish()
    np.testing.assert_allclose(heat(here, "routine").likelihood, found.likelihood, atol=1e-4)

    here.configure(experiments={"child": {"datasets": ["breast"], "init": "shared"}})
    with pytest.raises(InputError, match="no weights of its own"):
        here.pipeline()
    here.configure(experiments={"routine": {"model": "shared"}})
    here.edit_sheet(lambda text: text.replace(",breast,train,", ",breast,test,"))
    with pytest.raises(InputError, match="shared was trained on the test slide breast_train"):
        here.pipeline()
    shared.members.write_bytes(shared.members.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"members\.zip"):
        lymphstage.Model(shared.path)
