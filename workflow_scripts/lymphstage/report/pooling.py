"""From the runs' evaluations to each experiment's results: folds are pooled, and seeds are replicates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from lymphstage.metrics.cases import Case
from lymphstage.metrics.evaluation import Evaluation
from lymphstage.metrics.replicates import Replicates, Seed
from lymphstage.metrics.study import Entry
from lymphstage.project.groups import Groups
from lymphstage.project.run_settings import MetricSettings
from lymphstage.project.runs import ExperimentRun

FOLD = "fold"


def pooled(
    runs: Sequence[tuple[ExperimentRun, Evaluation]], groups: Groups, parent: str | None, settings: MetricSettings
) -> Entry:
    cases: Mapping[Seed, list[Case]] = defaultdict(list)
    folds: dict[str, frozenset[str]] = {}
    for run, evaluation in runs:
        cases[run.seed].extend(evaluation.cases)
        if run.fold is not None:
            folds[run.fold] = frozenset(case.slide for case in evaluation.cases)
    column, repeated = runs[0][0].folds, None
    if folds and column != FOLD:
        repeated = FOLD if column in groups else None
        groups = {f"{FOLD} on the sheet" if name == FOLD else name: each for name, each in groups.items()}
    kinds = {metric.metric for _, evaluation in runs for metric in evaluation.metrics}
    cohorts = Replicates.by_cohort(cases, kinds, settings)
    return Entry(cohorts, {**groups, FOLD: folds} if folds else groups, parent, repeated)
