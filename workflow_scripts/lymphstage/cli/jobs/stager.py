from lymphstage.cli.jobs.findings import load_described
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import Split
from lymphstage.staging.stager import Stager
from lymphstage.storage import copy_file


def run(plan: Plan, experiment: Experiment) -> None:
    folder = experiment.model.folder
    fit_stager(plan, experiment).save(folder.stager)
    folder.write_settings(experiment.method.application)
    folder.keep(folder.stager, folder.settings)
    if tissue := plan.tissue_weights(experiment):
        copy_file(tissue, folder.tissue)
        folder.keep(folder.tissue)


def fit_stager(plan: Plan, experiment: Experiment) -> Stager:
    rows = plan.rows(Split.STAGE_TRAIN)
    findings = load_described(plan, experiment, rows)
    return Stager.fit([(findings[row.slide], row.category) for row in rows if row.category], experiment.method.stager)
