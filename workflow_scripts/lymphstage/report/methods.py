"""The methods section, written from the settings that an experiment ran with."""

from collections.abc import Iterator, Mapping

from lymphstage.phrases import counted
from lymphstage.project.experiments import Experiment
from lymphstage.project.kinds import ATTENTION, RIDGE
from lymphstage.project.runs import ExperimentRun, fold_title
from lymphstage.project.section import Section
from lymphstage.project.settings import Method

HEADS = {RIDGE: "a ridge regression", ATTENTION: "a gated attention head"}


class About(Section):
    """All that a report says of an experiment's settings."""

    name: str
    repeat: ExperimentRun | None = None
    methods: str
    spacing_um: float
    # The experiment whose model it started from.
    parent: str | None
    # The fingerprint of the weights, for a model from elsewhere.
    weights: str | None = None

    @property
    def run(self) -> ExperimentRun:
        return self.repeat or ExperimentRun(name=self.name, experiment=self.name)


def about_experiments(experiments: Mapping[str, Experiment]) -> list[About]:
    def parent_of(child: Experiment) -> str | None:
        return next((name for name, each in experiments.items() if each.model == child.init), None)

    return [
        About(
            name=name,
            repeat=each.repeat,
            methods=describe(each),
            spacing_um=each.method.network.spacing_um,
            parent=parent_of(each),
            weights=(each.model.fingerprints or {}).get(each.model.folder.weights.name),
        )
        for name, each in experiments.items()
    ]


def describe(experiment: Experiment) -> str:
    method = experiment.method
    sentences = [
        *(_members(experiment) if method.network.is_ensemble else _detector(experiment)),
        *_fold(experiment.run),
        f"Detections are the maps' peaks from {method.detection.threshold:g} up, "
        f"{method.detection.radius_um:g} µm apart.",
    ]
    return " ".join(sentences)


def _members(experiment: Experiment) -> Iterator[str]:
    members = ", ".join(experiment.members) if experiment.members else "in an ensemble from elsewhere"
    yield f"Each map is the mean of the maps of the detectors {members}, on the finest of their grids."


def _detector(experiment: Experiment) -> Iterator[str]:
    yield from _given_patches(experiment) if experiment.given_embeddings else _own_patches(experiment.method)
    if not experiment.model.trained_here:
        yield "It was applied as it came, without training."
    else:
        yield from _head_training(experiment) if experiment.method.network.head else _training(experiment)


def _fold(run: ExperimentRun) -> Iterator[str]:
    if run.fold:
        yield f"The slides of {fold_title(run.folds, run.fold)} were held out of all fitting, and alone were judged."


def _given_patches(experiment: Experiment) -> Iterator[str]:
    yield "Another tool chose the patches and embedded them, and its patches were taken for the tissue."
    yield f"The detector is {HEADS[str(experiment.method.network.head)]} on those embeddings."


def _own_patches(method: Method) -> Iterator[str]:
    network = method.network
    tissue = "a tissue-background network" if method.tissue.method == "network" else "Otsu's threshold on chroma"
    steps = {"conversion to sRGB by any ICC profile": network.apply_icc, "stain normalisation": network.normalise_stain}
    taken = " and ".join(step for step, wanted in steps.items() if wanted)
    stain = f", after {taken}" if taken else ""
    orientations = (
        "from one orientation" if method.inference.orientations == 1 else "the geometric mean of 8 orientations"
    )
    title = network.kind.title
    if network.head:
        title = f"{HEADS[network.head]} on the frozen encoder {title}"
    yield f"Tissue was found by {tissue}, unless the sheet gave a mask."
    yield f"Maps have a stride of {network.stride_px} px, and are {orientations}."
    yield f"The detector is {title} that sees {network.patch_px} px at {network.spacing_um:g} µm per pixel{stain}."


def _head_training(experiment: Experiment) -> Iterator[str]:
    ridge, attention, datasets = experiment.method.ridge, experiment.method.attention, ", ".join(experiment.datasets)
    if not experiment.method.network.kind.has_statistics:
        yield (
            f"It was trained on the slide labels of {datasets} for {counted(attention.epochs, 'epoch')}, by Adam at a "
            f"rate of {attention.learning_rate:g}, with the seed {attention.seed}."
        )
        return
    parents = (each.name if each.trained_here else "a model from elsewhere" for each in experiment.inherited)
    sources = [*([datasets] if datasets else []), *(f"the stored sums of {parent}" for parent in parents)]
    yield f"It was fitted on {' and '.join(sources)}, with λ = {ridge.penalty:g}."
    if datasets:
        yield (
            f"Patches with {ridge.tumour_area:.0%} inside the outlines were tumour. On positive slides without "
            f"outlines, the highest-scoring patches were, in {counted(ridge.refits, 'round')}."
        )


def _training(experiment: Experiment) -> Iterator[str]:
    method, training = experiment.method, experiment.method.training
    start = "pretrained weights" if method.network.kind.starts_pretrained else "random weights"
    if experiment.init:
        start = experiment.init.name if experiment.init.trained_here else "a model from elsewhere"
    label = "their central pixel" if training.label == "centre" else f"a tumour share of {training.tumour_area:.0%}"
    length = (
        f"at most {counted(training.max_epochs, 'epoch')}"
        if training.max_epochs
        else "as many epochs as improved validation"
    )
    yield (
        f"It was trained on {', '.join(experiment.datasets)}, from {start}, for {length}, each of "
        f"{training.epoch_patches:,} patches of {method.crop_px} px. They came in batches of {training.batch_size}, "
        f"were labelled by {label}, and {training.tumour_share:.0%} were centred on tumour."
    )
    optimiser = "Adam" if training.optimiser == "adam" else "RMSProp"
    rate = f"a rate of {training.learning_rate:g} on the {training.schedule} schedule"
    yield f"{optimiser} had {rate}, and the seed was {training.seed}."
    if used := list(_additions(experiment, method)):
        yield f"Training also used {'; '.join(used)}."


def _additions(experiment: Experiment, method: Method) -> Iterator[str]:
    training = method.training
    if experiment.ewc:
        yield f"elastic weight consolidation with φ = {training.ewc_weight:g}"
    if experiment.retain:
        change = f"{100 * method.retention.max_change:g}%"
        yield f"retention, which let no filter's output on earlier tasks change by more than {change}"
    if not training.batch_norm_momentum:
        yield "frozen batch-norm statistics"
    if training.frozen_encoder:
        yield "a frozen encoder"
    if experiment.hard_negatives:
        yield f"the false positives of {experiment.hard_negatives} as hard negatives"
    if experiment.rehearses:
        yield f"stored patches of earlier tasks as {method.rehearsal.share:.0%} of all patches"
