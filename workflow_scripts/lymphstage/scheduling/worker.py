"""Doing a job's tasks, so that no slide costs another its result."""

import functools
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from lymphstage.errors import InputError, SlideError, refuse
from lymphstage.project.plan import Plan
from lymphstage.scheduling.needs import Needed, Needs
from lymphstage.scheduling.records import FAILED, Record, Records, package_versions, stamp_of
from lymphstage.scheduling.tasks import Task

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, plan: Plan, run_id: str, compute: Callable[[Task], None]) -> None:
        self._needs, self._records = Needs(plan), Records(plan.results)
        self._run_id, self._compute = run_id, compute
        # A training's record lists all of its slides, and each map of a pack asks for it.
        self._read_input = functools.lru_cache(16)(self._records.read)

    def do_all(self, tasks: Iterable[Task]) -> bool:
        """Return whether each task has ended in a result, or in a failure that is its slide's own."""
        succeeded = True
        # A slide that has killed an earlier attempt may kill this one too, so it goes last.
        for task in sorted(tasks, key=self._records.unfinished):
            try:
                self._do(task)
            except Exception as error:
                log.error("%s: %s", task.title, error, exc_info=not isinstance(error, InputError))
                succeeded = False
        return succeeded

    def _do(self, task: Task) -> None:
        needed, earlier = self._needs.of(task), self._records.read(task)
        if earlier and earlier.run == self._run_id and all(path.exists() for path in needed.outputs):
            return
        inputs = read_inputs(self._read_input, needed)
        failures = {each.slide: record.failure for each, record in inputs.items() if record.failure}
        if not task.slide and not task.kind.tolerant:
            refuse("Some of the slides that it learns from", [f"{slide}: {why}" for slide, why in failures.items()])
        with self._records.attempt(task), _collected_warnings() as warnings:
            failure = failures.get(task.slide) or self._try(task)
            if failure:
                for path in needed.outputs:
                    path.unlink(missing_ok=True)
            stamps = stamps_of(inputs)
            stamp = FAILED if failure else stamp_of(needed.recipe, stamps) if task.kind.disposable else self._run_id
            self._records.write(
                task, Record(self._run_id, stamp, needed.recipe, stamps, failure, warnings, package_versions())
            )

    def _try(self, task: Task) -> str | None:
        try:
            self._compute(task)
        except SlideError as error:
            if not task.slide:
                raise
            log.error("%s: %s", task.title, error)
            return str(error)
        return None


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
