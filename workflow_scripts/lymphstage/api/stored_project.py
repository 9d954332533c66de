"""A project's results, in a notebook."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from lymphstage.api.frames import read_frame, typed
from lymphstage.api.plots import Backdrop
from lymphstage.api.stored import FROM_THE_SHEET, PATIENTS, SLIDES, StoredResults
from lymphstage.errors import InputError
from lymphstage.metrics.study import COLUMNS, CURVES
from lymphstage.project.archive import Archive
from lymphstage.project.paths import TEST, VALIDATION, Results, outdated
from lymphstage.project.rows import Source
from lymphstage.project.runs import ExperimentRun
from lymphstage.quality.doubts import Doubt
from lymphstage.report.pictures import Box
from lymphstage.staging.stored_calls import StoredCalls
from lymphstage.storage import MADE, parse_json


class StoredProject(StoredResults):
    def __init__(self, path: Path, scope: str, take_outdated: bool) -> None:
        super().__init__(path, take_outdated)
        self._results, self._scope = Results(self.path), scope
        self._parts = self._results.report_parts(scope)
        if not self._runs:
            remedy = "`lymphstage run validate` makes them"
            if scope == TEST:
                remedy = f'`lymphstage run` makes them. For those of `run validate`, give scope="{VALIDATION}"'
            raise InputError(f"{path} has no {scope} results. {remedy}")

    @cached_property
    def _reported(self) -> pd.DataFrame:
        """The slides of the last report, which has their cells from the sheet."""
        table = self._parts / "slides.csv"
        found = (read_frame(path, SLIDES) for path in (table, outdated(table)) if path.exists())
        return _with_runs(next(found, typed(pd.DataFrame(), SLIDES)))

    @cached_property
    def _runs(self) -> list[ExperimentRun]:
        """An experiment that has left the config keeps its folder, but is in no later report."""
        results = self._results
        current = [name for name in results.experiment_names() if self._scope == TEST and results.slides(name).exists()]
        reported = list(self._reported["run"].unique())
        return [ExperimentRun.stored(results, name) for name in dict.fromkeys(reported + current)]

    def _slides(self) -> pd.DataFrame:
        if self._scope != TEST:
            return _with_runs(self._read(self._parts / "slides.csv", SLIDES))
        # Readers' verdicts reach a run's own table at once, and the report's only with the next run.
        slides = self._of_each_run(self._results.slides, SLIDES)
        sheet = self._reported.drop_duplicates("slide").set_index("slide").reindex(slides["slide"])
        return slides.assign(**{column: sheet[column].array for column in FROM_THE_SHEET})

    def _patients(self) -> pd.DataFrame:
        return self._of_each_run(self._results.patients, PATIENTS) if self._scope == TEST else super()._patients()

    def _of_each_run(self, table_of: Callable[[str], Path], columns: tuple[str, ...]) -> pd.DataFrame:
        tables = [
            self._read(table_of(run.name), columns).assign(
                experiment=run.experiment, seed=run.seed, fold=run.fold, run=run.name
            )
            for run in self._runs
        ]
        kinds = {"experiment": "str", "seed": "Int64", "fold": "str", "run": "str"}
        return pd.concat([table.astype(kinds) for table in tables], ignore_index=True)

    def _table(self, name: str) -> pd.DataFrame:
        path, columns = self._parts / f"{name}.csv", (*COLUMNS[name], MADE)
        if name == "metrics" or path.exists() or outdated(path).exists():
            return self._read(path, columns)
        # Where the metrics are there and another table is not, the first release wrote them.
        self._table("metrics")
        if name == "curves":
            return typed(self._released_curves(), columns)
        raise InputError(f"An earlier release wrote {self.path}, without {path.name}. Run the project once")

    def _released_curves(self) -> pd.DataFrame:
        points = [
            (run.name, metric["cohort"], CURVES[metric["metric"]], x, y)
            for run in self._runs
            for metric in parse_json(self._results.experiment(run.name) / f"{self._scope}.json")["metrics"]
            for x, y in zip(*metric["curve"] or (), strict=True)
        ]
        return pd.DataFrame(points, columns=["experiment", "cohort", "curve", "x", "y"])

    def _folder_of(self, run: str) -> Path:
        return self._results.experiment(run)

    def _thumbnail(self, slide: str) -> Backdrop | None:
        picture, box = self._results.thumbnail(slide)
        if not picture.exists():
            return None
        with Image.open(picture) as image:
            return Backdrop(np.asarray(image), Box.load(box))

    def _scan(self, slide: str) -> Source | None:
        return Archive(self._results).latest(slide)

    def _doubts(self, run: str, slide: str) -> tuple[Doubt, ...]:
        path = self._results.calls(run)
        calls = StoredCalls.load(path).calls if self._scope == TEST and path.exists() else {}
        return calls[slide].doubts if slide in calls else ()


def _with_runs(slides: pd.DataFrame) -> pd.DataFrame:
    """In the first release, each experiment was one run."""
    return slides.assign(run=slides["run"].fillna(slides["experiment"]))
