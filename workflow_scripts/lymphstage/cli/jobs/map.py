import functools

from lymphstage.inference.mapping import Mapper
from lymphstage.networks.device import best_device
from lymphstage.networks.files import load_network
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow
from lymphstage.slides.reader import Slide
from lymphstage.slides.stain import input_view
from lymphstage.slides.tissue import TissueMask


def run(plan: Plan, experiment: Experiment, slide: SlideRow) -> None:
    mapper = _mapper(experiment, plan.resources.tile_px)
    mask = TissueMask.load(plan.results.mask(experiment.mask_key, slide.slide))
    with Slide(slide.file.path, slide.mpp) as image:
        heat = mapper.map(input_view(image, mask, experiment.method.network), mask)
    heat.save(plan.results.map(experiment.name, slide.slide))


@functools.lru_cache(1)
def _mapper(experiment: Experiment, tile_px: int | None) -> Mapper:
    """Load the network once for all slides of a pack."""
    method = experiment.method
    return Mapper(
        load_network(experiment.model.folder), method.inference, best_device(), method.application.skip_below, tile_px
    )
