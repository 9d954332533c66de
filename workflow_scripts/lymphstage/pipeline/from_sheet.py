"""What a rule can ask of the sheet: a cell of the task's slide, or a cohort of slides."""

from collections.abc import Callable, Collection
from operator import attrgetter
from typing import Any

from lymphstage.pipeline.lookups import ChosenInput, Lookup, Wildcards
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.recipes import Excerpt
from lymphstage.project.rows import GROUPING_COLUMNS, SlideRow, Split


class Cohort:
    """Some rows of the sheet. As a value of the wildcard `slide`, it gives their ids."""

    def __init__(self, rows: Callable[[Wildcards], list[SlideRow]], sheet: "FromSheet") -> None:
        self._rows, self._sheet = rows, sheet

    def __call__(self, wildcards: Wildcards) -> list[str]:
        rows = self._rows(wildcards)
        return [row.slide for row in (_one_of_each_sort(rows) if self._sheet.for_a_diagram else rows)]

    @property
    def outlined(self) -> "Cohort":
        return Cohort(lambda wildcards: [row for row in self._rows(wildcards) if row.annotation], self._sheet)

    @property
    def with_rejections(self) -> "Cohort":
        return Cohort(lambda wildcards: [row for row in self._rows(wildcards) if row.rejected], self._sheet)

    def cells(self, *columns: str, extra: Collection[str] = ()) -> Lookup:
        """The rows with these cells alone, and with their dataset, by which the audit counts them.

        `extra` names further columns as the user does, which may be the user's own.
        """
        if not extra:
            return Lookup(lambda wildcards: Excerpt(self._rows(wildcards), ("dataset", *columns)))

        def narrowed(row: SlideRow) -> SlideRow:
            return row.model_copy(update={"extra": {name: row.extra[name] for name in extra if name in row.extra}})

        named = ("dataset", *columns, *(name for name in extra if name in GROUPING_COLUMNS), "extra")
        return Lookup(lambda task: Excerpt(list(map(narrowed, self._rows(task))), named))

    def files(self, column: str) -> ChosenInput:
        """In the order of their contents, which a new id for a slide does not change."""
        return ChosenInput(
            lambda wildcards: sorted(map(attrgetter(column), self._rows(wildcards)), key=attrgetter("fingerprint"))
        )


class FromSheet:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        # A diagram of the pipeline needs a few slides, and Snakemake would take minutes over thousands.
        self.for_a_diagram = False

        def cohort(rows: Callable[[Any], list[SlideRow]]) -> Cohort:
            return Cohort(rows, self)

        def experiment(wildcards: Wildcards) -> Experiment:
            return plan.experiments[wildcards.experiment]

        self.train = cohort(lambda task: plan.training_rows(experiment(task), Split.TRAIN))
        self.train_and_val = cohort(lambda task: plan.training_rows(experiment(task), Split.TRAIN, Split.VAL))
        self.mined = cohort(lambda task: plan.mined_rows(experiment(task)))
        self.with_masks = cohort(lambda _: plan.masked_rows())
        self.stage_train = cohort(lambda task: plan.rows(Split.STAGE_TRAIN, of=experiment(task)))
        self.stage_train_and_val = cohort(
            lambda task: plan.rows(Split.STAGE_TRAIN, Split.STAGE_VAL, of=experiment(task))
        )
        self.for_calibration = cohort(lambda task: plan.calibration_rows(experiment(task)))
        self.staged = cohort(lambda task: plan.staged_rows(plan.experiments.get(getattr(task, "experiment", ""))))
        self.reviewed = cohort(
            lambda task: [row for row in plan.staged_rows(experiment(task)) if row.slide in plan.verdict_files]
        )
        self.staged_with_siblings = cohort(lambda task: plan.staged_rows_with_siblings(experiment(task)))
        self.scored = cohort(lambda task: plan.scored_rows(task.scope, experiment(task)))
        self.shown = cohort(lambda task: plan.shown_rows(task.scope, experiment(task)))

    def in_report(self, scope: str) -> Cohort:
        """The slides that any experiment shows, as the sheet has them."""
        return Cohort(lambda _: self._plan.reported_rows(scope), self)

    def cell(self, column: str) -> Lookup:
        return Lookup(self._cell(column))

    def file(self, column: str) -> ChosenInput:
        return ChosenInput(self._cell(column))

    def verdicts(self) -> ChosenInput:
        return ChosenInput(lambda wildcards: self._plan.verdict_files.get(wildcards.slide, []))

    def all_verdicts(self) -> ChosenInput:
        return ChosenInput(lambda _: [file for files in self._plan.verdict_files.values() for file in files])

    def given_embeddings(self) -> ChosenInput:
        """The slide's file in the folder of another tool's features."""
        return ChosenInput(lambda wildcards: self._plan.given_file(wildcards.key, wildcards.slide))

    def _cell(self, column: str) -> Callable[[Wildcards], Any]:
        slides = self._plan.slides
        return lambda wildcards: getattr(slides[wildcards.slide], column)


def _one_of_each_sort(rows: list[SlideRow]) -> list[SlideRow]:
    return list({(row.dataset, row.split, not row.annotation, not row.mask): row for row in rows}.values())
