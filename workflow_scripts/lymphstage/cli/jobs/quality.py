from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow
from lymphstage.quality.measures import measure
from lymphstage.slides.reader import Slide
from lymphstage.slides.tissue import TissueMask


def run(plan: Plan, key: str, slide: SlideRow) -> None:
    with Slide(slide.file.path, slide.mpp) as image:
        measures = measure(image, TissueMask.load(plan.results.mask(key, slide.slide)))
    measures.save(plan.results.quality(key, slide.slide))
