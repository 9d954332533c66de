from lymphstage.inference.maps import LikelihoodMap
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow
from lymphstage.report.exports import write_exports
from lymphstage.report.pictures import layers, save_placed
from lymphstage.staging.detections import detect
from lymphstage.staging.findings import Finding


def run(plan: Plan, experiment: Experiment, slide: SlideRow) -> None:
    settings, names = experiment.method.detection, (experiment.name, slide.slide)
    heat = LikelihoodMap.load(plan.results.map(*names))
    detections = detect(heat, settings)
    detections.save(plan.results.detections(*names), heat.mpp)
    Finding.of(heat, settings.threshold).save(plan.results.finding(*names))
    write_exports(plan.results.exports(*names), heat, detections, settings.threshold)
    save_placed(plan.results.layers(*names), layers(heat))
