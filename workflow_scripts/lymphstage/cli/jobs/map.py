from lymphstage.inference.dense import map_slide
from lymphstage.networks.device import best_device
from lymphstage.networks.files import load_network
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow
from lymphstage.slides.reader import Slide
from lymphstage.slides.tissue import TissueMask


def run(plan: Plan, experiment: Experiment, slide: SlideRow) -> None:
    network = load_network(experiment.model.folder)
    mask = TissueMask.load(plan.results.mask(experiment.mask_key, slide.slide))
    with Slide(slide.file.path, slide.mpp) as image:
        heat = map_slide(network, image, mask, experiment.method.inference, plan.resources.tile_px, best_device())
    heat.save(plan.results.map(experiment.name, slide.slide))
