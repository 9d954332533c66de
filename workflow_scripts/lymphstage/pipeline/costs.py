"""Rough estimates of what a task takes. They size packs and requests, and a retry asks for more.

A dry run opens no slide, so the size of the file stands for the amount of tissue.
"""

from dataclasses import dataclass
from typing import NamedTuple

from lymphstage.pipeline.rates import ASSUMED, STEP_PASSES, Rates
from lymphstage.pipeline.tasks import Task
from lymphstage.project.experiments import Experiment
from lymphstage.project.kinds import FULLY_CONVOLUTIONAL, TISSUE_NETWORK
from lymphstage.project.known_encoders import EncoderSize
from lymphstage.project.plan import Plan
from lymphstage.project.rows import Split
from lymphstage.project.settings import Method, NetworkSettings

TISSUE_MPX_PER_GB = 400
QUALITY_MPX_PER_SECOND = 30
# One patch's own gradient costs about ten forward passes.
GRADIENT_PASSES = 10
ASSUMED_EPOCHS = 50
# Python, and the two Snakemake processes that a Slurm job carries; and PyTorch with CUDA.
BASE_MB, NETWORK_MB = 2000, 4000
MODEL_MB = 25
DENSENET_SIZE = EncoderSize(weights_mb=0, work=1)
# Relative to the DenseNet's: the work of a VGG16, and that up to which activations are no larger.
VGG_WORK, PLAIN_WORK = 26, 13
# Copies of an encoder's weights in memory. Any job has them, their file, and one more to run or to write. Training
# writes two. What learns also has a gradient, two moments and its best values, and each task in `ewc` adds an anchor
# and a Fisher matrix, as read and as stacked. Those two are what the Fisher step holds of a task, and writes twice.
LOADED_COPIES, TRAINING_COPIES, LEARNING_COPIES, EWC_COPIES, FISHER_COPIES = 3, 4, 4, 4, 6


class Cost(NamedTuple):
    seconds: float
    mem_mb: float
    disk_mb: float = 0.0
    # It runs a network, so it gets several cores, and a GPU where there is one.
    network: bool = False
    # It gets several cores, but no GPU.
    parallel: bool = False


@dataclass(frozen=True, slots=True)
class Workload:
    """What an estimate can go by."""

    plan: Plan
    task: Task
    on_gpu: bool
    rates: Rates = ASSUMED

    @property
    def gb(self) -> float:
        return self.plan.slides[self.task.slide].file.size / 1e9

    @property
    def tissue_mpx(self) -> float:
        return self.gb * TISSUE_MPX_PER_GB

    @property
    def experiment(self) -> Experiment:
        return self.plan.experiment_for(self.task.experiment or self.task.key)

    @property
    def method(self) -> Method:
        return self.experiment.method

    @property
    def size(self) -> EncoderSize:
        """The DenseNet's weights are too few to count."""
        return self.experiment.model.encoder_size or DENSENET_SIZE

    @property
    def threads(self) -> int:
        return self.plan.resources.map_threads if self.task.slide else self.plan.resources.training_threads

    def seconds_for(self, forward_mpx: float) -> float:
        """A network runs over a slide as fast as in a map, and over anything else as fast as in training."""
        speed, units = (self.rates.gpu, 1) if self.on_gpu else (self.rates.core, self.threads)
        return forward_mpx / units / (speed.mapping if self.task.slide else speed.training)

    @property
    def reading_seconds(self) -> float:
        """The assumed rates are low enough to cover the reading."""
        return self.tissue_mpx / self.rates.reading / self.threads if self.rates.reading else 0.0


def light_work(work: Workload) -> Cost:
    """One look at a slide or its map, or at the small results of all slides."""
    if work.task.slide:
        gb = work.gb
        return Cost(0.1 + gb, BASE_MB + 500 * gb, 0.1 + 0.5 * gb)
    slides = len(work.plan.slides)
    return Cost(10 + slides / 10, BASE_MB + 1000 + slides * len(work.plan.experiments) / 50, 1)


def tissue_training(work: Workload) -> Cost:
    crop_mpx = FULLY_CONVOLUTIONAL[TISSUE_NETWORK].crop_px(0) ** 2 / 1e6
    forward_mpx = STEP_PASSES * work.method.tissue.network_patches * crop_mpx
    seconds = 10 * len(work.plan.masked_rows()) + work.seconds_for(forward_mpx)
    return Cost(seconds, BASE_MB + NETWORK_MB + 500 * work.threads, MODEL_MB, network=True)


def masking(work: Workload) -> Cost:
    gb = work.gb
    if work.method.tissue.method != "network" or work.plan.slides[work.task.slide].mask:
        return Cost(0.2 + 10 * gb, BASE_MB + 500 * gb, 0.1 * gb)
    seconds = 1 + 10 * gb + work.seconds_for(work.tissue_mpx)
    return Cost(seconds, BASE_MB + NETWORK_MB + 500 * gb, 0.1 * gb, network=True)


def measuring(work: Workload) -> Cost:
    return Cost(0.2 + work.tissue_mpx / QUALITY_MPX_PER_SECOND, BASE_MB + 500 * work.gb, work.tissue_mpx / 400)


def caching(work: Workload) -> Cost:
    stored_mb = min(work.method.cache.max_mb, 10 * work.tissue_mpx)
    return Cost(0.5 + stored_mb / 10, BASE_MB + 200 * work.gb, stored_mb)


def training(work: Workload) -> Cost:
    settings = work.method.training
    learns = not settings.frozen_encoder
    per_epoch = (STEP_PASSES if learns else 1) * settings.epoch_patches + settings.validation_patches
    copies = TRAINING_COPIES + learns * (LEARNING_COPIES + EWC_COPIES * len(work.experiment.ewc))
    # The weights, their kept copy and a checkpoint, which also has the moments and best values of what learns.
    stored_copies = 6 if learns else 3
    return _passing_patches(work, per_epoch * (settings.max_epochs or ASSUMED_EPOCHS), copies, stored_copies, learns)


def consolidating(work: Workload) -> Cost:
    method = work.method
    if method.training.frozen_encoder and not method.fisher.frozen_weights:
        return _passing_patches(work, method.fisher.patches, LOADED_COPIES, stored_copies=0, learns=False)
    tasks = 1 + len({parent.path for parent in work.experiment.parents})
    copies = LOADED_COPIES + FISHER_COPIES * tasks
    # Each patch has a gradient of its own, so a large encoder takes them one by one, and holds no batch.
    return _passing_patches(work, GRADIENT_PASSES * method.fisher.patches, copies, 4 * tasks, learns=False)


def _passing_patches(work: Workload, patches: int, copies: int, stored_copies: int, learns: bool) -> Cost:
    """The copies are of the weights, in memory and on disk. An encoder that `learns` keeps a batch's activations."""
    method, size = work.method, work.size
    crop_mpx = method.crop_px**2 / 1e6
    # Work grows with depth × width², and activations with depth × width.
    bulk = max(size.work / PLAIN_WORK, 1) ** (2 / 3) if learns else 1
    batch_mb = (200 if work.on_gpu else 2000 * bulk) * method.training.batch_size * crop_mpx
    mem_mb = BASE_MB + NETWORK_MB + 500 * work.threads + batch_mb + copies * size.weights_mb
    disk_mb = MODEL_MB + stored_copies * size.weights_mb
    return Cost(work.seconds_for(patches * crop_mpx * size.work), mem_mb, disk_mb, network=True)


def mapping(work: Workload) -> Cost:
    return mapping_by(work, work.method.network, work.method.inference.orientations, work.size)


def mapping_by(work: Workload, network: NetworkSettings, orientations: int, size: EncoderSize) -> Cost:
    tissue_mpx = work.tissue_mpx
    passes = orientations * network.kind.looks_per_pixel * (0.5 / network.spacing_um) ** 2 * size.work
    # Each thread may read a tile ahead, and a strip or a batch of patches is in work.
    tile_mb = 500 + 4 * work.threads * (work.plan.resources.tile_px or 4096) ** 2 / 1e6
    mem_mb = BASE_MB + NETWORK_MB + 500 * work.gb + tile_mb + LOADED_COPIES * size.weights_mb
    seconds = 0.5 + work.reading_seconds + work.seconds_for(passes * tissue_mpx)
    return Cost(seconds, mem_mb, tissue_mpx / 70, network=True)


def describing(work: Workload) -> Cost:
    return Cost(0.5 + 0.5 * work.gb, BASE_MB + 2 * NETWORK_MB + 500 * work.gb, 0.04, network=True)


def slide_training(work: Workload) -> Cost:
    return _training_on_maps(work, times=1)._replace(disk_mb=2200)


def cross_validating(work: Workload) -> Cost:
    stager = work.method.stager
    return _training_on_maps(work, stager.folds) if stager.kind.has_networks else light_work(work)


def _training_on_maps(work: Workload, times: int) -> Cost:
    """There are two networks."""
    stager = work.method.stager
    maps = times * len(work.plan.rows(Split.STAGE_TRAIN, Split.STAGE_VAL))
    forward_mpx = 2 * VGG_WORK * STEP_PASSES * stager.epochs * maps * stager.input_px**2 / 1e6
    return Cost(60 + maps + work.seconds_for(forward_mpx), BASE_MB + 3 * NETWORK_MB, network=True)
