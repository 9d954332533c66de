"""The tables of the first page's part on metrics."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from lymphstage.metrics.kinds import IN_DIFFERENCES, IN_GROUPS, TABLES
from lymphstage.project.rows import UNSIZED, Category
from lymphstage.report.contents import Contents
from lymphstage.report.grids import Grid

MAX_MISSED = 100
WORST_FIRST = (Category.MACRO, Category.MICRO, UNSIZED, Category.ITC)


class Details(NamedTuple):
    """What is shown of an experiment while one of its runs is chosen."""

    groups: Grid
    seeds: Grid
    comparisons: Grid
    # One for each slide, or None where the experiment gives no calls.
    missed: list[dict[Any, Any]] | None
    more_missed: int


def cohort_grids(contents: Contents) -> dict[str, dict[str, Grid]]:
    """By cohort and heading."""
    return {
        str(cohort): {heading: Grid.of(table, ["experiment"], metrics) for heading, metrics in TABLES.values()}
        for cohort, table in contents.study.metrics.groupby("cohort", sort=False)
    }


def difference_grid(contents: Contents) -> Grid:
    return Grid.of(contents.study.differences, ("experiment", "parent", "cohort"), IN_DIFFERENCES)


def details(contents: Contents) -> Iterator[tuple[str, Details]]:
    study = contents.study
    for name, runs in contents.runs.items():
        metrics, groups, seeds, comparisons, missed = (
            table[table["experiment"] == name]
            for table in (study.metrics, study.distinct_groups, study.replicates, study.comparisons, study.missed)
        )
        slides = _by_slide(missed)
        shown = slides.head(MAX_MISSED).to_dict("records")
        for each in shown:
            judging = (run.about.run for run in runs if each["slide"] in run.calls)
            each["run"] = next(run.name for run in judging if run.seed is None or run.seed == each["seed"])
        grids = (
            Grid.of(groups, ("cohort", "by", "group"), IN_GROUPS),
            Grid.of(seeds[seeds["by"].isna()], ("cohort", "seed"), IN_DIFFERENCES),
            Grid.of(comparisons, ("against", "cohort"), IN_DIFFERENCES),
        )
        yield (
            name,
            Details(*grids, shown if metrics["metric"].eq("sensitivity").any() else None, len(slides) - len(shown)),
        )


def _by_slide(missed: pd.DataFrame) -> pd.DataFrame:
    """Keep each slide's first seed, and count the seeds that missed it."""
    counted = missed.assign(
        seeds=missed.groupby("slide")["slide"].transform("size"), rank=missed["label"].map(WORST_FIRST.index)
    )
    slides = counted.drop_duplicates("slide").sort_values(["rank", "seeds"], ascending=[True, False], kind="stable")
    return slides.astype(object).where(slides.notna(), None)
