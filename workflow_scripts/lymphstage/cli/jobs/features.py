import functools

from lymphstage.cli.jobs.slide_networks import summaries_of
from lymphstage.networks.device import best_device
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow
from lymphstage.staging.slide_networks import SlideNetworks
from lymphstage.staging.summaries import save_features

# Once for all slides of a pack.
load_networks = functools.lru_cache(1)(SlideNetworks.load)


def run(plan: Plan, experiment: Experiment, slide: SlideRow) -> None:
    networks = load_networks(experiment.model.folder.slide_networks, best_device())
    features = networks.features(summaries_of(plan, experiment, [slide])[slide.slide])
    save_features(plan.results.features(experiment.name, slide.slide), features)
