"""What each experiment is trained and tested on, and what a run would do."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from lymphstage.project.experiments import Experiment
from lymphstage.project.paths import TEST
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow, Split
from lymphstage.project.settings import Method
from lymphstage.scheduling.costs import cost_of, runs_network
from lymphstage.scheduling.jobs import pack, summarise
from lymphstage.scheduling.machine import Machine
from lymphstage.scheduling.needs import Needs, goals_of
from lymphstage.scheduling.pending import Pending, find_pending
from lymphstage.scheduling.tasks import Task


class SplitCount(BaseModel):
    split: Split
    cohort: str
    slides: int
    patients: int
    slides_by_label: dict[str, int]
    patients_by_label: dict[str, int]


class ExperimentAudit(BaseModel):
    datasets: tuple[str, ...]
    model: str | None
    # What it starts from, what that started from, and so on.
    lineage: list[str]
    ewc: list[str]
    retain: bool
    hard_negatives: str | None
    splits: list[SplitCount]
    changed_settings: dict[str, dict[str, Any]]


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


def audit(plan: Plan) -> Audit:
    pending = find_pending(plan, goals_of(plan, TEST))
    groups = defaultdict(list)
    for task in pending:
        groups[task._replace(slide="")].append(task)
    needs = Needs(plan)
    absent = (task for task in pending if not needs.of(task).outputs[0].exists())
    return Audit(
        experiments={name: _experiment(plan, each) for name, each in plan.experiments.items()},
        pending=[_work(plan, sorted(tasks), pending) for tasks in groups.values()],
        warnings=list(_warnings(plan, pending)),
        submissions=len(pack(plan, pending, Machine(cluster=True))),
        disk_mb=round(sum(cost_of(plan, task, on_gpu=True).disk_mb for task in absent)),
    )


def _experiment(plan: Plan, experiment: Experiment) -> ExperimentAudit:
    lineage, parent = [], experiment.init
    while parent:
        lineage.append(parent.name)
        parent = plan.experiments[parent.name].init if parent.trained_here else None
    trained_here = experiment.model.trained_here
    rows = plan.training_rows(experiment, Split.TRAIN, Split.VAL)
    rows += plan.staged_rows()
    defaults = Method().model_dump()
    return ExperimentAudit(
        datasets=experiment.datasets,
        model=None if trained_here else experiment.model.name,
        lineage=lineage,
        ewc=[parent.name for parent in experiment.ewc],
        retain=experiment.retain,
        hard_negatives=experiment.hard_negatives,
        splits=list(_counts(rows)),
        changed_settings={
            f"{section}.{name}": {"value": value, "default": defaults[section][name]}
            for section, values in experiment.method.model_dump().items()
            for name, value in values.items()
            if value != defaults[section][name]
        },
    )


def _counts(rows: Sequence[SlideRow]) -> Iterator[SplitCount]:
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: (list(Split).index(row.split), row.cohort)):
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


def _work(plan: Plan, tasks: list[Task], pending: dict[Task, Pending]) -> Work:
    return Work(
        job=tasks[0].job,
        experiment=tasks[0].experiment or None,
        slides=[task.slide for task in tasks if task.slide],
        network=any(runs_network(plan, task) for task in tasks),
        reasons=list(dict.fromkeys(reason for task in tasks for reason in pending[task].reasons)),
        summary=summarise(tasks, pending),
    )


def _warnings(plan: Plan, pending: dict[Task, Pending]) -> Iterator[str]:
    for name, experiment in plan.experiments.items():
        if (task := Task("train", name)) in pending and experiment.model.folder.weights.exists():
            yield f"{name} will be retrained: {'; '.join(pending[task].reasons)}. Its model stays in kept_models"
    used = {dataset for experiment in plan.experiments.values() for dataset in experiment.datasets}
    for dataset, number in Counter(row.dataset for row in plan.rows(Split.TRAIN)).items():
        if used and dataset not in used:
            yield f"No experiment trains on {dataset!r}, which has {number} of the train slides"
