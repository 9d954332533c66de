"""The paper's sampling: first the dataset, then the class, then the slide, then the position."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from lymphstage.errors import InputError
from lymphstage.patches.cache import Label, PatchCache


class Sampler:
    """An endless sequence of patches. Each depends on its index and the seed alone, whichever process draws it."""

    def __init__(self, caches: Mapping[str, Sequence[PatchCache]], tumour_share: float, split: str) -> None:
        self._tumour_share = tumour_share
        self._pools: list[dict[Label, list[PatchCache]]] = []
        for dataset, slides in sorted(caches.items()):
            pool = {label: [s for s in slides if s.area_px(label)] for label in (Label.NORMAL, Label.TUMOUR)}
            for label, holders in pool.items():
                if not holders:
                    raise InputError(f"The {split} slides of {dataset!r} hold no {label.name.lower()} tissue to sample")
            self._pools.append(pool)

    def draw(self, index: int, seed: Sequence[int], reach_px: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the pixels and labels around patch number `index`."""
        # Datasets and classes take turns, so that even a small batch has the stated shares.
        turn, dataset = divmod(index, len(self._pools))
        is_tumour = math.ceil((turn + 1) * self._tumour_share) > math.ceil(turn * self._tumour_share)
        label = Label.TUMOUR if is_tumour else Label.NORMAL
        rng = np.random.default_rng([*seed, index])
        slides = self._pools[dataset][label]
        slide = slides[rng.integers(len(slides))]
        return slide.read(*slide.draw_position(label, rng), reach_px)
