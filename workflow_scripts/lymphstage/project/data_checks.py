"""Whether the sheet has what an experiment needs."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence

from lymphstage.project.experiments import Experiment
from lymphstage.project.folds import holds_out
from lymphstage.project.kinds import DetectorKind
from lymphstage.project.model_sources import ModelSource
from lymphstage.project.rows import Category, SlideRow, Split
from lymphstage.project.runs import ExperimentRun, fold_title
from lymphstage.project.settings import StagerSettings

log = logging.getLogger(__name__)


def run_faults(runs: Mapping[str, Experiment], sheets: Mapping[str, Sequence[SlideRow]]) -> list[str]:
    """`sheets` has the rows as each run sees them. What several runs have in common is said once."""
    faults: list[str] = []
    for name, experiment in runs.items():
        faults += [*data_faults(experiment, sheets[name]), *_parents_without_folds(experiment, runs, sheets)]
    return list(dict.fromkeys(faults))


def data_faults(experiment: Experiment, rows: Sequence[SlideRow]) -> Iterator[str]:
    run = experiment.run
    for check in (_missing_patches, _missing_masks, _scored_training_slides):
        yield from (f"experiments.{run.experiment}{fault}{_held_out(run)}" for fault in check(experiment, rows))
    yield from (f"experiments.{run.experiment}{fault}" for fault in _missing_fisher(experiment))


def _parents_without_folds(
    experiment: Experiment, runs: Mapping[str, Experiment], sheets: Mapping[str, Sequence[SlideRow]]
) -> Iterator[str]:
    """Find the experiments that have learnt from what a fold holds out, and that it builds on at any remove."""
    run, ancestors = experiment.run, list(experiment.builds_on) if experiment.folds else []
    for ancestor in map(runs.__getitem__, ancestors):
        ancestors += [name for name in ancestor.builds_on if name not in ancestors]
        if ancestor.folds:
            continue
        rows, name = (row for row in sheets[ancestor.name] if holds_out(run, row)), ancestor.run.experiment
        if any(row.split in (Split.TRAIN, Split.VAL) and ancestor.learns_from(row) for row in rows):
            yield (
                f"experiments.{run.experiment}: it builds on {name}, which learns from slides that its folds hold "
                f"out. That leaks. Give {name} `folds: {run.folds}` too"
            )
        for fault in _seen_elsewhere(ancestor.parents, sheets[run.name]):
            yield f"experiments.{run.experiment}{fault}{_held_out(run)}"


def _held_out(run: ExperimentRun) -> str:
    return f" (with {fold_title(run.folds, run.fold)} held out)" if run.fold else ""


def _missing_patches(experiment: Experiment, rows: Sequence[SlideRow]) -> Iterator[str]:
    for dataset in experiment.datasets:
        if dataset not in (known := {row.dataset for row in rows}):
            yield f".datasets: the sheet has no dataset {dataset!r}, only {', '.join(sorted(known))}"
            continue
        kind, slides = experiment.method.network.kind, [row for row in rows if row.dataset == dataset]
        lacking = _lacking_labels(kind, slides) if kind.learns_from_labels else _lacking_outlines(slides)
        yield from (f".datasets: {dataset!r} has no {each}" for each in lacking)


def _lacking_outlines(rows: Sequence[SlideRow]) -> Iterator[str]:
    for split in (Split.TRAIN, Split.VAL):
        slides = [row for row in rows if row.split == split]
        if not any(row.positive and row.annotation for row in slides):
            has_labels = any(row.positive or row.bag for row in slides)
            yield f"{split} slide with tumour outlines" + ". A network.head can learn from labels alone" * has_labels
        elif not any(row.exhaustive for row in slides):
            yield f"{split} slide that is negative or exhaustively outlined"


def _lacking_labels(kind: DetectorKind, rows: Sequence[SlideRow]) -> Iterator[str]:
    slides = [row for row in rows if row.split == Split.TRAIN]
    if not any(row.positive or row.bag for row in slides):
        yield "positive train slide"
    if not kind.has_statistics and not any(row.label == Category.NEGATIVE for row in slides):
        yield "negative train slide"
    elif not any(row.exhaustive for row in slides):
        yield "train slide that is negative or exhaustively outlined"


def _missing_masks(experiment: Experiment, rows: Sequence[SlideRow]) -> Iterator[str]:
    if experiment.trains_tissue:
        for split in (Split.TRAIN, Split.VAL):
            if not any(row.mask for row in rows if row.split == split):
                yield f".tissue: the network needs a `model`, or a {split} slide with a mask to learn from"


def _scored_training_slides(experiment: Experiment, rows: Sequence[SlideRow]) -> Iterator[str]:
    # A parent's stager is not inherited.
    return _seen_elsewhere([experiment.model, *experiment.parents], rows, with_stager=experiment.model)


def _seen_elsewhere(
    models: Iterable[ModelSource], rows: Sequence[SlideRow], with_stager: ModelSource | None = None
) -> Iterator[str]:
    """Find the scored slides that a model from elsewhere was trained on. The sheet's own splits cannot show them."""
    for model in {source.path: source for source in models}.values():
        if not model.trained_here:
            seen = set(model.folder.read_card().slide_fingerprints)
            seen.update(model.folder.calibration_fingerprints() if model == with_stager else ())
            for row in rows:
                if row.split in (Split.STAGE_VAL, Split.TEST) and row.file.fingerprint in seen:
                    yield f": {model.path} was trained on the {row.split} slide {row.slide}, which leaks"


def _missing_fisher(experiment: Experiment) -> Iterator[str]:
    for model in experiment.ewc:
        if not model.trained_here and not model.folder.has_fisher:
            yield (
                f".ewc: {model.path} has no Fisher matrix, since it was imported, so `ewc` would protect nothing. "
                "Take it out of `ewc`. `training.frozen_encoder` or a low `training.learning_rate` limits the change"
            )


def with_usable_stager(experiment: Experiment, rows: Sequence[SlideRow]) -> Experiment:
    """Without stage_train slides of each category the size rules apply, so no slide network needs to be trained."""
    seen = {row.category for row in rows if row.split == Split.STAGE_TRAIN}
    if not experiment.slide_backbone or not (unseen := [category for category in Category if category not in seen]):
        return experiment
    lacking = "/".join(unseen)
    log.warning("%s will use the size rules: its two stages need %s stage_train slides", experiment.name, lacking)
    method = experiment.method.model_copy(update={"stager": StagerSettings()})
    return experiment.model_copy(update={"method": method, "slide_backbone": None})
