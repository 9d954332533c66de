from lymphstage.inference.maps import LikelihoodMap
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow
from lymphstage.staging.detections import detect
from lymphstage.staging.findings import Finding


def run(plan: Plan, experiment: Experiment, slide: SlideRow) -> None:
    settings, names = experiment.method.detection, (experiment.name, slide.slide)
    heat = LikelihoodMap.load(plan.results.map(*names))
    detect(heat, settings).save(plan.results.detections(*names), heat.mpp)
    Finding.of(heat, settings.threshold).save(plan.results.finding(*names))
