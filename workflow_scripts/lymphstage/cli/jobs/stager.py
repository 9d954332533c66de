from collections.abc import Iterable

from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow, Split
from lymphstage.staging.findings import Finding
from lymphstage.staging.stager import Stager


def run(plan: Plan, experiment: Experiment) -> None:
    rows = plan.rows(Split.STAGE_TRAIN)
    findings = load_findings(plan, experiment, rows)
    examples = [(findings[row.slide], row.category) for row in rows if row.category]
    Stager.fit(examples, experiment.method.stager).save(experiment.model.folder.stager)


def load_findings(plan: Plan, experiment: Experiment, rows: Iterable[SlideRow]) -> dict[str, Finding]:
    return {row.slide: Finding.load(plan.results.finding(experiment.name, row.slide)) for row in rows}
