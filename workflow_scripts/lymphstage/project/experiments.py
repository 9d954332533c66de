"""Resolving the config's experiments: their settings, and the models that they build on."""

import graphlib
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from lymphstage.errors import InputError, refuse
from lymphstage.project.config import Config, ExperimentEntry, checked, merged
from lymphstage.project.hashes import fingerprint, key_of
from lymphstage.project.model_folder import ModelFolder
from lymphstage.project.paths import Results
from lymphstage.project.rows import ID_PATTERN, ID_RULE, SlideRow, Split
from lymphstage.project.settings import Application, Method, NetworkSettings, Section

APPLIED_MODEL_KEYS = {"model", *Application.model_fields}


class ModelSource(Section):
    """A model folder that this workflow trains, or one from elsewhere, known by its files' fingerprints."""

    path: Path
    network: NetworkSettings
    fingerprints: dict[str, str] | None = None

    @property
    def folder(self) -> ModelFolder:
        return ModelFolder(self.path)

    @property
    def name(self) -> str:
        return self.path.parent.name if self.trained_here else str(self.path)

    @property
    def trained_here(self) -> bool:
        return self.fingerprints is None


class Experiment(Section):
    name: str
    method: Method
    model: ModelSource
    datasets: tuple[str, ...] = ()
    init: ModelSource | None = None
    ewc: tuple[ModelSource, ...] = ()

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def parents(self) -> list[ModelSource]:
        return [self.init, *self.ewc] if self.init else []

    @cached_property
    def mask_key(self) -> str:
        return key_of(self.method.tissue)

    @cached_property
    def cache_key(self) -> str:
        method = self.method
        return key_of(method.tissue, method.cache, method.network.spacing_um, method.reach_px)


def resolve_experiments(config: Config) -> dict[str, Experiment]:
    faults = [] if config.experiments else ["experiments: there is none. Add one, such as `routine: {model: FOLDER}`"]
    shared = config.model_dump(include=set(Method.model_fields))
    entries = {}
    for name, values in config.experiments.items():
        if entry := checked(ExperimentEntry, merged(shared, values), faults, f"experiments.{name}."):
            entries[name] = entry
            faults += (f"experiments.{name}: {fault}" for fault in _entry_faults(name, entry, set(values)))
    refuse("The config", faults)

    parents = {name: {entry.init, *entry.ewc}.intersection(entries) for name, entry in entries.items()}
    resolved: dict[str, Experiment] = {}
    try:
        for name in map(str, graphlib.TopologicalSorter(parents).static_order()):
            resolved[name] = _resolve(name, entries[name], config, resolved)
    except graphlib.CycleError as error:
        faults.append(f"experiments: these build on each other in a circle: {' → '.join(error.args[1])}")
    except InputError as error:
        faults.append(f"experiments.{name}: {error}")
    refuse("The config", faults)
    return {name: resolved[name] for name in entries}


def _entry_faults(name: str, entry: ExperimentEntry, keys: set[str]) -> Iterator[str]:
    if not re.fullmatch(ID_PATTERN, name):
        yield f"the name {ID_RULE}"
    if entry.model and (idle := keys - APPLIED_MODEL_KEYS):
        yield f"a `model` is applied as it is, so {', '.join(sorted(idle))} would have no effect"
    if not entry.model and not entry.datasets:
        yield "it needs `datasets` to train on, or a `model` to apply"
    if entry.ewc and not entry.init:
        yield "`ewc` needs an `init` to start from"
    if entry.datasets and not entry.init and not entry.training.batch_norm_momentum:
        yield "training.batch_norm_momentum is 0, but there is no `init` whose statistics it could freeze"


def _resolve(name: str, entry: ExperimentEntry, config: Config, earlier: dict[str, Experiment]) -> Experiment:
    def source(reference: str) -> ModelSource:
        return earlier[reference].model if reference in earlier else _outside_model(Path(reference))

    method = Method(**{section: getattr(entry, section) for section in Method.model_fields})
    if entry.model:
        model = _outside_model(Path(entry.model))
        # The model's own settings hold, unless the experiment states others or the config departs from the defaults.
        values = merged(model.folder.read_settings().model_dump(), config.application.model_dump(exclude_defaults=True))
        stated = {section: value for section, value in config.experiments[name].items() if section != "model"}
        applied = dict(Application(**merged(values, stated)), network=model.network)
        return Experiment(name=name, method=method.model_copy(update=applied), model=model)

    init, ewc = source(entry.init) if entry.init else None, tuple(map(source, sorted(set(entry.ewc))))
    if init:
        stated = config.experiments[name].get("network", {})
        if any(getattr(entry.network, key) != getattr(init.network, key) for key in stated):
            raise InputError("its `network` differs from that of its `init`")
        if any(protected.network != init.network for protected in ewc):
            raise InputError("a model in `ewc` has another `network` than its `init`")
        method = method.model_copy(update={"network": init.network})
    model = ModelSource(path=Results(config.results).model(name).path, network=method.network)
    datasets = tuple(sorted(set(entry.datasets)))
    return Experiment(name=name, method=method, model=model, datasets=datasets, init=init, ewc=ewc)


def _outside_model(path: Path) -> ModelSource:
    folder = ModelFolder(path.absolute())
    if not path.is_dir():
        raise InputError(f"{str(path)!r} is neither an experiment to build on nor a model folder")
    folder.check()
    fingerprints = {file.name: fingerprint(file) for file in folder.files}
    return ModelSource(path=folder.path, network=folder.read_card().network, fingerprints=fingerprints)


def missing_training_data(experiment: Experiment, rows: Sequence[SlideRow]) -> Iterator[str]:
    for dataset in experiment.datasets:
        where = f"experiments.{experiment.name}.datasets"
        if dataset not in (known := {row.dataset for row in rows}):
            yield f"{where}: the sheet has no dataset {dataset!r}, only {', '.join(sorted(known))}"
            continue
        for split in (Split.TRAIN, Split.VAL):
            slides = [row for row in rows if row.dataset == dataset and row.split == split]
            if not any(row.positive and row.annotation for row in slides):
                yield f"{where}: {dataset!r} has no {split} slide with tumour outlines"
            elif not any(row.exhaustive for row in slides):
                yield f"{where}: {dataset!r} has no {split} slide that is negative or exhaustively outlined"


def scored_training_slides(experiment: Experiment, rows: Sequence[SlideRow]) -> Iterator[str]:
    """Find the scored slides that a model from elsewhere was trained on. The sheet's own splits cannot show them."""
    for model in {source.path: source for source in (experiment.model, *experiment.parents)}.values():
        if not model.trained_here:
            seen = set(model.folder.read_card().slide_fingerprints)
            for row in rows:
                if row.split in (Split.STAGE_VAL, Split.TEST) and row.file.fingerprint in seen:
                    leak = f"was trained on the {row.split} slide {row.slide}, which leaks"
                    yield f"experiments.{experiment.name}: {model.path} {leak}"
