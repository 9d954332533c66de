"""Rough estimates of what a task takes. They size packs and requests, and a retry asks for more.

A dry run opens no slide, so the size of the file stands for the amount of tissue.
"""

from typing import NamedTuple

from lymphstage.project.plan import Plan
from lymphstage.project.settings import Method
from lymphstage.scheduling.tasks import Task

NETWORK_JOBS = {"train", "fisher", "map"}
TISSUE_MPX_PER_GB = 400
# Forward passes, assumed for an older GPU, and measured for one core in float32.
GPU_MPX_PER_SECOND, CORE_MPX_PER_SECOND = 200, 2.5
ASSUMED_EPOCHS = 50
# Python, and the two Snakemake processes that a Slurm job carries; and PyTorch with CUDA.
BASE_MB, NETWORK_MB = 2000, 4000
MODEL_MB = 20


class Cost(NamedTuple):
    seconds: float
    mem_mb: float
    disk_mb: float = 0.0


def cost_of(plan: Plan, task: Task, on_gpu: bool) -> Cost:
    gb = plan.slides[task.slide].file.size / 1e9 if task.slide else 0.0
    tissue_mpx, resources = gb * TISSUE_MPX_PER_GB, plan.resources
    threads = resources.map_threads if task.slide else resources.training_threads
    mpx_per_second = GPU_MPX_PER_SECOND if on_gpu else CORE_MPX_PER_SECOND * threads
    match task.job:
        case "mask":
            return Cost(0.2 + 10 * gb, BASE_MB + 500 * gb, 0.1 * gb)
        case "outlines" | "detect":
            return Cost(0.1 + 0.5 * gb, BASE_MB + 500 * gb, 0.01)
        case "cache":
            stored_mb = min(plan.with_cache_key(task.key).method.cache.max_mb, 10 * tissue_mpx)
            return Cost(0.5 + stored_mb / 10, BASE_MB + 200 * gb, stored_mb)
        case "map":
            passes = plan.experiments[task.experiment].method.inference.orientations
            seconds = 0.5 + passes * tissue_mpx / mpx_per_second
            return Cost(
                seconds, BASE_MB + NETWORK_MB + 500 * gb + 200 * (resources.tile_px or 2048) ** 2 / 1e6, tissue_mpx / 70
            )
        case "train" | "fisher":
            method = plan.experiments[task.experiment].method
            batch_mpx = method.training.batch_size * method.training.crop_px**2 / 1e6
            mem_mb = BASE_MB + NETWORK_MB + 500 * threads + (200 if on_gpu else 2000) * batch_mpx
            return Cost(_training_mpx(task.job, method) / mpx_per_second, mem_mb, MODEL_MB)
    return Cost(10 + len(plan.slides) / 10, BASE_MB + 1000 + len(plan.slides) * len(plan.experiments) / 50, 1)


def _training_mpx(job: str, method: Method) -> float:
    """Return the work in forward passes. A step costs about three, and a per-patch gradient ten."""
    training = method.training
    per_epoch = 3 * training.epoch_patches + training.validation_patches
    patches = 10 * method.fisher.patches if job == "fisher" else per_epoch * (training.max_epochs or ASSUMED_EPOCHS)
    return patches * training.crop_px**2 / 1e6
