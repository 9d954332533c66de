"""`python -m lymphstage.cli.jobs JOB LOG [WILDCARD=VALUE ...]`, as the rules call it."""

import ctypes
import importlib
import logging
import os
import platform
import sys

from lymphstage.errors import InputError
from lymphstage.project.needs import Needs
from lymphstage.project.plan import Plan

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def avoid_page_faults(job: str) -> None:
    """By default each large tensor gets fresh pages, and their faults cost a third of a network's time on the CPU."""
    if job == "train" and platform.libc_ver()[0] == "glibc":
        # Reusing freed blocks is fastest, but with a map's tiles of many sizes the heap would keep growing.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, -1)
    else:
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # PyTorch's switch for huge pages


def main(job: str, log_path: str, *pairs: str) -> int:
    wildcards = dict(pair.split("=", 1) for pair in pairs)
    subject = " ".join([job, *(value for name, value in wildcards.items() if name != "key")])
    log = logging.getLogger("lymphstage")
    log.setLevel(logging.INFO)
    handlers: list[logging.Handler] = [logging.StreamHandler(), logging.FileHandler(log_path, encoding="utf-8")]
    logging.basicConfig(format=f"%(levelname)s [{subject}] %(message)s", handlers=handlers)
    avoid_page_faults(job)
    try:
        plan = Plan.frozen()
        importlib.import_module(f"lymphstage.cli.jobs.{job}").run(plan, **plan.look_up(wildcards))
        Needs(plan).record(job, wildcards)
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, InputError))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
