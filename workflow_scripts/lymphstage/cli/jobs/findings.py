"""What the jobs after `detect` all read."""

from collections.abc import Iterable
from dataclasses import replace

from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow
from lymphstage.scheduling.records import Records
from lymphstage.scheduling.tasks import Task
from lymphstage.staging.findings import Finding
from lymphstage.staging.summaries import load_features


def load_findings(plan: Plan, experiment: Experiment, rows: Iterable[SlideRow]) -> dict[str, Finding]:
    def load(slide: str) -> Finding:
        failure = Records(plan.results).failure(Task("detect", experiment.name, slide=slide))
        return Finding.failure(failure) if failure else Finding.load(plan.results.finding(experiment.name, slide))

    return {row.slide: load(row.slide) for row in rows}


def load_described(plan: Plan, experiment: Experiment, rows: Iterable[SlideRow]) -> dict[str, Finding]:
    """Return the findings with all that the experiment's stager reads."""
    findings = load_findings(plan, experiment, rows)
    for slide, finding in findings.items():
        if experiment.method.stager.reads_maps and not finding.failed:
            findings[slide] = replace(finding, features=load_features(plan.results.features(experiment.name, slide)))
    return findings


def faulty_outlines(plan: Plan, rows: Iterable[SlideRow]) -> dict[str, str]:
    failures = {
        row.slide: Records(plan.results).failure(Task("outlines", slide=row.slide)) for row in rows if row.annotation
    }
    return {slide: failure for slide, failure in failures.items() if failure}
