"""Doing a job's tasks, so that no slide costs another its result."""

import functools
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from lymphstage.errors import InputError, SlideError, describe, refuse
from lymphstage.project.plan import Plan
from lymphstage.scheduling.needs import Needed, Needs
from lymphstage.scheduling.outdated import discard_outdated
from lymphstage.scheduling.records import FAILED, Record, Records, package_versions, stamp_of
from lymphstage.scheduling.tasks import Task

# PyTorch and OpenCV have no common class for these.
MACHINE_FAULTS = r"(?i)\bcuda|cudnn|cublas|out of memory|allocate"

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, plan: Plan, run_id: str, compute: Callable[[Task], None]) -> None:
        self._plan, self._needs, self._records = plan, Needs(plan), Records(plan.results)
        self._run_id, self._compute = run_id, compute
        # A training's record lists all of its slides, and each map of a pack asks for it.
        self._read_input = functools.lru_cache(16)(self._records.read)

    def do_all(self, tasks: Iterable[Task], announce: Callable[[Task], None] = lambda _: None) -> bool:
        """Return whether each task has ended in a result, or in a failure that is its slide's own."""
        succeeded = True
        # A slide that has killed an earlier attempt may kill this one too, so it goes last.
        for task in sorted(tasks, key=self._records.unfinished):
            try:
                announce(task)
                self._do(task, self._compute)
            except Exception as error:
                _log_error(task, error)
                succeeded = False
        return succeeded

    def fail(self, task: Task, reason: str) -> None:
        """Give a task's slide the status of a failed one."""

        def raise_failure(_: Task) -> None:
            raise SlideError(reason)

        self._do(task, raise_failure)

    def _do(self, task: Task, compute: Callable[[Task], None]) -> None:
        needed, earlier = self._needs.of(task), self._records.read(task)
        if earlier and earlier.run == self._run_id and (earlier.failure or all(map(Path.exists, needed.outputs))):
            return
        inputs = read_inputs(self._read_input, needed)
        failures = {each.slide: record.failure for each, record in inputs.items() if record.failure}
        if not task.slide and not task.kind.tolerant:
            refuse("Some of the slides that it learns from", [f"{slide}: {why}" for slide, why in failures.items()])
        retried = self._records.unfinished(task)
        with self._records.attempt(task), _collected_warnings() as warnings:
            failure = failures.get(task.slide) or _try(task, compute, retried)
            # What was made from an archived slide could not be made again.
            if failure and self._plan.slides[task.slide].file.path.exists():
                for path in needed.outputs:
                    path.unlink(missing_ok=True)
            stamps = stamps_of(inputs)
            stamp = FAILED if failure else stamp_of(needed.recipe, stamps) if task.kind.disposable else self._run_id
            self._records.write(
                task, Record(self._run_id, stamp, needed.recipe, stamps, failure, warnings, package_versions())
            )
        discard_outdated(self._plan.results, task)


def _try(task: Task, compute: Callable[[Task], None], retried: bool) -> str | None:
    """Return why the task's slide failed, if it did."""
    try:
        compute(task)
    except Exception as error:
        if not task.slide or not _is_the_slides_own(error, retried):
            raise
        _log_error(task, error)
        return describe(error)
    return None


def _is_the_slides_own(error: Exception, retried: bool) -> bool:
    """Any error is, but for a fault in the settings and those that a retry of the job may cure."""
    if isinstance(error, InputError):
        return isinstance(error, SlideError)
    if isinstance(error, OSError) and error.errno:
        return retried
    return not isinstance(error, MemoryError) and not re.search(MACHINE_FAULTS, str(error))


def _log_error(task: Task, error: Exception) -> None:
    log.error("%s: %s", task.title, error, exc_info=not isinstance(error, InputError))


@contextmanager
def _collected_warnings() -> Iterator[list[str]]:
    """On a cluster nobody reads a job's log, so its warnings go into the record."""
    warnings: list[str] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.levelno == logging.WARNING:
                warnings.append(record.getMessage())

    logging.getLogger("lymphstage").addHandler(collector := Collector())
    try:
        yield warnings
    finally:
        logging.getLogger("lymphstage").removeHandler(collector)


def read_inputs(read: Callable[[Task], Record | None], needed: Needed) -> dict[Task, Record]:
    found = {task: read(task) for task in needed.inputs}
    refuse("Its inputs", [f"{task.title} has not run" for task, record in found.items() if not record])
    return {task: record for task, record in found.items() if record}


def stamps_of(inputs: Mapping[Task, Record]) -> dict[str, str]:
    return {task.name: record.stamp for task, record in inputs.items()}


def training_key(plan: Plan, task: Task) -> str:
    """Name all that a training depends on, so that it resumes no other training's checkpoint."""
    needed = Needs(plan).of(task)
    return stamp_of(needed.recipe, stamps_of(read_inputs(Records(plan.results).read, needed)))
