import csv

import numpy as np
import pytest
import shapely

from lymphstage.metrics.froc import FALSE_POSITIVE_RATES, Froc, Matches, match
from lymphstage.metrics.lesions import count_by_size, largest_missed, surest_false_positives
from lymphstage.slides.annotations import read_tumour
from lymphstage.slides.frame import Frame
from lymphstage.staging.detections import Detections


def test_froc_agrees_with_the_challenges_own_code(data):
    case, slides = data / "froc_case", []
    with (case / "slides.csv").open() as file:
        for row in csv.DictReader(file):
            mpp = float(row["mpp"])
            tumour = read_tumour(case / row["annotation"], Frame(mpp)) if row["annotation"] else shapely.Polygon()
            slides.append(match(Detections.load(case / f"detections/{row['slide']}.csv", mpp), tumour))
    froc, weights = Froc(slides), np.ones(80)
    assert froc.score(weights) == pytest.approx(0.5827, abs=0.01)
    assert froc.sensitivities(weights) == pytest.approx([0.3984, 0.4553, 0.5691, 0.6585, 0.6992, 0.7154], abs=0.01)
    assert sum(len(slide.false_positives) for slide in slides) == 784
    assert sum(len(slide.lesions) for slide in slides) == pytest.approx(123, abs=1)
    assert sum(slide.ignored_regions for slide in slides) == pytest.approx(107, abs=1)


def test_hits_misses_and_false_positives():
    ring = shapely.box(0, 0, 1000, 1000) - shapely.box(100, 100, 900, 900)
    missed, itc, speck = shapely.box(2000, 0, 2400, 400), shapely.box(3000, 0, 3100, 100), shapely.box(4000, 0, 4001, 1)
    points = [(0.6, 50, 50), (0.9, 500, 500), (0.7, 1025, 500), (0.8, 1055, 500), (0.99, 3050, 50), (0.98, 4000, 0)]
    matches = match(Detections(*np.array([*points, (0.55, 90_000, 0)]).T), ring | missed | itc | speck)
    assert sorted(matches.lesions) == [0, 0.9]
    assert (matches.false_positives.tolist(), matches.ignored_regions) == ([0.8, 0.55], 2)
    assert [(count.lesions, count.found) for count in count_by_size("c", {"s": matches})] == [(2, 2), (2, 1), (0, 0)]
    assert largest_missed({"s": matches})[0][1:] == pytest.approx((2200, 200, 0, 400 * 2**0.5), abs=10)
    assert surest_false_positives({"s": matches})[0][:4] == ("s", 1055, 500, 0.8)


@pytest.mark.parametrize("seed", range(20))
def test_weighted_froc_equals_a_plain_count_over_repeated_slides(seed):
    rng = np.random.default_rng(seed)
    slides = [Matches(rng.integers(9, size=2) / 8, rng.integers(1, 9, rng.integers(14)) / 8, 0) for _ in range(6)]
    weights = np.bincount(rng.integers(6, size=6), minlength=6)
    repeated = [slide for slide, weight in zip(slides, weights, strict=True) for _ in range(weight)]
    lesions, false = (
        np.concatenate(each) for each in zip(*((s.lesions, s.false_positives) for s in repeated), strict=True)
    )
    curve = [((false >= level / 8).sum() / 6, (lesions >= level / 8).mean()) for level in range(9, 0, -1)]
    assert Froc(slides).score(weights) == pytest.approx(np.interp(FALSE_POSITIVE_RATES, *np.transpose(curve)).mean())


def test_no_detections_score_zero():
    assert Froc([Matches(np.zeros(1), np.empty(0), 0)]).score(np.ones(1)) == 0
