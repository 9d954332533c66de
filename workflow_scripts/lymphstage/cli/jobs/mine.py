import shapely

from lymphstage.inference.maps import LikelihoodMap
from lymphstage.inference.mining import false_positives
from lymphstage.patches.cache import Truth, write_cache
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow
from lymphstage.slides.outlines import load_tumour
from lymphstage.slides.reader import Slide
from lymphstage.slides.stain import input_view
from lymphstage.slides.tissue import TissueMask


def run(plan: Plan, experiment: Experiment, slide: SlideRow) -> None:
    assert experiment.hard_negatives
    earlier, method, results = plan.experiments[experiment.hard_negatives], experiment.method, plan.results
    heat = LikelihoodMap.load(results.map(earlier.name, slide.slide))
    tumour, patch_um = (
        load_tumour(slide, results.outlines(slide.slide)),
        method.network.patch_px * method.network.spacing_um,
    )
    hard = false_positives(heat, earlier.method.detection.threshold, tumour, patch_um)
    with Slide(slide.file.path, slide.mpp) as image:
        view = input_view(image, TissueMask.load(results.mask(experiment.mask_key, slide.slide)), method.network)
        truth = Truth(hard, shapely.Polygon(), exhaustive=True)
        write_cache(results.hard_negatives(experiment.name, slide.slide), view, truth, method.reach_px, method.cache)
