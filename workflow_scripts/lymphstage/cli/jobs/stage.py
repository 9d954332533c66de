from lymphstage.cli.jobs.findings import load_described
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import Split
from lymphstage.staging.patients import stage_patients
from lymphstage.staging.stager import Stager
from lymphstage.staging.tables import SLIDE_COLUMNS, slide_cells, write_patients, write_submission
from lymphstage.storage import write_table


def run(plan: Plan, experiment: Experiment) -> None:
    rows, results, name = plan.staged_rows(), plan.results, experiment.name
    findings = load_described(plan, experiment, rows)
    stager = Stager.load(experiment.model.folder.stager)
    categories, source = stager.categorise(findings), stager.description
    slides = (slide_cells(row.slide, row.split, findings[row.slide], categories.get(row.slide), source) for row in rows)
    write_table(results.slides(name), SLIDE_COLUMNS, slides)
    patients = stage_patients(plan.patient_rows(), categories, plan.staged_datasets)
    write_patients(results.patients(name), patients, source)
    entered = [
        row for row in plan.rows(Split.TEST, Split.PREDICT) if row.patient and row.dataset in plan.staged_datasets
    ]
    write_submission(results.submission(name), patients, entered, categories)
