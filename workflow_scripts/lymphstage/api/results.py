"""Opening any folder of results."""

from os import PathLike
from pathlib import Path

from lymphstage.api.stored import StoredResults
from lymphstage.api.stored_predictions import StoredPredictions
from lymphstage.api.stored_project import StoredProject
from lymphstage.errors import InputError
from lymphstage.project.config import read_yaml
from lymphstage.project.paths import TEST, VALIDATION, Results
from lymphstage.staging.predicted import PredictedSlides


def open_results(folder: str | PathLike = ".", scope: str = TEST, *, outdated: bool = False) -> StoredResults:
    """Open a project, its results folder, or a folder of `predict`. Nothing in it is changed.

    `scope="validation"` gives the results of `run validate`. A table that is out of date is refused, unless `outdated`.
    """
    if scope not in (TEST, VALIDATION):
        raise InputError(f"scope must be {TEST!r} or {VALIDATION!r}, but is {scope!r}")
    path = Path(folder).expanduser()
    if not path.is_dir():
        raise InputError(f"There is no folder {path} (in {Path.cwd()})")
    if PredictedSlides(path).record.exists():
        return StoredPredictions(path, outdated)
    config = read_yaml(path / "config.yaml") if (path / "config.yaml").exists() else {}
    for results in (path / str(config.get("results", "results")), path):
        if Results(results).experiment_names():
            return StoredProject(results, scope, outdated)
    raise InputError(f"{path} is no project that has been run, no results folder and no folder of `lymphstage predict`")
