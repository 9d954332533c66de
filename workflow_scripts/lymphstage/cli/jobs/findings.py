"""What the jobs after `detect` all read."""

from collections.abc import Iterable

from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow
from lymphstage.staging.findings import Finding


def load_findings(plan: Plan, experiment: Experiment, rows: Iterable[SlideRow]) -> dict[str, Finding]:
    return {row.slide: Finding.load(plan.results.finding(experiment.name, row.slide)) for row in rows}
