from lymphstage.inference.maps import LikelihoodMap
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow
from lymphstage.quality.appearance import Appearance
from lymphstage.quality.fitness import find_doubts
from lymphstage.quality.measures import Measures
from lymphstage.staging.checks import Check


def run(plan: Plan, experiment: Experiment, slide: SlideRow) -> None:
    method, results = experiment.method, plan.results
    measures = Measures.load(results.quality(experiment.mask_key, slide.slide))
    doubts = find_doubts(measures, method.quality, Appearance.load(experiment.model.folder.appearance))
    heat = LikelihoodMap.load(results.map(experiment.name, slide.slide))
    Check.of(heat, method.detection.threshold, doubts).save(results.check(experiment.name, slide.slide))
