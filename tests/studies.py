"""Slides with labels, scores and calls, for tests of the metrics."""

import numpy as np

from lymphstage.metrics.cases import Case
from lymphstage.metrics.kinds import TITLES
from lymphstage.metrics.replicates import Replicates
from lymphstage.project.run_settings import MetricSettings

LABELS = ("negative", "itc", "negative", "micro", "negative", "macro")


def case_of(slide, label, score, **others):
    """It is called micro from a score of 0.5."""
    called = None if score is None else "micro" if score >= 0.5 else "negative"
    said = {"cohort": "breast", "called": called, "category": called, "status": "failed" if score is None else "ok"}
    return Case(slide=str(slide), label=label, score=score, **said | others)


def drawn_cases(count, gap=1.5, seed=0):
    """Positive slides score `gap` deviations higher."""
    labels, noise = np.resize(LABELS, count), np.random.default_rng(seed).normal(size=count)
    scores = 1 / (1 + np.exp(-noise - gap * ((labels != "negative") - 0.5)))
    return [case_of(f"s{number:05}", *each) for number, each in enumerate(zip(labels, scores, strict=True))]


def replicates_of(*seeds):
    cases = dict(enumerate(seeds)) if seeds[1:] else {None: seeds[0]}
    return Replicates("breast", cases, TITLES, MetricSettings())


def metrics_of(*seeds):
    return {each.metric: each for each in replicates_of(*seeds).metrics()}
