from lymphstage.cli.jobs.findings import faulty_outlines, load_findings
from lymphstage.metrics.evaluation import Evaluation, write_metrics
from lymphstage.project.plan import Plan
from lymphstage.report.page import render
from lymphstage.staging.findings import OK
from lymphstage.storage import write_text


def run(plan: Plan, scope: str) -> None:
    evaluations = {name: Evaluation.load(plan.results.evaluation(name, scope)) for name in plan.experiments}
    troubled = {
        slide: f"left out of FROC: {why}" for slide, why in faulty_outlines(plan, plan.scored_rows(scope)).items()
    }
    troubled |= {
        slide: finding.status
        for experiment in plan.experiments.values()
        for slide, finding in load_findings(plan, experiment, plan.reported_rows(scope)).items()
        if finding.status != OK
    }
    write_metrics(plan.results.metrics(scope), {name: each.metrics for name, each in evaluations.items()})
    write_text(plan.results.report(scope), render(scope, evaluations, troubled, plan.metrics))
