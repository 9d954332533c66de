"""FROC by interpolation and by steps: `python benchmarks/froc_conventions.py SHEET DETECTIONS`."""

import sys
from pathlib import Path

import numpy as np

from lymphstage.metrics.froc import Froc, match
from lymphstage.project.sheet import read_truth
from lymphstage.slides.annotations import read_tumour
from lymphstage.slides.frame import Frame
from lymphstage.staging.detections import Detections
from measuring import header, row

SUBSETS = 500


def both(slides, decimals=12):
    parts = ([getattr(each, part).round(decimals) for each in slides] for part in ("lesions", "false_positives"))
    froc = Froc(*parts)
    return float(froc.score(np.ones(len(slides)))), froc.score_by_steps()


def main(sheet, detections):
    slides = [
        match(
            Detections.load(detections / f"{each.slide}.csv", each.mpp),
            each.annotation and read_tumour(each.annotation.path, Frame(each.mpp)),
        )
        for each in read_truth(sheet, "test")
    ]
    header("Decimals of the scores", "Interpolated", "By steps")
    for decimals in (12, 2, 1):
        row(decimals, *both(slides, decimals))
    header("Slides", "Mean of interpolated minus steps", "Least", "Most")
    rng = np.random.default_rng(0)
    for size in (12, 24):
        subsets = ([slides[index] for index in rng.choice(len(slides), size, replace=False)] for _ in range(SUBSETS))
        gaps = [np.subtract(*both(each)) for each in subsets]
        row(size, np.nanmean(gaps), np.nanmin(gaps), np.nanmax(gaps))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
