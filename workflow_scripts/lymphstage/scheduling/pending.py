"""Which tasks must run, found by comparing what they need with their records."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from lymphstage.project.plan import Plan
from lymphstage.scheduling.needs import Needed, Needs
from lymphstage.scheduling.reasons import NEW, input_changes, recipe_changes
from lymphstage.scheduling.records import Record, Records, stamp_of
from lymphstage.scheduling.tasks import Task


class Pending(NamedTuple):
    reasons: list[str]
    after: list[Task]


def find_pending(
    plan: Plan, goals: Iterable[Task], forced: Callable[[Task], bool] = lambda _: False
) -> dict[Task, Pending]:
    """Return the tasks that the goals are waiting for, each after those that it needs."""
    survey = _Survey(plan, forced)
    for goal in goals:
        survey.stamp(goal)
        survey.demand(goal)
    return survey.pending


class _Survey:
    def __init__(self, plan: Plan, forced: Callable[[Task], bool]) -> None:
        self._needs, self._records, self._forced = Needs(plan), Records(plan.results), forced
        self._stamps: dict[Task, str | None] = {}
        self._demanded: set[Task] = set()
        self.pending: dict[Task, Pending] = {}

    def stamp(self, task: Task) -> str | None:
        """Return the stamp that a task will have after the run, or None for a new one."""
        if task not in self._stamps:
            needed = self._needs.of(task)
            inputs = {each.name: self.stamp(each) for each in needed.inputs}
            if not task.kind.disposable:
                self._stamps[task] = self._examine(task, needed)
            elif self._forced(task) or None in inputs.values():
                self._stamps[task] = None
            else:
                self._stamps[task] = stamp_of(needed.recipe, inputs)
        return self._stamps[task]

    def demand(self, task: Task) -> None:
        """Look at a disposable result, which matters only once something is to read it."""
        if task.kind.disposable and task not in self._demanded:
            self._demanded.add(task)
            self._examine(task, self._needs.of(task))

    def _examine(self, task: Task, needed: Needed) -> str | None:
        record = self._records.read(task)
        reasons = self._reasons(task, needed, record) if record else [NEW]
        if record and not reasons:
            return record.stamp
        for each in needed.inputs:
            self.demand(each)
        self.pending[task] = Pending(reasons, [each for each in needed.inputs if each in self.pending])
        return None

    def _reasons(self, task: Task, needed: Needed, record: Record) -> list[str]:
        if self._forced(task):
            return ["forced"]
        if record.recipe != needed.recipe:
            return list(recipe_changes(task, record.recipe, needed.recipe))
        if record.failure:
            return ["it failed last time"]
        if changed := [each for each in needed.inputs if record.inputs.get(each.name, "") != self._stamps[each]]:
            return list(input_changes(changed))
        if len(record.inputs) > len(needed.inputs):
            return ["a slide was removed"]
        if not all(path.exists() for path in needed.outputs):
            return [f"the {task.kind.makes} is missing"]
        return ["it was interrupted"] if self._records.overwritten(task, needed.outputs) else []
