from lymphstage.cli.jobs.calibrate import calibration_of
from lymphstage.cli.jobs.stager import fit_stager
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.storage import copy_file


def run(plan: Plan, experiment: Experiment) -> None:
    theirs, ours = experiment.model.folder, plan.results.refitted_model(experiment.name)
    stager = fit_stager(plan, experiment)
    calibration = calibration_of(plan, experiment, stager)
    ours.clear()
    for file in theirs.files:
        if file.exists() and file not in (theirs.stager, theirs.calibration, theirs.settings):
            copy_file(file, ours.path / file.name)
    if tissue := plan.tissue_weights(experiment):
        copy_file(tissue, ours.tissue)
    ours.write_settings(experiment.method.application)
    calibration.save(ours.calibration)
    stager.save(ours.stager)
