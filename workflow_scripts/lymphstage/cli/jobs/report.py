from dataclasses import replace

from lymphstage.cli.jobs.findings import faulty_outlines, load_caller, load_calls, load_findings
from lymphstage.metrics.evaluation import Evaluation, write_metrics
from lymphstage.project.experiments import Experiment
from lymphstage.project.paths import TEST
from lymphstage.project.plan import Plan
from lymphstage.report.contents import Contents, Outcome
from lymphstage.report.page import write_overview
from lymphstage.report.privacy import remove_other_slides, without_paths
from lymphstage.report.slide_pages import write_slide_pages
from lymphstage.staging.calls import Call
from lymphstage.storage import from_cell, now, read_own_table


def run(plan: Plan, scope: str) -> None:
    rows = plan.reported_rows(scope)
    outcomes = {name: _outcome(plan, experiment, scope) for name, experiment in plan.experiments.items()}
    faulty = {slide: without_paths(why, plan.slides[slide]) for slide, why in faulty_outlines(plan, rows).items()}
    contents = Contents(scope, {row.slide: row for row in rows}, outcomes, faulty, plan.metrics, now())
    write_metrics(plan.results.metrics(scope), {name: each.evaluation.metrics for name, each in outcomes.items()})
    write_overview(contents, plan.results)
    write_slide_pages(contents, plan.results)
    remove_other_slides(plan.results, plan.slides)


def _outcome(plan: Plan, experiment: Experiment, scope: str) -> Outcome:
    results, name, rows = plan.results, experiment.name, plan.reported_rows(scope)
    if scope == TEST:
        calls = load_calls(plan, experiment, rows, load_caller(plan, experiment))
        patients = {from_cell(cells["patient"]): cells for cells in read_own_table(results.patients(name))}
    else:
        calls, patients = {slide: Call(each) for slide, each in load_findings(plan, experiment, rows).items()}, {}
    for row in rows:
        if (finding := calls[row.slide].finding).failed:
            calls[row.slide] = Call(replace(finding, status=without_paths(finding.status, row)))
    history = results.history(name)
    epochs = read_own_table(history) if experiment.model.trained_here and history.exists() else []
    return Outcome(experiment, Evaluation.load(results.evaluation(name, scope)), calls, patients, epochs)
