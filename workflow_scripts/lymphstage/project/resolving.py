"""Resolving the config's experiments: their settings, and the models that they build on."""

import graphlib
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from lymphstage.errors import InputError, refuse
from lymphstage.project.config import Config, ExperimentEntry, checked, merged
from lymphstage.project.ensembles import ENSEMBLE_KEYS, ensemble_faults, ensemble_method, members_of
from lymphstage.project.experiments import Experiment
from lymphstage.project.fingerprints import Fingerprints
from lymphstage.project.head_experiments import as_head, head_faults
from lymphstage.project.kinds import OTHER_TOOL, PRETRAINED
from lymphstage.project.model_folder import ModelFolder
from lymphstage.project.model_sources import Backbone, ModelSource, local_file
from lymphstage.project.paths import Results
from lymphstage.project.repeating import with_repeats
from lymphstage.project.rows import ID_PATTERN, ID_RULE, Source
from lymphstage.project.settings import Application, Method, NetworkSettings
from lymphstage.project.stored_colours import warn_of_other_colours

APPLIED_SECTIONS = {"tissue", "inference", "detection", "quality"}


def resolve_experiments(config: Config, known: Fingerprints) -> dict[str, Experiment]:
    faults = [] if config.experiments else ["experiments: there is none. Add one, such as `routine: {model: FOLDER}`"]
    shared = config.model_dump(include=set(Method.model_fields))
    entries = {}
    for name, values in config.experiments.items():
        if entry := checked(ExperimentEntry, merged(shared, values), faults, f"experiments.{name}."):
            entries[name] = entry
            faults += (f"experiments.{name}: {fault}" for fault in _entry_faults(name, entry, set(values)))
    refuse("The config", faults)

    parents = {
        name: {*entry.inits, entry.hard_negatives, *entry.ewc, *entry.ensemble}.intersection(entries)
        for name, entry in entries.items()
    }
    resolved: dict[str, Experiment] = {}
    try:
        for name in map(str, graphlib.TopologicalSorter(parents).static_order()):
            experiment = _resolve(name, entries[name], config, resolved, known)
            misuses = head_faults(experiment, entries[name], config.experiments[name])
            if fault := next(chain(ensemble_faults(experiment, entries[name]), misuses), None):
                raise InputError(fault)
            is_head = experiment.method.network.head
            experiment = as_head(experiment, entries[name], resolved) if is_head else experiment
            resolved[name] = with_repeats(experiment, entries[name], config, resolved)
    except graphlib.CycleError as error:
        faults.append(f"experiments: these build on each other in a circle: {' → '.join(error.args[1])}")
    except InputError as error:
        faults.append(f"experiments.{name}: {error}")
    refuse("The config", faults)
    return {name: resolved[name] for name in entries}


def _entry_faults(name: str, entry: ExperimentEntry, keys: set[str]) -> Iterator[str]:
    if not re.fullmatch(ID_PATTERN, name):
        yield f"the name {ID_RULE}"
    if entry.model and (idle := keys - APPLIED_SECTIONS - {"model", "embeddings"}):
        yield f"a `model` is applied as it is, so {', '.join(sorted(idle))} would have no effect"
    if entry.ensemble and (idle := keys - ENSEMBLE_KEYS):
        yield f"an `ensemble` takes its members as they are, so {', '.join(sorted(idle))} would have no effect"
    if not entry.model and not entry.ensemble and not entry.datasets and len(entry.inits) < 2:
        yield "it needs `datasets` to train on, or a `model` to apply, or an `ensemble`"
    for key in ("ewc", "retain"):
        if getattr(entry, key) and not entry.init:
            yield f"`{key}` needs an `init` to start from"
    if "retention" in keys and not entry.retain:
        yield "`retention` has no effect without `retain: true`"
    has_weights = entry.init or entry.network.kind.starts_pretrained
    if entry.datasets and not has_weights and not entry.training.batch_norm_momentum:
        yield "training.batch_norm_momentum is 0, but there is no `init` whose statistics it could freeze"
    if entry.datasets and not has_weights and entry.training.frozen_encoder:
        yield "training.frozen_encoder would freeze random weights"


def _resolve(
    name: str, entry: ExperimentEntry, config: Config, earlier: dict[str, Experiment], known: Fingerprints
) -> Experiment:
    def source(reference: str) -> ModelSource:
        return earlier[reference].model if reference in earlier else ModelSource.outside(Path(reference), known)

    method = Method(**{section: getattr(entry, section) for section in Method.model_fields})
    if entry.model:
        return _applied(name, method, ModelSource.outside(Path(entry.model), known), config, known)
    if entry.ensemble:
        return _ensemble(name, method, members_of(entry, earlier), config, known)
    if entry.hard_negatives and entry.hard_negatives not in earlier:
        raise InputError(f"hard_negatives: there is no experiment {entry.hard_negatives!r}")

    inits, ewc = tuple(map(source, entry.inits)), tuple(map(source, sorted(set(entry.ewc))))
    if any(parent.network.is_ensemble for parent in (*inits, *ewc)):
        raise InputError("an ensemble has no weights of its own to start from or to protect. Name one of its members")
    init = inits[0] if inits else None
    if init:
        _check_network(entry.network, config.experiments[name].get("network", {}), init, known)
        method = method.model_copy(update={"network": init.network})
    elif entry.embeddings:
        method = method.model_copy(
            update={"network": NetworkSettings(architecture=OTHER_TOOL, head=entry.network.head)}
        )
    if init and not init.network.head:
        _check_parents(entry, init, ewc, earlier)
    if entry.retain:
        # Both would move what the earlier tasks rely on.
        method = _with(method, "training", batch_norm_momentum=0.0, l2=0.0)
    if method.training.frozen_encoder and not method.network.kind.has_backbone:
        raise InputError("training.frozen_encoder is for timm models and other encoders")
    fetches = method.network.kind.has_backbone and not init and not entry.embeddings
    backbone = Backbone.of(method.network, known) if fetches else None
    method, slide_backbone = _take_slide_backbone(method, known)
    method, tissue_model = _take_tissue_model(method, known)
    # Settings are stored in the model folder, which names no path.
    if backbone:
        warn_of_other_colours(backbone, Path(config.results))
        method = _with(method, "network", architecture=backbone.architecture, weights=backbone.weights)
    elif not init:
        method = _with(method, "network", weights=PRETRAINED)
    size = backbone.size if backbone else init.encoder_size if init else None
    return Experiment(
        name=name,
        method=method,
        model=ModelSource(path=Results(config.results).model(name).path, network=method.network, encoder_size=size),
        datasets=tuple(sorted(set(entry.datasets))),
        init=init,
        merged=inits[1:],
        ewc=ewc,
        retain=entry.retain,
        hard_negatives=entry.hard_negatives,
        backbone=backbone,
        slide_backbone=slide_backbone,
        tissue_model=tissue_model,
    )


def _check_network(network: NetworkSettings, keys: Iterable[str], init: ModelSource, known: Fingerprints) -> None:
    differing = {key for key in keys if getattr(network, key) != getattr(init.network, key)}
    if by_content := differing & {"architecture", "weights"}:
        backbone = Backbone.of(network, known)
        differing -= {key for key in by_content if getattr(backbone, key) == getattr(init.network, key)}
    if differing:
        raise InputError("its `network` differs from that of its `init`")


def _check_parents(
    entry: ExperimentEntry,
    init: ModelSource,
    ewc: Iterable[ModelSource],
    earlier: dict[str, Experiment],
) -> None:
    if any(protected.network != init.network for protected in ewc):
        raise InputError("a model in `ewc` has another `network` than its `init`")
    if entry.retain and not init.network.kind.can_retain:
        raise InputError("`retain` is for the DenseNet. Protect a timm model with `ewc`")
    if entry.retain and not init.trained_here and not init.folder.moments.exists():
        raise InputError(f"`retain` needs {init.folder.moments}. Ask for the whole folder, or use `ewc`")
    stores = earlier[init.name].method.rehearsal.stored_patches if init.trained_here else init.folder.rehearsal.exists()
    if entry.rehearsal.share and not stores:
        raise InputError("rehearsal.share needs an `init` that was made with rehearsal.stored_patches")


def _applied(name: str, method: Method, model: ModelSource, config: Config, known: Fingerprints) -> Experiment:
    """The model's own settings hold, unless the config departs from the defaults or the experiment states others."""
    own = model.folder.read_settings()
    values = merged(own.model_dump(), config.model_dump(include=APPLIED_SECTIONS, exclude_defaults=True))
    values = merged(values, {key: value for key, value in config.experiments[name].items() if key in APPLIED_SECTIONS})
    method = method.model_copy(update=dict(Application(**values), network=model.network))
    if own.tissue.method == method.tissue.method == "network" and not method.tissue.model:
        method = _with(method, "tissue", model=str(model.path))
    method, tissue_model = _take_tissue_model(method, known)
    return Experiment(name=name, method=method, model=model, tissue_model=tissue_model)


def _ensemble(name: str, method: Method, members: list[Experiment], config: Config, known: Fingerprints) -> Experiment:
    method, slide_backbone = _take_slide_backbone(ensemble_method(method, members), known)
    return Experiment(
        name=name,
        method=method,
        model=ModelSource(path=Results(config.results).model(name).path, network=method.network),
        members={each.name: each.model for each in members},
        slide_backbone=slide_backbone,
        tissue_model=members[0].tissue_model,
        given_embeddings=members[0].given_embeddings,
    )


def _take_slide_backbone(method: Method, known: Fingerprints) -> tuple[Method, Backbone | None]:
    if not method.stager.kind.has_networks:
        return _with(method, "stager", weights=PRETRAINED), None
    backbone = Backbone.of(method.stager, known)
    return _with(method, "stager", weights=backbone.weights, architecture=backbone.architecture), backbone


def _take_tissue_model(method: Method, known: Fingerprints) -> tuple[Method, Source | None]:
    if not method.tissue.model:
        return method, None
    source = known.whole(local_file(ModelFolder(Path(method.tissue.model)).tissue, "tissue.model is set, but"))
    return _with(method, "tissue", method="network", model=None), source


def _with(settings: Method, section: str, **values: object) -> Method:
    return settings.model_copy(update={section: getattr(settings, section).model_copy(update=values)})
