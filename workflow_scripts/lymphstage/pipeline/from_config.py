"""What a rule can ask of the task's experiment: its settings, and the files of the models that it uses."""

import functools
from collections.abc import Callable, Collection
from typing import Any

from lymphstage.errors import InputError
from lymphstage.pipeline.lookups import ChosenInput, File, Lookup, Wildcards
from lymphstage.pipeline.patterns import Pattern
from lymphstage.project.experiments import Experiment
from lymphstage.project.model_folder import ModelFolder
from lymphstage.project.model_sources import ModelSource
from lymphstage.project.plan import Plan
from lymphstage.project.recipes import recipe_of
from lymphstage.project.rows import Source


class FromConfig:
    """The experiment is the one that the wildcard `experiment` names, or any that has the wildcard `key`."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        # For a `key` that is a backbone's.
        self.backbone = Lookup(lambda wildcards: plan.backbone(wildcards.key).recipe)
        self.backbone_file = ChosenInput(lambda wildcards: plan.backbone(wildcards.key).source)

    def value(self, dotted: str) -> Lookup:
        """An attribute of the `Experiment`, or None where the way to it leads through None."""
        return Lookup(self._once(lambda experiment: _follow(experiment, dotted)))

    def file(self, dotted: str) -> ChosenInput:
        return ChosenInput(self.value(dotted).find)

    def setting(self, dotted: str, without: Collection[str] = ()) -> Lookup:
        """A setting or a section, by its name in the config. The job sees the defaults of those it is `without`."""
        if without:
            return Lookup(self._once(lambda experiment: recipe_of(_follow(experiment.method, dotted), without=without)))
        return self.value(f"method.{dotted}")

    def settings(self, *sections: str) -> dict[str, Lookup]:
        return {section: self.setting(section) for section in sections}

    def cache_settings(self) -> dict[str, Lookup]:
        """Those that `Experiment.cache_key` stands for."""
        return self._entries_of("cache_settings")

    def embedding_settings(self) -> dict[str, Lookup]:
        """Those that `Experiment.embedding_key` stands for."""
        return self._entries_of("embedding_settings")

    def names(self, dotted: str, value: object) -> list[str]:
        """The experiments in which an attribute has this value."""
        return [name for name, each in self._plan.experiments.items() if _follow(each, dotted) == value]

    def mined_setting(self, dotted: str) -> Lookup:
        """A setting of the experiment that `hard_negatives` names."""

        def find(experiment: Experiment) -> Any:
            if not experiment.hard_negatives:
                raise InputError(f"{experiment.name} has no `hard_negatives` to mine")
            return _follow(self._plan.experiments[experiment.hard_negatives].method, dotted)

        return Lookup(self._once(find))

    def member_settings(self, dotted: str) -> Lookup:
        """A setting or a section of each of an ensemble's members."""
        return Lookup(self._once(lambda ensemble: [_follow(each.method, dotted) for each in self._members(ensemble)]))

    def member_maps(self, own: str, full: str) -> ChosenInput:
        """Each member's own map of the task's slide, or its full one if its own skips orientations."""
        patterns = {False: Pattern(own), True: Pattern(full)}
        chosen = self._once(
            lambda ensemble: [
                (each.name, patterns[bool(each.method.application.skip_below)]) for each in self._members(ensemble)
            ]
        )
        return ChosenInput(lambda task: [pattern.fill(name, task.slide) for name, pattern in chosen(task)])

    def model_file(self, part: str, of: str = "model") -> ChosenInput:
        """A file of the experiment's own model, or of the model or models in another of its attributes."""

        def find(experiment: Experiment) -> File | list[File] | None:
            models = getattr(experiment, of)
            if isinstance(models, list | tuple):
                return [file for model in models if (file := _part_of(model, part))]
            return models and _part_of(models, part)

        return ChosenInput(self._once(find))

    def model_files(self) -> ChosenInput:
        """All that the experiment's model from elsewhere consists of."""
        return ChosenInput(self._once(lambda experiment: list(experiment.model.sources.values())))

    def staging_file(self, part: str, refitted: ModelFolder) -> ChosenInput:
        """A file of the model whose stager gives the experiment's categories."""

        def find(experiment: Experiment) -> File | None:
            if self._plan.refits(experiment):
                return str(getattr(refitted, part)).format(experiment=experiment.name)
            return _part_of(experiment.model, part)

        return ChosenInput(self._once(find))

    def _members(self, ensemble: Experiment) -> list[Experiment]:
        return [self._plan.experiments[name] for name in ensemble.members]

    def _entries_of(self, attribute: str) -> dict[str, Lookup]:
        def entry(name: str) -> Lookup:
            return Lookup(self._once(lambda experiment: getattr(experiment, attribute)[name]))

        return {name: entry(name) for name in getattr(next(iter(self._plan.experiments.values())), attribute)}

    def _once(self, find: Callable[[Experiment], Any]) -> Callable[[Wildcards], Any]:
        """Every slide of an experiment asks the same."""
        found = functools.cache(lambda name_or_key: find(self._plan.experiment_for(name_or_key)))
        return lambda wildcards: found(getattr(wildcards, "experiment", "") or wildcards.key)


def _follow(start: object, dotted: str) -> Any:
    return functools.reduce(
        lambda value, name: None if value is None else getattr(value, name), dotted.split("."), start
    )


def _part_of(model: ModelSource, part: str) -> str | Source | None:
    path = getattr(model.folder, part)
    return str(path) if model.trained_here else model.sources.get(path.name)
