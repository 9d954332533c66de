"""All that a report shows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lymphstage.metrics.comparison import Difference, difference
from lymphstage.metrics.evaluation import Evaluation, Metric
from lymphstage.project.experiments import Experiment
from lymphstage.project.rows import SlideRow
from lymphstage.project.run_settings import MetricSettings
from lymphstage.project.table import Cells
from lymphstage.staging.findings import OK, Finding


class Outcome(NamedTuple):
    """One experiment's results. The val slides have no categories, and no patients."""

    experiment: Experiment
    evaluation: Evaluation
    findings: Mapping[str, Finding]
    categories: Mapping[str, str]
    patients: Mapping[str, Cells]
    history: Sequence[Cells]


@dataclass(frozen=True)
class Contents:
    scope: str
    rows: Mapping[str, SlideRow]
    outcomes: Mapping[str, Outcome]
    faulty_outlines: Mapping[str, str]
    settings: MetricSettings

    @property
    def troubled(self) -> dict[str, str]:
        troubled = {slide: f"left out of FROC: {why}" for slide, why in self.faulty_outlines.items()}
        for outcome in self.outcomes.values():
            troubled |= {slide: each.status for slide, each in outcome.findings.items() if each.status != OK}
        return dict(sorted(troubled.items()))

    @property
    def cohorts(self) -> dict[str, dict[str, dict[str, Metric]]]:
        """The metrics by cohort, kind and experiment."""
        cohorts: dict[str, dict[str, dict[str, Metric]]] = {}
        for name, outcome in self.outcomes.items():
            for metric in outcome.evaluation.metrics:
                cohorts.setdefault(metric.cohort, {}).setdefault(metric.metric, {})[name] = metric
        return cohorts

    def differences(self) -> Iterator[Difference]:
        """Compare each experiment with the one that it started from."""
        for name, outcome in self.outcomes.items():
            init = outcome.experiment.init
            parent = next((key for key, each in self.outcomes.items() if init and each.experiment.model == init), None)
            for columns in self.cohorts.values() if parent else ():
                found = (
                    difference(name, str(parent), column[name], column[str(parent)]) for column in columns.values()
                )
                yield from filter(None, found)
