"""What every folder of results gives a notebook: its tables as DataFrames, and its maps over their slides."""

from abc import ABC, abstractmethod
from functools import cached_property
from os import PathLike
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from lymphstage.api.frames import lesion_frame, read_frame, typed
from lymphstage.api.plots import Backdrop, Point, backdrop_of, plot_map, title_of
from lymphstage.errors import InputError
from lymphstage.inference.maps import LikelihoodMap, placement_of
from lymphstage.metrics.study import COLUMNS
from lymphstage.phrases import listed
from lymphstage.project.fingerprints import Fingerprints
from lymphstage.project.paths import exports, outdated
from lymphstage.project.rows import Source
from lymphstage.quality.doubts import Doubt
from lymphstage.report.exports import read_lesions
from lymphstage.slides.reader import Slide
from lymphstage.staging.detections import Detections
from lymphstage.staging.findings import FAILED, OK
from lymphstage.staging.tables import PATIENT_COLUMNS, SLIDE_COLUMNS
from lymphstage.storage import MADE

RUN_COLUMNS = ("experiment", "seed", "fold", "run")
FROM_THE_SHEET = ("patient", "cohort", "label")
SLIDES = (*RUN_COLUMNS, "slide", *FROM_THE_SHEET, *SLIDE_COLUMNS, MADE)
PATIENTS = (*RUN_COLUMNS, *PATIENT_COLUMNS, MADE)


class StoredResults(ABC):
    """Each table is read when it is first used. One that this kind of folder lacks has its columns and no rows."""

    def __init__(self, path: Path, take_outdated: bool) -> None:
        self.path, self._take_outdated = path.absolute(), take_outdated

    def __repr__(self) -> str:
        return f"<results in {self.path}: slides, patients, lesions, metrics, curves, comparisons and more>"

    @cached_property
    def slides(self) -> pd.DataFrame:
        """A row for each slide and run. Only the status `ok` makes a category final."""
        return self._slides()

    @cached_property
    def patients(self) -> pd.DataFrame:
        """A row for each patient and run."""
        return self._patients()

    @cached_property
    def lesions(self) -> pd.DataFrame:
        """Each region of a map that reaches the detection threshold, whether or not it counts for the category."""
        mapped = self.slides[self.slides["score"].notna()]
        found = [
            list(read_lesions(exports(self._folder_of(run), slide)[0], *placement_of(self._map_file(run, slide))))
            for run, slide in zip(mapped["run"], mapped["slide"], strict=True)
        ]
        owners = mapped.loc[mapped.index.repeat(list(map(len, found))), [*RUN_COLUMNS, "slide"]]
        return owners.reset_index(drop=True).join(lesion_frame(lesion for each in found for lesion in each))

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """A row for each experiment, cohort and metric: the mean over seeds, with the folds pooled."""
        return self._table("metrics")

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The points of the FROC, ROC and calibration curves. Those without a seed are the experiment's own."""
        return self._table("curves")

    @cached_property
    def replicates(self) -> pd.DataFrame:
        """Each seed's metrics."""
        return self._table("replicates")

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The metrics of each fold, and of each value in the columns of `metrics.by`."""
        return self._table("groups")

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Each experiment's metrics minus each other's, paired."""
        return self._table("comparisons")

    @cached_property
    def missed(self) -> pd.DataFrame:
        """The positive slides that a model did not call positive."""
        return self._table("missed")

    @cached_property
    def outlined_lesions(self) -> pd.DataFrame:
        """The true lesions, each with the likelihood of the best detection on it."""
        return self._table("lesions")

    def map(self, slide: str, run: str | None = None) -> LikelihoodMap:
        """Return a slide's map. `run` is a value of that column, and is needed if several runs have the slide."""
        return LikelihoodMap.load(self._map_file(self._row(slide, run)["run"], slide))

    def plot(
        self,
        slide: str,
        run: str | None = None,
        *,
        around_um: Point | None = None,
        side_um: float = 1000,
        file: str | PathLike | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw a slide's map over it: whole, or a square around an x and a y. `file` is where the slide lies now."""
        row = self._row(slide, run)
        heat = self.map(slide, row["run"])
        if around_um is not None or file or not (backdrop := self._thumbnail(slide)):
            with Slide(self._slide_file(slide, file), heat.mpp) as image:
                backdrop = backdrop_of(image, around_um, side_um)
        detections = Detections.load(self._folder_of(row["run"]) / f"detections/{slide}.csv", heat.mpp)
        title = title_of(slide, None if pd.isna(row["category"]) else row["category"], row["status"])
        # A reader may have settled the doubts since they were stored.
        doubts = () if row["status"] == OK else self._doubts(row["run"], slide)
        return plot_map(backdrop, heat, detections, doubts, title, ax)

    def _row(self, slide: str, run: str | None) -> pd.Series:
        rows = self.slides[self.slides["slide"] == slide]
        if rows.empty:
            raise InputError(f"{self.path} has no slide {slide!r}. It has {listed(sorted(set(self.slides['slide'])))}")
        chosen = rows if run is None else rows[rows["run"] == run]
        if len(chosen) != 1:
            raise InputError(f"Name the run, as one of those that have {slide}: {listed(list(rows['run']))}")
        row = chosen.iloc[0]
        if row["status"].startswith(FAILED):
            raise InputError(f"{slide} has no map, since it has {row['status']}")
        return row

    def _map_file(self, run: str, slide: str) -> Path:
        if not (path := self._folder_of(run) / f"maps/{slide}.h5").exists():
            raise InputError(f"The map {path} is missing")
        return path

    def _slide_file(self, slide: str, given: str | PathLike | None) -> Path:
        if given:
            return Path(given)
        scan = self._scan(slide)
        if not scan or not scan.path.exists() or Fingerprints().slide(scan.path).fingerprint != scan.fingerprint:
            known = f"is no longer at {scan.path}" if scan else "lies at no known place"
            raise InputError(f"The scan of {slide} {known}. Give its path as `file`")
        return scan.path

    def _read(self, path: Path, columns: tuple[str, ...]) -> pd.DataFrame:
        if path.exists():
            return read_frame(path, columns)
        if not outdated(path).exists():
            raise InputError(f"There is no {path}. Finish the run that makes it")
        if not self._take_outdated:
            raise InputError(
                f"{path} is out of date, since the project has changed. "
                "Run it again, or open the results with outdated=True"
            )
        return read_frame(outdated(path), columns)

    def _table(self, name: str) -> pd.DataFrame:
        return typed(pd.DataFrame(), (*COLUMNS[name], MADE))

    def _patients(self) -> pd.DataFrame:
        return typed(pd.DataFrame(), PATIENTS)

    def _thumbnail(self, slide: str) -> Backdrop | None:
        return None

    @abstractmethod
    def _slides(self) -> pd.DataFrame: ...

    @abstractmethod
    def _folder_of(self, run: str) -> Path: ...

    @abstractmethod
    def _scan(self, slide: str) -> Source | None: ...

    @abstractmethod
    def _doubts(self, run: str, slide: str) -> tuple[Doubt, ...]: ...
