import csv

import numpy as np
import pytest
import shapely

from lymphstage.metrics.froc import FALSE_POSITIVE_RATES, Froc, Matches, match
from lymphstage.metrics.lesions import count_by_size, largest_missed, surest_false_positives
from lymphstage.slides.annotations import read_tumour
from lymphstage.slides.frame import Frame
from lymphstage.staging.detections import Detections


def froc_of(slides):
    return Froc([slide.lesions for slide in slides], [slide.false_positives for slide in slides])


def test_froc_agrees_with_the_challenges_own_code(data):
    case, slides = data / "froc_case", []
    with (case / "slides.csv").open() as file:
        for row in csv.DictReader(file):
            mpp = float(row["mpp"])
            tumour = read_tumour(case / row["annotation"], Frame(mpp)) if row["annotation"] else shapely.Polygon()
            slides.append(match(Detections.load(case / f"detections/{row['slide']}.csv", mpp), tumour))
    froc, weights = froc_of(slides), np.ones(80)
    assert froc.score(weights) == pytest.approx(0.5827, abs=0.01)
    assert froc.sensitivities(weights) == pytest.approx([0.3984, 0.4553, 0.5691, 0.6585, 0.6992, 0.7154], abs=0.01)
    assert froc.score_by_steps() == pytest.approx(0.5827, abs=0.01)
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
    """Few levels make ties. One slide can have most false positives, so that draws without it need the whole curve."""
    rng, levels = np.random.default_rng(seed), (8, 200)[seed % 2]
    counts = [*rng.integers(14, size=5), 600 * (seed % 3 == 0)]
    slides = [Matches(rng.integers(levels, size=2) / levels, rng.integers(1, levels, n) / levels, 0) for n in counts]

    def plain_curve(weights):
        repeated = [slide for slide, weight in zip(slides, weights, strict=True) for _ in range(weight)]
        lesions, false = (
            np.concatenate([getattr(s, part) for s in repeated]) for part in ("lesions", "false_positives")
        )
        return [((false >= t / levels).sum() / 6, (lesions >= t / levels).mean()) for t in range(levels, 0, -1)]

    draws = rng.multinomial(6, np.full(6, 1 / 6), 5)
    expected = [np.interp(FALSE_POSITIVE_RATES, *np.transpose(plain_curve(each))).mean() for each in draws]
    assert froc_of(slides).score(draws.T) == pytest.approx(expected)
    curve = plain_curve([1] * 6)
    steps = [next((y for x, y in curve if x >= rate), curve[-1][1]) for rate in FALSE_POSITIVE_RATES]
    assert froc_of(slides).score_by_steps() == pytest.approx(np.mean(steps))


def test_no_detections_score_zero():
    assert Froc([np.zeros(1)], [np.empty(0)]).score(np.ones(1)) == 0
