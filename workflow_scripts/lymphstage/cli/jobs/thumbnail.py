from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow
from lymphstage.report.pictures import save_placed, thumbnail
from lymphstage.slides.reader import Slide


def run(plan: Plan, slide: SlideRow) -> None:
    with Slide(slide.file.path, slide.mpp) as image:
        save_placed(plan.results.thumbnail(slide.slide), [thumbnail(image)])
