from lymphstage.patches.cache import Truth, write_cache
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow
from lymphstage.slides.outlines import check_on_tissue, load_tumour
from lymphstage.slides.reader import Slide
from lymphstage.slides.stain import input_view
from lymphstage.slides.tissue import TissueMask


def run(plan: Plan, key: str, slide: SlideRow) -> None:
    experiment, results = plan.with_cache_key(key), plan.results
    method = experiment.method
    mask = TissueMask.load(results.mask(experiment.mask_key, slide.slide))
    truth = Truth(mask, load_tumour(slide, results.outlines(slide.slide)), slide.exhaustive)
    check_on_tissue(slide.slide, truth.tumour, mask)
    with Slide(slide.file.path, slide.mpp) as image:
        view = input_view(image, mask, method.network)
        write_cache(results.cache(key, slide.slide), view, truth, method.reach_px, method.cache)
