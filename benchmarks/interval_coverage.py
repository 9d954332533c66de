"""How often the 95% intervals hold the truth, in simulated studies: `python benchmarks/interval_coverage.py [STUDIES]`.

A study has two detectors, of which the second is a little worse. A patient's slides are alike in their labels and in
how hard they are, and a seed makes a detector better or worse on all slides.
"""

import sys
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import special

from lymphstage.metrics.cases import Case, Hits
from lymphstage.metrics.comparison import differences
from lymphstage.metrics.replicates import Replicates
from lymphstage.project.run_settings import MetricSettings
from measuring import header, row

METRICS = ("froc", "auc", "slide_kappa", "sensitivity", "specificity", "ppv")
SETTINGS = MetricSettings()
# In standard deviations of a slide's score: how much worse the second detector is, and how far seeds differ.
HANDICAP, SEED_SPREAD = 0.4, 0.4
# The share of a score's variance that a patient's slides have in common.
SHARED = 0.5


class Design(NamedTuple):
    patients: int
    slides_each: int
    seeds: int
    # How much higher a lesion scores. 1.5 gives an AUC of about 0.85, and 2.5 of about 0.96.
    gap: float


DESIGNS = [
    Design(12, 1, 1, 1.5),
    Design(24, 1, 1, 1.5),
    Design(24, 1, 1, 2.5),
    Design(100, 1, 1, 2.5),
    Design(12, 5, 1, 1.5),
    Design(40, 5, 1, 1.5),
    Design(24, 1, 3, 1.5),
    Design(60, 1, 2, 1.5),
]


def simulate(design, gaps, rng):
    """Return both detectors' replicates on new patients. `gaps` has a row for each detector, a column for each seed."""
    patient = np.arange(design.patients).repeat(design.slides_each)
    positive = (rng.random(design.patients) < 0.6)[patient] & (rng.random(len(patient)) < 0.7)
    labels = np.where(positive, rng.choice(["itc", "micro", "macro"], len(patient)), "negative").tolist()
    lesions = positive * rng.geometric(0.5, len(patient))
    ease = SHARED**0.5 * rng.normal(size=design.patients)[patient] + (0.8 - SHARED) ** 0.5 * rng.normal(
        size=len(patient)
    )

    def cases(gap):
        scores = gap * positive + ease + 0.2**0.5 * rng.normal(size=len(patient))
        for index, (label, score) in enumerate(zip(labels, scores.tolist(), strict=True)):
            found = np.exp(score + 0.5 * rng.normal(size=lesions[index]))
            yield Case(
                slide=str(index),
                cohort="simulated",
                patient=str(patient[index]),
                label=label,
                score=score,
                called="negative" if score < design.gap / 2 else label if positive[index] else "micro",
                hits=Hits(lesions=found, false_positives=np.exp(ease[index] + rng.normal(size=6))),
            )

    seeds = ({seed: list(cases(gap)) for seed, gap in enumerate(each)} for each in gaps)
    return [Replicates("simulated", each, METRICS, SETTINGS) for each in seeds]


def true_values(design, rng, slides):
    """The values on very many patients, as the mean over evenly spread seeds."""
    shifts = SEED_SPREAD * special.ndtri(np.linspace(0.05, 0.95, 10)) if design.seeds > 1 else [0]
    large = design._replace(patients=slides // design.slides_each // len(shifts))
    studies = (simulate(large, [[design.gap + shift], [design.gap + shift - HANDICAP]], rng) for shift in shifts)
    return np.mean([[[each.mean(name).value for name in METRICS] for each in study] for study in studies], axis=0)


def coverage(design, studies, seed=0, true_slides=60_000):
    """Return, by kind of interval and by metric, whether each interval that was given held the truth."""
    rng, held = np.random.default_rng(seed), defaultdict(lambda: defaultdict(list))
    first, second = (dict(zip(METRICS, each, strict=True)) for each in true_values(design, rng, true_slides))
    for _ in range(studies):
        shifts = SEED_SPREAD * rng.normal(size=(2, design.seeds)) * (design.seeds > 1)
        own, other = simulate(design, design.gap - np.array([[0], [HANDICAP]]) + shifts, rng)
        for metric in own.metrics():
            if metric.ci_low is not None:
                held["value"][metric.metric].append(metric.ci_low <= first[metric.metric] <= metric.ci_high)
            if metric.value is not None:
                low, high = np.nanpercentile(own.mean(metric.metric).draws, (2.5, 97.5))
                held["percentiles"][metric.metric].append(low <= first[metric.metric] <= high)
        for each in differences(own, other):
            if each.ci_low is not None:
                held["difference"][each.metric].append(
                    each.ci_low <= first[each.metric] - second[each.metric] <= each.ci_high
                )
    return held


def main():
    studies = int(sys.argv[1]) if sys.argv[1:] else 500
    found = {design: coverage(design, studies) for design in DESIGNS}

    def cell(held):
        withheld = 1 - len(held) / studies
        return f"{100 * np.mean(held):.0f}" + f" ({100 * withheld:.0f})" * (withheld >= 0.005) if held else "(100)"

    for kind in ("value", "difference", "percentiles"):
        print(f"\n{kind}: percent of the given intervals that hold the truth (percent withheld)")
        header("Patients", "Slides each", "Seeds", "Gap", *METRICS)
        for design, held in found.items():
            row(*design, *(cell(held[kind][name]) for name in METRICS))


if __name__ == "__main__":
    main()
