import csv
from pathlib import Path

from lymphstage.cli.jobs.findings import faulty_outlines, load_findings
from lymphstage.metrics.evaluation import Evaluation, write_metrics
from lymphstage.project.experiments import Experiment
from lymphstage.project.paths import TEST
from lymphstage.project.plan import Plan
from lymphstage.project.table import Cells
from lymphstage.report.contents import Contents, Outcome
from lymphstage.report.page import write_overview
from lymphstage.report.slide_pages import write_slide_pages
from lymphstage.storage import from_cell


def run(plan: Plan, scope: str) -> None:
    rows = plan.reported_rows(scope)
    outcomes = {name: _outcome(plan, experiment, scope) for name, experiment in plan.experiments.items()}
    contents = Contents(scope, {row.slide: row for row in rows}, outcomes, faulty_outlines(plan, rows), plan.metrics)
    write_metrics(plan.results.metrics(scope), {name: each.evaluation.metrics for name, each in outcomes.items()})
    write_overview(contents, plan.results)
    write_slide_pages(contents, plan.results)


def _outcome(plan: Plan, experiment: Experiment, scope: str) -> Outcome:
    results, name = plan.results, experiment.name
    slides, patients = (_rows(results.slides(name)), _rows(results.patients(name))) if scope == TEST else ([], [])
    history = results.history(name)
    return Outcome(
        experiment,
        Evaluation.load(results.evaluation(name, scope)),
        load_findings(plan, experiment, plan.reported_rows(scope)),
        {cells["slide"]: cells["category"] for cells in slides if cells["category"]},
        {from_cell(cells["patient"]): cells for cells in patients},
        _rows(history) if experiment.model.trained_here and history.exists() else [],
    )


def _rows(path: Path) -> list[Cells]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
