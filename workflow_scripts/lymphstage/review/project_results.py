"""One experiment of a project, under review."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from lymphstage.engine.wiring import load_pipeline
from lymphstage.errors import InputError
from lymphstage.pipeline.tasks import Task
from lymphstage.project.hashes import fingerprint, key_of
from lymphstage.project.paths import SCRATCH, TEST
from lymphstage.project.plan import Plan
from lymphstage.project.rows import STAGED_SPLITS
from lymphstage.project.verdict_files import VerdictFolder
from lymphstage.report.wording import model_text
from lymphstage.review.results import Reviewable, SlideFiles
from lymphstage.scheduling.outdated import mark_outdated_unless_running
from lymphstage.staging import tables
from lymphstage.staging.calls import Call
from lymphstage.staging.falls import with_falls
from lymphstage.staging.findings import Finding
from lymphstage.staging.patients import Patient
from lymphstage.staging.schemes import SCHEMES
from lymphstage.staging.stored_calls import StoredCalls
from lymphstage.storage import from_cell, read_own_table, write_dated_table

NOT_RUN = Call(Finding.failure("it has not been run yet"))


class ProjectResults(Reviewable):
    def __init__(self, plan: Plan, experiment: str | None) -> None:
        self.model = experiment or min(plan.experiments.values(), key=lambda each: bool(each.folds)).name
        if self.model not in plan.experiments:
            raise InputError(f"There is no experiment {experiment!r}, only {', '.join(plan.experiments)}")
        self.title, self.verdicts = Path.cwd().name, VerdictFolder(plan.verdicts)
        self.threshold = plan.experiments[self.model].method.detection.threshold
        self.rows = plan.staged_rows_with_siblings(plan.experiments[self.model])
        self.schemes = {dataset: SCHEMES[name] for dataset, name in plan.staging_schemes.items()}
        self._plan, self._pipeline = plan, load_pipeline(plan)

        self._stored = Path(*self._pipeline.files_written(Task("stage", self.model))["calls"])
        try:
            self._made, stored = self._stored.stat().st_mtime_ns, StoredCalls.load(self._stored)
        except (FileNotFoundError, InputError) as error:
            raise InputError(
                f"{self.model} has no results of this release to review. Run `lymphstage run` first"
            ) from error
        weights = plan.experiments[self.model].model.folder.weights
        self.model_in_full = model_text(self.model, fingerprint(weights)) if weights.exists() else self.model
        # A rescan has the id of the scan that it replaces, and none of its results.
        current = {row.slide for row in self.rows if stored.scans.get(row.slide) == row.file.fingerprint}
        self.calls = {
            row.slide: stored.calls[row.slide] if row.slide in current else NOT_RUN
            for row in self.rows
            if row.split in STAGED_SPLITS
        }
        self.unreviewed = self.calls | {slide: call for slide, call in stored.unreviewed.items() if slide in current}

        self._since_the_run = self._fresh_scratch_folder()
        for path in self._since_the_run.glob("*.json"):
            self.calls |= StoredCalls.load(path).calls if path.stem in current else {}
        self._earlier = _rows_of(plan.results.patients(self.model))
        self._others_are_marked = False

    def _fresh_scratch_folder(self) -> Path:
        """It keeps the calls that have changed since the last run, so that a restart need not open their maps."""
        folder = SCRATCH / "review" / key_of(self._stored.resolve()) / str(self._made)
        for earlier in set(folder.parent.glob("*")) - {folder}:
            shutil.rmtree(earlier, ignore_errors=True)
        return folder

    def files(self, slide: str) -> SlideFiles:
        read = self._pipeline.files_read(Task("judge", self.model, slide=slide))
        (tumour,) = self._pipeline.outputs(Task("outlines", slide=slide))
        is_outlined = self._plan.slides[slide].annotation and Path(tumour).exists()
        heat, measures = (Path(str(*read[name])) for name in ("heat", "measures"))
        return SlideFiles(heat, measures, Path(tumour) if is_outlined else None)

    def is_superseded(self) -> bool:
        return self._stored.exists() and self._stored.stat().st_mtime_ns != self._made

    def save(self, slides: Collection[str], patients: Sequence[Patient]) -> None:
        results, rows = self._plan.results, {row.slide: row for row in self.rows}
        slide_cells = {slide: tables.slide_cells(slide, rows[slide].split, self.calls[slide]) for slide in slides}
        _replace_rows(results.slides(self.model), tables.SLIDE_COLUMNS, slide_cells)
        earlier = [self._earlier[each.patient] for each in patients if each.patient in self._earlier]
        patient_cells = {
            each.patient: tables.patient_cells(each, self.calls_of(each.patient))
            for each in with_falls(patients, earlier)
        }
        _replace_rows(results.patients(self.model), tables.PATIENT_COLUMNS, patient_cells)
        self._mark_the_others()
        for slide in slides:
            StoredCalls({slide: self.calls[slide]}, {}, {}).save(self._since_the_run / f"{slide}.json")

    def _mark_the_others(self) -> None:
        """The report and the other experiments' tables lack the verdicts until the next run."""
        results = self._plan.results
        if not self._others_are_marked:
            others = [name for name in results.experiment_names() if name != self.model]
            stale = [table(name) for name in others for table in (results.slides, results.patients)]
            mark_outdated_unless_running(
                [*stale, results.report(), results.report_index(TEST), results.report_parts(TEST)]
            )
            self._others_are_marked = True


def _rows_of(table: Path) -> dict[str, dict[str, str]]:
    """Return a table's rows by their first cell. One that is out of date has another name, and gives none."""
    rows = read_own_table(table) if table.exists() else []
    return {from_cell(next(iter(cells.values()))): cells for cells in rows}


def _replace_rows(table: Path, columns: Sequence[str], new: Mapping[str, Mapping[str, object]]) -> None:
    rows = _rows_of(table)
    if not rows.keys().isdisjoint(new):
        write_dated_table(
            table, columns, (dict.fromkeys(columns) | dict(new.get(name, cells)) for name, cells in rows.items())
        )
