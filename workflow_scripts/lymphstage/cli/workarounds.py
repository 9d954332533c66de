"""Mends for two faults, in Snakemake 9.27 and in its Slurm plugin 2.8, that a run of several days would meet."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

DEFAULT_SUBMISSIONS_PER_SECOND = 100
# Slurm shows a job as preempted for a moment before it requeues it.
PREEMPTED_POLLS = 3


def stop_idle_scheduling(scheduler: Any) -> None:
    """With a rate limit, each finished job adds a recurring scheduling pass: a quarter of a core after 250 jobs.

    The default limit restrains nothing here, and is dropped. A user's own is kept.
    """
    limiter = scheduler.job_rate_limiter
    if limiter and limiter.max_jobs >= DEFAULT_SUBMISSIONS_PER_SECOND * limiter.timespan:
        scheduler.job_rate_limiter = None


class EndedStates:
    """Rewords the states of Slurm jobs that have ended, but that the plugin would wait for for ever."""

    def __init__(self) -> None:
        self._preempted = Counter[str]()

    def __call__(self, states: Mapping[str, str]) -> dict[str, str]:
        self._preempted = Counter({job: self._preempted[job] + 1 for job in states if states[job] == "PREEMPTED"})
        return {
            job: "CANCELLED" if state.startswith("CANCELLED by") or self._preempted[job] >= PREEMPTED_POLLS else state
            for job, state in states.items()
        }


def notice_ended_jobs() -> None:
    import snakemake_executor_plugin_slurm as plugin

    query, reworded = plugin.query_job_status, EndedStates()

    async def query_job_status(*arguments: Any) -> tuple[Any, Any]:
        states, seconds = await query(*arguments)
        return states and reworded(states), seconds

    plugin.query_job_status = query_job_status
