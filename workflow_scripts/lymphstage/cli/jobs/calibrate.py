from lymphstage.cli.jobs.findings import load_checks, load_described
from lymphstage.metrics.calibrating import calibrate
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import Split
from lymphstage.staging.calibration import Calibration
from lymphstage.staging.stager import Stager


def run(plan: Plan, experiment: Experiment) -> None:
    folder = experiment.model.folder
    calibration_of(plan, experiment, Stager.load(folder.stager)).save(folder.calibration)
    folder.keep(folder.calibration)


def calibration_of(plan: Plan, experiment: Experiment, stager: Stager) -> Calibration:
    rows = plan.calibration_rows(experiment)
    findings = load_described(plan, experiment, plan.rows(Split.STAGE_TRAIN)) if stager.forests else {}
    return calibrate(rows, load_checks(plan, experiment, rows), findings, experiment.method.application)
