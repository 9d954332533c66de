"""Repeating experiments over seeds and folds. A child follows its parents in both."""

import functools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from lymphstage.errors import InputError, refuse
from lymphstage.phrases import listed
from lymphstage.project.config import Config, ExperimentEntry
from lymphstage.project.experiments import Experiment
from lymphstage.project.folds import divide, seen_by
from lymphstage.project.model_sources import ModelSource
from lymphstage.project.paths import Results
from lymphstage.project.rows import ID_PATTERN, ID_RULE, SlideRow
from lymphstage.project.runs import ExperimentRun


def with_repeats(
    experiment: Experiment, entry: ExperimentEntry, config: Config, earlier: Mapping[str, Experiment]
) -> Experiment:
    """Its own `seeds` and `folds` hold, or else its parents', or else the project's."""
    if not experiment.model.trained_here:
        return experiment
    parents = [earlier[name] for name in experiment.builds_on]
    seeds, folds = _seeds(experiment, entry, config, parents), _folds(entry, config, parents)
    return experiment.model_copy(update={"seeds": seeds or (), "folds": folds})


def _seeds(
    experiment: Experiment, entry: ExperimentEntry, config: Config, parents: Sequence[Experiment]
) -> tuple[int, ...] | None:
    if experiment.own_seed is None:
        if entry.seeds:
            raise InputError("seeds: a ridge head is solved exactly, so each seed would give the same one")
        return None
    seeded = [parent for parent in parents if parent.seeds]
    if entry.seeds:
        for parent in seeded:
            if lacking := [str(seed) for seed in entry.seeds if seed not in parent.seeds]:
                raise InputError(f"seeds: it follows {parent.name} seed by seed, which lacks {listed(lacking)}")
        return entry.seeds
    if len({parent.seeds for parent in seeded}) > 1:
        names = listed([parent.name for parent in seeded])
        raise InputError(f"it builds on {names}, whose seeds differ. Give it `seeds` that each of them has")
    if seeded:
        return seeded[0].seeds
    return None if "seeds" in entry.model_fields_set else config.seeds


def _folds(entry: ExperimentEntry, config: Config, parents: Sequence[Experiment]) -> str | int | None:
    folds = entry.folds
    for parent in (parent for parent in parents if parent.folds):
        if folds not in (None, parent.folds):
            raise InputError(f"it has `folds: {folds}`, but builds on {parent.name}, which has `folds: {parent.folds}`")
        folds = parent.folds
    return folds if folds or "folds" in entry.model_fields_set else config.folds


def runs_of(experiments: Mapping[str, Experiment], rows: Sequence[SlideRow], results: Results) -> dict[str, Experiment]:
    """Return each run as an experiment of its own, by its name."""
    faults: list[str] = []
    divided = functools.cache(functools.partial(divide, rows))
    runs = []
    for experiment in experiments.values():
        try:
            held_out: Mapping = divided(experiment.folds) if experiment.folds else {None: ()}
        except InputError as error:
            faults.append(f"experiments.{experiment.name}.folds: {error}")
            continue
        for seed, fold in product(_seeds_of(experiment), held_out):
            run = _run_of(experiment, seed, fold).model_copy(update={"held_out": held_out[fold]})
            runs.append(_following(experiment, run, experiments, results))
    refuse("The config", [*faults, *_name_faults(runs)])
    return {each.name: each for each in runs}


def sheets_of(runs: Mapping[str, Experiment], rows: Sequence[SlideRow]) -> dict[str, Sequence[SlideRow]]:
    """Return the sheet as each run sees it. The runs of one fold share theirs."""
    distinct: dict[tuple, ExperimentRun] = {(each.folds, each.fold): each.run for each in runs.values() if each.folds}
    sheets = {fold: list(seen_by(run, rows)) for fold, run in distinct.items()}
    return {name: sheets.get((each.folds, each.fold), rows) for name, each in runs.items()}


def _seeds_of(experiment: Experiment) -> Sequence[int | None]:
    return experiment.seeds or [None]


def _run_of(experiment: Experiment, seed: int | None, fold: str | None) -> ExperimentRun:
    """Return its run for a seed and a fold. It may have only one for all seeds, or for all folds."""
    seed, fold = seed if experiment.seeds else None, fold if experiment.folds else None
    return ExperimentRun.of(experiment.name, seed, experiment.own_seed, experiment.folds, fold)


def _following(
    experiment: Experiment, run: ExperimentRun, experiments: Mapping[str, Experiment], results: Results
) -> Experiment:
    def name_of(parent: str) -> str:
        return _run_of(experiments[parent], run.seed, run.fold).name

    def source(model: ModelSource) -> ModelSource:
        path = results.model(name_of(model.name)).path if model.trained_here else model.path
        return model.model_copy(update={"path": path})

    if run.is_plain and not experiment.members:
        return experiment
    members = (
        _following(member, _run_of(member, seed, run.fold), experiments, results)
        for member in map(experiments.__getitem__, experiment.members)
        for seed in _seeds_of(member)
    )
    method = experiment.method
    return experiment.model_copy(
        update={
            "name": run.name,
            "repeat": None if run.is_plain else run,
            "members": {each.name: each.model for each in members},
            "method": method if run.seed is None or run.seed == experiment.own_seed else method.seeded(run.seed),
            "model": source(experiment.model),
            "init": experiment.init and source(experiment.init),
            "merged": tuple(map(source, experiment.merged)),
            "ewc": tuple(map(source, experiment.ewc)),
            "hard_negatives": experiment.hard_negatives and name_of(experiment.hard_negatives),
        }
    )


def _name_faults(runs: Sequence[Experiment]) -> Iterator[str]:
    uses = Counter(each.name.lower() for each in runs)
    for run in (each.run for each in runs if each.name != each.run.experiment):
        if uses[run.name.lower()] > 1:
            yield f"experiments.{run.experiment}: its run {run.name} has the name of another experiment. Rename one"
        elif not re.fullmatch(ID_PATTERN, run.name):
            yield f"experiments.{run.experiment}: the name of its run {run.name} {ID_RULE}"
