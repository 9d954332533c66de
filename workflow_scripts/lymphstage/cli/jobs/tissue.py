from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from lymphstage.networks.device import best_device
from lymphstage.patches.cache import PatchCache
from lymphstage.patches.sampling import Sampler
from lymphstage.project.plan import Plan
from lymphstage.project.rows import Split
from lymphstage.slides.reader import Slide
from lymphstage.slides.tissue import read_given_mask
from lymphstage.training.tissue import tissue_method, train_tissue_network, write_tissue_cache


def run(plan: Plan, key: str) -> None:
    settings, output = plan.with_mask_key(key).method.tissue, plan.results.tissue_model(key)
    method, caches = tissue_method(settings), defaultdict(list)
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".caches", dir=output.parent.parent) as folder:
        for row in plan.masked_rows():
            assert row.mask
            with Slide(row.file.path, row.mpp) as image:
                mask = read_given_mask(row.mask.path, image, settings)
                write_tissue_cache(path := Path(folder, row.slide), image, mask, method)
            caches[row.split].append(PatchCache(path))
        training, validation = (Sampler({"masks": caches[split]}, method, split) for split in (Split.TRAIN, Split.VAL))
        train_tissue_network(training, validation, method, best_device()).save(output)
