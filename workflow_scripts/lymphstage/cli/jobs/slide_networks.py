from collections.abc import Iterable, Mapping

from lymphstage.inference.maps import LikelihoodMap
from lymphstage.networks.device import best_device
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow, Split
from lymphstage.staging.slide_networks import SlideNetworks, Summaries
from lymphstage.staging.summaries import summarise


def run(plan: Plan, experiment: Experiment) -> None:
    rows, folder = plan.rows(Split.STAGE_TRAIN), experiment.model.folder
    fit(plan, experiment, rows, summaries_of(plan, experiment, rows)).save(folder.slide_networks)
    folder.keep(folder.slide_networks)


def summaries_of(plan: Plan, experiment: Experiment, rows: Iterable[SlideRow]) -> dict[str, Summaries]:
    method = experiment.method
    maps = ((row.slide, LikelihoodMap.load(plan.results.map(experiment.name, row.slide))) for row in rows)
    return {slide: summarise(heat, method.detection.threshold, method.stager) for slide, heat in maps}


def fit(
    plan: Plan, experiment: Experiment, rows: Iterable[SlideRow], summaries: Mapping[str, Summaries]
) -> SlideNetworks:
    assert experiment.slide_backbone
    examples = [(summaries[row.slide], row.category) for row in rows if row.category]
    backbone = plan.results.backbone(experiment.slide_backbone.key)
    return SlideNetworks.fit(backbone, examples, experiment.method.stager, best_device())
