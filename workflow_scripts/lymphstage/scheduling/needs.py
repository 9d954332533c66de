"""What each task reads, what it writes, and the values that it uses.

Those values are its recipe. It holds only what can change the result, and users' files by their content alone.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from lymphstage.project.experiments import Experiment, ModelSource
from lymphstage.project.paths import TEST
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow, Source, Split
from lymphstage.scheduling.tasks import Task


class Needed(NamedTuple):
    inputs: list[Task]
    outputs: list[Path]
    recipe: dict[str, Any]


def goals_of(plan: Plan, scope: str) -> list[Task]:
    """Return the last tasks of a run that scores the test slides, or the val slides."""
    goals = [Task("report", scope=scope)]
    if scope == TEST:
        for name, experiment in plan.experiments.items():
            goals += [Task("stage", name), *_own(experiment.model, "fisher")]
    return goals


class Needs:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._results = plan, plan.results

    def of(self, task: Task) -> Needed:
        inputs, outputs, values = getattr(self, f"_{task.job}")(**self._plan.look_up(task.wildcards))
        return Needed(list(dict.fromkeys(inputs)), outputs, {"version": task.kind.version} | to_jsonable_python(values))

    def _mask(self, key: str, slide: SlideRow) -> Needed:
        recipe = {**_pixels(slide), "mask": _content(slide.mask), "tissue": self._plan.with_mask_key(key).method.tissue}
        return Needed([], [self._results.mask(key, slide.slide)], recipe)

    def _outlines(self, slide: SlideRow) -> Needed:
        return Needed([], [self._results.outlines(slide.slide)], _truth(slide) | {"classes": self._plan.outlines})

    def _cache(self, key: str, slide: SlideRow) -> Needed:
        experiment = self._plan.with_cache_key(key)
        method = experiment.method
        settings = {"cache": method.cache, "spacing_um": method.network.spacing_um, "reach_px": method.reach_px}
        inputs = [_mask_of(experiment, slide), *_outlines_of([slide])]
        return Needed(inputs, [self._results.cache(key, slide.slide)], _truth(slide) | settings)

    def _train(self, experiment: Experiment) -> Needed:
        method, folder = experiment.method, experiment.model.folder
        rows = self._plan.training_rows(experiment, Split.TRAIN, Split.VAL)
        inputs = _caches_of(experiment, rows)
        inputs += [task for parent in experiment.parents for task in _own(parent, "train")]
        inputs += [task for parent in experiment.ewc for task in _own(parent, "fisher")]
        recipe = {
            **method.model_dump(include={"tissue", "cache", "network", "augmentation"}),
            "training": method.training.model_dump(exclude=None if experiment.ewc else {"ewc_weight"}),
            "init": experiment.init and _model(experiment.init, experiment.init.folder.weights),
            "ewc": [_model(parent, parent.folder.fisher) for parent in experiment.ewc],
            "slides": {row.slide: _cells(row, "split") | _truth(row) | {"mask": _content(row.mask)} for row in rows},
        }
        return Needed(inputs, [folder.weights, folder.card], recipe)

    def _fisher(self, experiment: Experiment) -> Needed:
        inputs = [Task("train", experiment.name)]
        inputs += _caches_of(experiment, self._plan.training_rows(experiment, Split.TRAIN))
        inputs += [task for parent in experiment.parents for task in _own(parent, "fisher")]
        parents = [_model(parent, parent.folder.fisher) for parent in experiment.parents]
        recipe = {"fisher": experiment.method.fisher, "parents": parents}
        return Needed(inputs, [experiment.model.folder.fisher], recipe)

    def _map(self, experiment: Experiment, slide: SlideRow) -> Needed:
        model = experiment.model
        recipe = {
            **_pixels(slide),
            "model": _model(model, model.folder.weights),
            "network": model.network,
            "inference": experiment.method.inference,
            "threshold for skipping orientations": experiment.method.application.skip_below,
        }
        inputs = [_mask_of(experiment, slide), *_own(model, "train")]
        return Needed(inputs, [self._results.map(experiment.name, slide.slide)], recipe)

    def _detect(self, experiment: Experiment, slide: SlideRow) -> Needed:
        names = experiment.name, slide.slide
        outputs = [self._results.detections(*names), self._results.finding(*names)]
        inputs = [Task("map", experiment.name, slide=slide.slide)]
        return Needed(inputs, outputs, {"detection": experiment.method.detection})

    def _stager(self, experiment: Experiment) -> Needed:
        rows = self._plan.rows(Split.STAGE_TRAIN)
        recipe = {"stager": experiment.method.stager, "slides": {row.slide: _cells(row, "label") for row in rows}}
        recipe |= dict(experiment.method.application)
        inputs = [Task("train", experiment.name), *_findings_of(experiment, rows)]
        return Needed(inputs, [experiment.model.folder.stager, experiment.model.folder.settings], recipe)

    def _stage(self, experiment: Experiment) -> Needed:
        rows, model = self._plan.staged_rows(), experiment.model
        recipe = {
            "model": _model(model, model.folder.stager),
            "slides": {row.slide: _cells(row, "split", "patient", "node") for row in rows + self._plan.patient_rows()},
            "staging_schemes": self._plan.staged_datasets,
        }
        outputs = [
            self._results.slides(experiment.name),
            self._results.patients(experiment.name),
            self._results.submission(experiment.name),
        ]
        return Needed([*_findings_of(experiment, rows), *_own(model, "stager")], outputs, recipe)

    def _evaluate(self, experiment: Experiment, scope: str) -> Needed:
        rows, model = self._plan.scored_rows(scope), experiment.model
        inputs = _findings_of(experiment, rows) + _outlines_of(rows) + (_own(model, "stager") if scope == TEST else [])
        columns = "split", "cohort", "label", "patient", "node", "exhaustive"
        recipe = {
            "model": _model(model, model.folder.stager),
            "slides": {row.slide: _cells(row, *columns) | {"outlines": _content(row.annotation)} for row in rows},
            "staging_schemes": self._plan.staged_datasets,
            "metrics": self._plan.metrics,
        }
        return Needed(inputs, [self._results.evaluation(experiment.name, scope)], recipe)

    def _report(self, scope: str) -> Needed:
        inputs = [Task("evaluate", name, scope=scope) for name in self._plan.experiments]
        inputs += _outlines_of(self._plan.scored_rows(scope))
        for experiment in self._plan.experiments.values():
            inputs += _findings_of(experiment, self._plan.reported_rows(scope))
        outputs = [self._results.metrics(scope), self._results.report(scope)]
        return Needed(inputs, outputs, {"experiments": list(self._plan.experiments)})


def _mask_of(experiment: Experiment, row: SlideRow) -> Task:
    return Task("mask", key=experiment.mask_key, slide=row.slide)


def _outlines_of(rows: Iterable[SlideRow]) -> list[Task]:
    return [Task("outlines", slide=row.slide) for row in rows if row.annotation]


def _caches_of(experiment: Experiment, rows: Iterable[SlideRow]) -> list[Task]:
    return [Task("cache", key=experiment.cache_key, slide=row.slide) for row in rows]


def _findings_of(experiment: Experiment, rows: Iterable[SlideRow]) -> list[Task]:
    return [Task("detect", experiment.name, slide=row.slide) for row in rows]


def _own(model: ModelSource, job: str) -> list[Task]:
    """Return the task that makes a part of a model, unless the model comes from elsewhere."""
    return [Task(job, model.name)] if model.trained_here else []


def _model(model: ModelSource, file: Path) -> str:
    """Name a model's file by its content if it comes from elsewhere, or else by its experiment."""
    return model.fingerprints[file.name] if model.fingerprints else model.name


def _content(source: Source | None) -> str | None:
    return source.fingerprint if source else None


def _pixels(row: SlideRow) -> dict[str, object]:
    return {"slide file": row.file.fingerprint, "mpp": row.mpp}


def _truth(row: SlideRow) -> dict[str, object]:
    return _pixels(row) | {"outlines": _content(row.annotation), "label": row.positive, "exhaustive": row.exhaustive}


def _cells(row: SlideRow, *columns: str) -> dict[str, object]:
    return {column: getattr(row, column) for column in ("dataset", *columns)}
