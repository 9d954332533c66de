from dataclasses import asdict

from lymphstage.cli.jobs.findings import load_findings
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.staging.findings import OK
from lymphstage.staging.patients import stage_patients
from lymphstage.staging.stager import Stager
from lymphstage.storage import write_table

SLIDE_COLUMNS = ("slide", "status", "score", "category", "diameter_um", "split", "category_from")
PATIENT_COLUMNS = ("patient", "stage", "nodes", "positive_nodes", "note", "category_from")


def run(plan: Plan, experiment: Experiment) -> None:
    findings = load_findings(plan, experiment, plan.staged_rows())
    stager = Stager.load(experiment.model.folder.stager)
    categories, source = stager.categorise(findings), {"category_from": stager.description}
    slides = []
    for slide, finding in findings.items():
        cells = dict.fromkeys(SLIDE_COLUMNS) | {
            "slide": slide,
            "status": finding.status,
            "split": plan.slides[slide].split,
        }
        if finding.status == OK:
            diameter_um = round(finding.largest.diameter_um)
            cells |= {"score": finding.score, "category": categories[slide], "diameter_um": diameter_um, **source}
        slides.append(cells)
    patients = stage_patients(plan.patient_rows(), categories, plan.staged_datasets)
    write_table(plan.results.slides(experiment.name), SLIDE_COLUMNS, slides)
    write_table(plan.results.patients(experiment.name), PATIENT_COLUMNS, (asdict(each) | source for each in patients))
