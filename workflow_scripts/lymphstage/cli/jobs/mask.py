import logging

from lymphstage.project.fingerprints import note_checksum
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow
from lymphstage.slides.reader import Slide
from lymphstage.slides.tissue import find_tissue, read_given_mask


def run(plan: Plan, key: str, slide: SlideRow) -> None:
    settings = plan.with_mask_key(key).method.tissue
    with Slide(slide.file.path, slide.mpp) as image:
        mask = read_given_mask(slide.mask.path, image, settings) if slide.mask else find_tissue(image, settings)
    if not mask.tissue.any():
        logging.getLogger(__name__).warning("No tissue found in %s", slide.file.path)
    note_checksum(slide.file.path, plan.results.checksums)
    mask.save(plan.results.mask(key, slide.slide))
