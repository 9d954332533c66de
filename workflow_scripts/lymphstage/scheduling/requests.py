"""What a job asks of Slurm, as Snakemake resources."""

import math

from lymphstage.project.run_settings import SlurmSettings
from lymphstage.scheduling.jobs import Job

# The estimates are rough, and a node may be slow to start or to reach the slides.
TIME_MARGIN, START_MINUTES = 3, 10
MEMORY_GROWTH, TIME_GROWTH = 1.5, 2


def request(job: Job, attempt: int, slurm: SlurmSettings) -> dict[str, int | str]:
    minutes = (TIME_MARGIN * job.cost.seconds / 60 + START_MINUTES) * TIME_GROWTH ** (attempt - 1)
    site = {
        "slurm_account": slurm.account,
        "slurm_partition": slurm.gpu_partition if job.gpu else slurm.cpu_partition,
        "gpu_model": slurm.gpu_model if job.gpu else None,
    }
    return {
        "gpu": int(job.gpu),
        "mem_mb": math.ceil(job.cost.mem_mb * MEMORY_GROWTH ** (attempt - 1)),
        "runtime": math.ceil(min(minutes, 60 * slurm.max_hours)),
        **{name: value for name, value in site.items() if value},
    }
