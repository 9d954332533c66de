"""`python -m lymphstage.cli.jobs JOB LOG GPUS [WILDCARD=VALUE ...]`, as the rules call it."""

import importlib
import logging
import os
import sys
from contextlib import nullcontext

from lymphstage.errors import InputError
from lymphstage.scheduling.crashes import Announce, outlive_crashes
from lymphstage.scheduling.machine import one_gpu_of
from lymphstage.scheduling.run import Run
from lymphstage.scheduling.tasks import Task
from lymphstage.scheduling.worker import Worker

log = logging.getLogger("lymphstage")


def main(job: str, log_path: str, gpus: str, *pairs: str) -> int:
    first = Task(job, **dict(pair.split("=", 1) for pair in pairs))
    log.setLevel(logging.INFO)
    handlers: list[logging.Handler] = [logging.StreamHandler(), logging.FileHandler(log_path, encoding="utf-8")]
    logging.basicConfig(format="%(levelname)s %(message)s", handlers=handlers)
    run, given_gpu = Run.frozen(), int(gpus) > 0
    plan = run.plan
    if not given_gpu and (run.machine.cluster or plan.resources.device == "cpu"):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""

    def compute(task: Task) -> None:
        importlib.import_module(f"lymphstage.cli.jobs.{job}").run(plan, **plan.look_up(task.wildcards))

    tasks, worker = run.jobs[first.name].tasks if first.slide else [first], Worker(plan, run.id, compute)

    def work(announce: Announce) -> bool:
        if given_gpu and not plan.resources.cpu_fallback:
            from lymphstage.networks.device import require_gpu

            try:
                require_gpu()
            except InputError as error:
                log.error("%s: %s", first.title, error)
                return False
        return worker.do_all(tasks, announce)

    with one_gpu_of(run.machine.gpus) if given_gpu and run.machine.gpus else nullcontext():
        if not (outlive_crashes(tasks, work, worker.fail) if first.slide else work(lambda _: None)):
            return 1
    if first.has_receipt:
        plan.results.receipt(first.name).touch()
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
