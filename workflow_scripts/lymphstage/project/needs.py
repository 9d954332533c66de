"""What each job depends on: the results that it reads, and the values that it uses.

The sheet, the config and the users' files are never inputs, whose times Snakemake would watch. A job's values are one
JSON text, its recipe, and it reruns when that changes.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lymphstage.project.experiments import Experiment, ModelSource
from lymphstage.project.fingerprints import canonical
from lymphstage.project.paths import TEST
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow, Source, Split
from lymphstage.storage import read_json, write_json

# Raise a job's version when a change to the code changes its results.
VERSIONS = {
    "mask": 1,
    "outlines": 1,
    "cache": 1,
    "train": 1,
    "fisher": 1,
    "map": 1,
    "detect": 1,
    "stager": 1,
    "stage": 1,
    "evaluate": 1,
    "report": 1,
}

Wildcards = Mapping[str, str]
Needed = tuple[list[Path], dict[str, Any]]


@dataclass(frozen=True)
class Needs:
    plan: Plan

    def inputs(self, job: str, wildcards: Wildcards) -> list[Path]:
        return self._of(job, wildcards)[0]

    def recipe(self, job: str, wildcards: Wildcards) -> str:
        return canonical(self._of(job, wildcards)[1])

    def record(self, job: str, wildcards: Wildcards) -> None:
        """Note what a finished job was made from. Unlike Snakemake's own note, this one stays with the results."""
        write_json(self.plan.results.record(job, wildcards), "record", self._record(job, wildcards))

    def changed(self, job: str, wildcards: Wildcards) -> bool:
        path = self.plan.results.record(job, wildcards)
        return path.exists() and read_json(path, "record") != self._record(job, wildcards)

    def _record(self, job: str, wildcards: Wildcards) -> dict[str, Any]:
        inputs, values = self._of(job, wildcards)
        names = sorted(str(path.relative_to(self.plan.results.root)) for path in inputs)
        return {"recipe": json.loads(canonical(values)), "inputs": names}

    def _of(self, job: str, wildcards: Wildcards) -> Needed:
        inputs, values = getattr(self, f"_{job}")(**self.plan.look_up(wildcards))
        return list(dict.fromkeys(inputs)), {"version": VERSIONS[job], **values}

    def _mask(self, key: str, slide: SlideRow) -> Needed:
        return [], {"pixels": _pixels(slide), "mask": _content(slide.mask)}

    def _outlines(self, slide: SlideRow) -> Needed:
        values = {"pixels": _pixels(slide), "annotation": _content(slide.annotation), "positive": slide.positive}
        return [], values | {"exhaustive": slide.exhaustive}

    def _cache(self, key: str, slide: SlideRow) -> Needed:
        mask = self.plan.results.mask(self.plan.with_cache_key(key).mask_key, slide.slide)
        return [mask, *self._outline_files([slide])], self._outlines(slide)[1]

    def _train(self, experiment: Experiment) -> Needed:
        method, rows = experiment.method, self.plan.training_rows(experiment, Split.TRAIN, Split.VAL)
        inputs = self._caches(experiment, rows)
        inputs += [parent.folder.weights for parent in experiment.parents if parent.trained_here]
        inputs += [parent.folder.fisher for parent in experiment.ewc if parent.trained_here]
        return inputs, {
            "network": method.network,
            "augmentation": method.augmentation,
            "training": method.training.model_dump(exclude=None if experiment.ewc else {"ewc_weight"}),
            "init": experiment.init and _model(experiment.init, experiment.init.folder.weights),
            "ewc": [_model(parent, parent.folder.fisher) for parent in experiment.ewc],
            "slides": {row.slide: [row.dataset, row.split] for row in rows},
        }

    def _fisher(self, experiment: Experiment) -> Needed:
        inputs = [experiment.model.folder.weights]
        inputs += self._caches(experiment, self.plan.training_rows(experiment, Split.TRAIN))
        inputs += [parent.folder.fisher for parent in experiment.parents if parent.trained_here]
        parents = [_model(parent, parent.folder.fisher) for parent in experiment.parents]
        return inputs, {"fisher": experiment.method.fisher, "parents": parents}

    def _map(self, experiment: Experiment, slide: SlideRow) -> Needed:
        model = experiment.model
        inputs = [self.plan.results.mask(experiment.mask_key, slide.slide), *_made(model, model.folder.weights)]
        return inputs, {
            "pixels": _pixels(slide),
            "weights": _model(model, model.folder.weights),
            "network": model.network,
            "inference": experiment.method.inference,
        }

    def _detect(self, experiment: Experiment, slide: SlideRow) -> Needed:
        return [self.plan.results.map(experiment.name, slide.slide)], {"detection": experiment.method.detection}

    def _stager(self, experiment: Experiment) -> Needed:
        rows = self.plan.rows(Split.STAGE_TRAIN)
        labels = {row.slide: row.label for row in rows}
        inputs = [experiment.model.folder.weights, *self._findings(experiment, rows)]
        return inputs, {"stager": experiment.method.stager, "labels": labels}

    def _stage(self, experiment: Experiment) -> Needed:
        rows, stager = self.plan.staged_rows(), experiment.model.folder.stager
        rows_seen = rows + self.plan.patient_rows()
        return [*self._findings(experiment, rows), *_made(experiment.model, stager)], {
            "stager": _model(experiment.model, stager),
            "slides": {row.slide: [row.dataset, row.split, row.patient, row.node] for row in rows_seen},
            "staged_datasets": self.plan.staged_datasets,
        }

    def _evaluate(self, experiment: Experiment, scope: str) -> Needed:
        rows, stager = self.plan.scored_rows(scope), experiment.model.folder.stager
        inputs = [self.plan.results.detections(experiment.name, row.slide) for row in rows]
        inputs += self._findings(experiment, rows) + self._outline_files(rows)
        return inputs + (_made(experiment.model, stager) if scope == TEST else []), {
            "stager": _model(experiment.model, stager),
            "slides": {
                row.slide: [row.dataset, row.split, row.cohort, row.label, row.patient, row.node, row.exhaustive]
                for row in rows
            },
            "staged_datasets": self.plan.staged_datasets,
            "metrics": self.plan.metrics,
        }

    def _report(self, scope: str) -> Needed:
        inputs = [self.plan.results.evaluation(name, scope) for name in self.plan.experiments]
        for experiment in self.plan.experiments.values():
            inputs += self._findings(experiment, self.plan.reported_rows(scope))
        return inputs, {"experiments": list(self.plan.experiments)}

    def _caches(self, experiment: Experiment, rows: Iterable[SlideRow]) -> list[Path]:
        key = experiment.cache_key
        return [self.plan.results.cache(key, row.slide) for row in rows]

    def _findings(self, experiment: Experiment, rows: Iterable[SlideRow]) -> list[Path]:
        return [self.plan.results.finding(experiment.name, row.slide) for row in rows]

    def _outline_files(self, rows: Iterable[SlideRow]) -> list[Path]:
        return [self.plan.results.outlines(row.slide) for row in rows if row.annotation]


def _content(source: Source | None) -> str | None:
    return source.fingerprint if source else None


def _pixels(row: SlideRow) -> list[object]:
    return [row.file.fingerprint, row.mpp]


def _made(model: ModelSource, file: Path) -> list[Path]:
    return [file] if model.trained_here else []


def _model(model: ModelSource, file: Path) -> str:
    """Name a model's file by its content if it comes from elsewhere, or else by its experiment."""
    return model.fingerprints[file.name] if model.fingerprints else model.path.parent.name
