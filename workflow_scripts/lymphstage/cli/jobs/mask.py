import logging

from lymphstage.project.fingerprints import note_checksum
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow
from lymphstage.slides.reader import Slide
from lymphstage.slides.tissue import find_tissue, read_given_mask


def run(plan: Plan, key: str, slide: SlideRow) -> None:
    experiment = plan.with_mask_key(key)
    settings = experiment.method.tissue
    with Slide(slide.file.path, slide.mpp) as image:
        if slide.mask:
            mask = read_given_mask(slide.mask.path, image, settings)
        elif weights := plan.tissue_weights(experiment):
            # Not at the top: the other masks need no PyTorch.
            from lymphstage.inference.tissue import TissueFinder
            from lymphstage.networks.device import best_device

            mask = TissueFinder(weights, best_device())(image, settings)
        else:
            mask = find_tissue(image, settings)
    if not mask.tissue.any():
        logging.getLogger(__name__).warning("No tissue found in %s", slide.file.path)
    note_checksum(slide.file.path, plan.results.checksums)
    mask.save(plan.results.mask(key, slide.slide))
