"""The functions of a task's wildcards that rules use for their inputs and params."""

from collections.abc import Callable
from itertools import product, starmap
from operator import attrgetter
from pathlib import PurePath
from typing import Any, Self

from lymphstage.pipeline.patterns import Pattern
from lymphstage.pipeline.tasks import Task
from lymphstage.project.rows import Source

# A task, or Snakemake's own wildcards.
Wildcards = Any
# A result's path, or a file of the user's.
File = str | Source


class Lookup:
    def __init__(self, find: Callable[[Wildcards], Any]) -> None:
        self.find = find

    def __call__(self, wildcards: Wildcards) -> Any:
        return self.find(wildcards)

    def only_if(self, condition: Callable[[Wildcards], object]) -> Self:
        return type(self)(lambda wildcards: self.find(wildcards) if condition(wildcards) else None)

    def unless(self, condition: Callable[[Wildcards], object]) -> Self:
        return self.only_if(lambda wildcards: not condition(wildcards))


class Input(Lookup):
    """Finds one file, a list of them, or none."""

    def __call__(self, wildcards: Wildcards) -> list[str]:
        """Snakemake is told only of results, since it would take an archived slide for a missing input."""
        return [file for file in as_list(self.find(wildcards)) if isinstance(file, str)]


class ChosenInput(Input):
    """The sheet or the config chooses its files, so the task's recipe says which they were."""


def expanded(path: str | PurePath, **values: str | list[str] | Callable[[Wildcards], Any]) -> Input:
    """Like Snakemake's `expand`, with values that may depend on the task. Other wildcards are the task's own."""
    pattern = Pattern(path)
    functions = [as_function(values.get(name, attrgetter(name))) for name in pattern.wildcards]
    return Input(lambda wildcards: list(starmap(pattern.fill, product(*[as_list(f(wildcards)) for f in functions]))))


def of_each(experiments: list[str], scope: str, files: Input) -> Input:
    """Gather an input whose slides depend on the experiment, as those of a fold do."""
    return Input(lambda _: [file for name in experiments for file in files.find(Task("", name, scope=scope))])


def as_function(value: Any) -> Callable[[Wildcards], Any]:
    if isinstance(value, Lookup):
        return value.find
    return value if callable(value) else lambda _: value


def as_list(found: Any) -> list[Any]:
    if found is None:
        return []
    return found if isinstance(found, list) else [found]
