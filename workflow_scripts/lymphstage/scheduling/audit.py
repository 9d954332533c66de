"""What each experiment is trained and tested on, and what a run would do."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from lymphstage.phrases import listed
from lymphstage.pipeline.graph import Pipeline
from lymphstage.pipeline.tasks import Task
from lymphstage.project.ensembles import ENSEMBLE_KEYS
from lymphstage.project.experiments import Experiment
from lymphstage.project.folds import FITTED_SPLITS, holds_out
from lymphstage.project.plan import Plan
from lymphstage.project.rows import STAGED_SPLITS, SlideRow, Split
from lymphstage.project.settings import Method
from lymphstage.scheduling.controller import Controller
from lymphstage.scheduling.jobs import summarise
from lymphstage.scheduling.machine import Machine
from lymphstage.scheduling.pending import Pending


class SplitCount(BaseModel):
    split: Split
    cohort: str
    slides: int
    patients: int
    slides_by_label: dict[str, int]
    patients_by_label: dict[str, int]


class FoldAudit(BaseModel):
    fold: str
    # Its held-out slides count as test slides.
    splits: list[SplitCount]


class ExperimentAudit(BaseModel):
    datasets: tuple[str, ...]
    model: str | None
    # What it starts from, what that started from, and so on.
    lineage: list[str]
    merged: list[str]
    ewc: list[str]
    retain: bool
    hard_negatives: str | None
    # With folds it is empty, and each fold has its own.
    splits: list[SplitCount]
    changed_settings: dict[str, dict[str, Any]]
    # Of an ensemble: each seed of each of its experiments.
    members: list[str]
    seeds: tuple[int, ...]
    folds: str | int | None
    each_fold: list[FoldAudit]
    # The names of its folders: one for each seed and fold.
    runs: list[str]


class Work(BaseModel):
    job: str
    experiment: str | None
    slides: list[str]
    network: bool
    reasons: list[str]
    summary: str


class Audit(BaseModel):
    faults: list[str] = []
    experiments: dict[str, ExperimentAudit] = {}
    pending: list[Work] = []
    warnings: list[str] = []
    submissions: int = 0
    disk_mb: int = 0


def audit(pipeline: Pipeline) -> Audit:
    plan, controller = pipeline.plan, Controller(pipeline, pipeline.targets["all"], Machine(cluster=True))
    pending, jobs = controller.survey.pending, controller.run.jobs.values()
    groups = defaultdict(list)
    for task in pending:
        groups[task.without_slide].append(task)
    networks = {job.first.without_slide for job in jobs if job.cost.network}
    absent = (task for task in pending if not os.access(pipeline.outputs(task)[0], os.F_OK))
    return Audit(
        experiments={name: _experiment(plan, runs) for name, runs in plan.runs_by_experiment.items()},
        pending=[_work(sorted(tasks), pending, group in networks) for group, tasks in groups.items()],
        warnings=[*_warnings(pipeline, pending), *dict.fromkeys(_fold_warnings(plan)), *controller.notices()],
        submissions=len(jobs),
        disk_mb=round(sum(pipeline.cost(task, on_gpu=True).disk_mb for task in absent)),
    )


def _experiment(plan: Plan, runs: Sequence[Experiment]) -> ExperimentAudit:
    def named(name: str) -> str:
        """Return the config's name of the experiment that a run belongs to."""
        return plan.experiments[name].run.experiment if name in plan.experiments else name

    def counts(run: Experiment) -> list[SplitCount]:
        learners = [plan.experiments[name] for name in run.members] or [run]
        seen = {row for each in learners for row in plan.training_rows(each, Split.TRAIN, Split.VAL)}
        return list(_counts([*seen, *plan.rows(*STAGED_SPLITS, of=run)]))

    experiment = runs[0]
    lineage, parent = [], experiment.init
    while parent:
        lineage.append(named(parent.name))
        parent = plan.experiments[parent.name].init if parent.trained_here else None
    defaults, folds = Method().model_dump(), {run.fold: run for run in runs}
    return ExperimentAudit(
        datasets=experiment.datasets,
        model=None if experiment.model.trained_here else experiment.model.name,
        lineage=lineage,
        merged=[named(parent.name) for parent in experiment.merged],
        ewc=[named(parent.name) for parent in experiment.ewc],
        retain=experiment.retain,
        hard_negatives=experiment.hard_negatives and named(experiment.hard_negatives),
        splits=[] if experiment.folds else counts(experiment),
        changed_settings={
            f"{section}.{name}": {"value": value, "default": defaults[section][name]}
            for section, values in experiment.method.model_dump().items()
            for name, value in values.items()
            if value != defaults[section][name] and not (name == "seed" and experiment.seeds)
            if section in ENSEMBLE_KEYS or not experiment.members
        },
        members=[plan.experiments[name].run.replicate for name in experiment.members],
        seeds=experiment.seeds,
        folds=experiment.folds,
        each_fold=[FoldAudit(fold=fold, splits=counts(run)) for fold, run in folds.items() if fold],
        runs=[run.name for run in runs],
    )


def _counts(rows: Sequence[SlideRow]) -> Iterator[SplitCount]:
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: (list(Split).index(row.split), row.cohort, row.slide)):
        groups[row.split, row.cohort].append(row)
    for (split, cohort), members in groups.items():
        labelled_patients = {(row.label, row.patient) for row in members if row.label and row.patient}
        yield SplitCount(
            split=split,
            cohort=cohort,
            slides=len(members),
            patients=len({row.patient for row in members if row.patient}),
            slides_by_label=Counter(row.label for row in members if row.label),
            patients_by_label=Counter(label for label, _ in sorted(labelled_patients)),
        )


def _work(tasks: list[Task], pending: dict[Task, Pending], network: bool) -> Work:
    return Work(
        job=tasks[0].step.partition("/")[0],
        experiment=tasks[0].experiment or None,
        slides=[task.slide for task in tasks if task.slide],
        network=network,
        reasons=list(dict.fromkeys(reason for task in tasks for reason in pending[task].reasons)),
        summary=summarise(tasks, pending),
    )


def _warnings(pipeline: Pipeline, pending: dict[Task, Pending]) -> Iterator[str]:
    plan = pipeline.plan
    for name in plan.experiments:
        weights = plan.results.model(name).weights
        task = pipeline.maker_of(str(weights))
        if task in pending and weights.exists():
            remade = "put together again" if plan.experiments[name].members else "retrained"
            yield f"{name} will be {remade}: {'; '.join(pending[task].reasons)}. Its model stays in kept_models"
    for name in plan.results.experiment_names():
        folder, experiment = plan.results.model(name), plan.experiments.get(name)
        if not experiment:
            yield f"{plan.results.experiment(name)} has left the config. A run marks its tables as out of date"
        if not experiment or not experiment.method.rehearsal.stored_patches:
            for copy in sorted(folder.kept_models.glob(f"*/{folder.rehearsal.name}")):
                yield f"{copy} still holds patients' pixels, although {name} stores no patches now"
    used = {dataset for experiment in plan.experiments.values() for dataset in experiment.datasets}
    for dataset, number in Counter(row.dataset for row in plan.rows(Split.TRAIN)).items():
        if used and dataset not in used:
            yield f"No experiment trains on {dataset!r}, which has {number} of the train slides"


def _fold_warnings(plan: Plan) -> Iterator[str]:
    for name, runs in plan.runs_by_experiment.items():
        if not (folds := runs[0].folds):
            continue
        outside = [row for row in plan.slides.values() if not any(holds_out(each.run, row) for each in runs)]
        if fitted := [row.slide for row in outside if row.split in FITTED_SPLITS]:
            yield f"Without a {folds}, these are never held out, and every fold is fitted on them: {listed(fitted)}"
        if unjudged := [row.slide for row in outside if row.split not in FITTED_SPLITS]:
            yield f"These are in no fold by {folds}, so none of those folds judges them: {listed(unjudged)}"
        if runs[0].trains_tissue:
            yield f"The folds of {name} share one tissue network, which has learnt from the masks of all of them"
