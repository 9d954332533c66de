"""Whether the sheet has what an experiment needs."""

from collections.abc import Iterator, Sequence

from lymphstage.project.experiments import Experiment
from lymphstage.project.rows import Category, SlideRow, Split


def data_faults(experiment: Experiment, rows: Sequence[SlideRow]) -> Iterator[str]:
    for check in (_missing_patches, _missing_categories, _missing_masks, _scored_training_slides):
        yield from (f"experiments.{experiment.name}{fault}" for fault in check(experiment, rows))


def _missing_patches(experiment: Experiment, rows: Sequence[SlideRow]) -> Iterator[str]:
    for dataset in experiment.datasets:
        if dataset not in (known := {row.dataset for row in rows}):
            yield f".datasets: the sheet has no dataset {dataset!r}, only {', '.join(sorted(known))}"
            continue
        for split in (Split.TRAIN, Split.VAL):
            slides = [row for row in rows if row.dataset == dataset and row.split == split]
            if not any(row.positive and row.annotation for row in slides):
                yield f".datasets: {dataset!r} has no {split} slide with tumour outlines"
            elif not any(row.exhaustive for row in slides):
                yield f".datasets: {dataset!r} has no {split} slide that is negative or exhaustively outlined"


def _missing_categories(experiment: Experiment, rows: Sequence[SlideRow]) -> Iterator[str]:
    if experiment.model.trained_here and experiment.method.stager.reads_maps:
        seen = {row.category for row in rows if row.split == Split.STAGE_TRAIN}
        if unseen := [category for category in Category if category not in seen]:
            yield f".stager: `two_stage` learns from stage_train slides, and the sheet has no {'/'.join(unseen)} one"


def _missing_masks(experiment: Experiment, rows: Sequence[SlideRow]) -> Iterator[str]:
    if experiment.trains_tissue:
        for split in (Split.TRAIN, Split.VAL):
            if not any(row.mask for row in rows if row.split == split):
                yield f".tissue: the network needs a `model`, or a {split} slide with a mask to learn from"


def _scored_training_slides(experiment: Experiment, rows: Sequence[SlideRow]) -> Iterator[str]:
    """Find the scored slides that a model from elsewhere was trained on. The sheet's own splits cannot show them."""
    for model in {source.path: source for source in (experiment.model, *experiment.parents)}.values():
        if not model.trained_here:
            seen = set(model.folder.read_card().slide_fingerprints)
            for row in rows:
                if row.split in (Split.STAGE_VAL, Split.TEST) and row.file.fingerprint in seen:
                    yield f": {model.path} was trained on the {row.split} slide {row.slide}, which leaks"
