from lymphstage.cli.jobs.findings import load_caller, load_calls
from lymphstage.project.experiments import Experiment
from lymphstage.project.paths import outdated
from lymphstage.project.plan import Plan
from lymphstage.project.rows import Split
from lymphstage.staging.falls import with_falls
from lymphstage.staging.patients import stage_patients
from lymphstage.staging.tables import SLIDE_COLUMNS, slide_cells, write_patients, write_submission
from lymphstage.storage import read_own_table, write_dated_table


def run(plan: Plan, experiment: Experiment) -> None:
    rows, results, name = plan.staged_rows(), plan.results, experiment.name
    caller = load_caller(plan, experiment)
    calls = load_calls(plan, experiment, rows, caller)
    slides = (slide_cells(row.slide, row.split, calls[row.slide]) for row in rows)
    write_dated_table(results.slides(name), SLIDE_COLUMNS, slides)

    checked = {slide: call.category for slide, call in calls.items() if call.category}
    doubted = {slide for slide, call in calls.items() if call.doubts}
    patients = stage_patients(plan.patient_rows(), checked, plan.staged_datasets, doubted)
    earlier = outdated(results.patients(name))
    sources = {row.patient: caller.source(row.dataset) for row in rows if row.patient}
    marked = with_falls(patients, read_own_table(earlier) if earlier.exists() else [])
    write_patients(results.patients(name), marked, sources)

    # A challenge scores the model, as the metrics do.
    unchecked = {slide: call.model_category for slide, call in calls.items() if call.model_category}
    entered = [
        row for row in plan.rows(Split.TEST, Split.PREDICT) if row.patient and row.dataset in plan.staged_datasets
    ]
    patients = stage_patients(plan.patient_rows(), unchecked, plan.staged_datasets)
    write_submission(results.submission(name), patients, entered, unchecked)
