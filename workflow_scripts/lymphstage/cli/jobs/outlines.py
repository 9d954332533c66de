from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow
from lymphstage.slides.outlines import checked_tumour, save_tumour
from lymphstage.slides.reader import Slide


def run(plan: Plan, slide: SlideRow) -> None:
    with Slide(slide.file.path, slide.mpp) as image:
        save_tumour(plan.results.outlines(slide.slide), checked_tumour(slide, image.frame, plan.outlines))
