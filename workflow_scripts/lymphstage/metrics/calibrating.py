"""Fitting a model's operating points on labelled slides, and trying its forest on slides that it has not seen."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from lymphstage.metrics.agreement import quadratic_kappa
from lymphstage.metrics.cross_validation import held_out_calls
from lymphstage.phrases import listed
from lymphstage.project.rows import Category, SlideRow
from lymphstage.project.settings import Application, StagerSettings
from lymphstage.staging.calibration import Calibration, ForestTrial
from lymphstage.staging.checks import Check
from lymphstage.staging.findings import OK, Finding
from lymphstage.staging.operating_point import OperatingPoint
from lymphstage.staging.stager import Stager

MIN_SLIDES_PER_CATEGORY = 5
MIN_KAPPA = 0.6
# More trees take longer, and change no verdict.
MAX_TRIAL_TREES = 500

log = logging.getLogger(__name__)


def calibrate(
    rows: Sequence[SlideRow], checks: Mapping[str, Check], findings: Mapping[str, Finding], settings: Application
) -> Calibration:
    """`findings` are those that the forest was fitted on, if there is one."""
    rows = [row for row in rows if row.slide in checks and checks[row.slide].examined_mm2]
    threshold, points = settings.detection.threshold, {}
    for dataset in sorted({row.dataset for row in rows}):
        own = [row for row in rows if row.dataset == dataset]
        metastases = {row.slide: checks[row.slide] for row in own if row.positive and row.label != Category.ITC}
        negatives = [checks[row.slide] for row in own if not row.positive]
        points[dataset] = OperatingPoint.fit(list(metastases.values()), negatives, threshold)
        if missed := [slide for slide, check in metastases.items() if check.score < threshold]:
            log.warning("The detector misses the metastases of %s, so slides as faint will need review", listed(missed))
    tried = [row for row in rows if row.slide in findings and findings[row.slide].status == OK]
    by_size = {row.slide: points[row.dataset].category(checks[row.slide]) for row in tried}
    trial = _try_forest(tried, findings, by_size, settings.stager) if findings else None
    return Calibration(
        threshold=threshold,
        orientations=settings.inference.orientations,
        points=points,
        trial=trial,
        slide_fingerprints=tuple(sorted({row.file.fingerprint for row in rows})),
    )


def _try_forest(
    rows: list[SlideRow], findings: Mapping[str, Finding], by_size: Mapping[str, Category], settings: StagerSettings
) -> ForestTrial:
    """Trust a forest that calls held-out patients' slides well, and no worse than the size rules do."""
    datasets, counts = tuple(sorted({row.dataset for row in rows})), Counter(row.category for row in rows)
    patients = {row.patient or (row.slide,) for row in rows}
    if min(counts[category] for category in Category) < MIN_SLIDES_PER_CATEGORY or len(patients) < settings.folds:
        return ForestTrial(datasets=datasets, trusted=False, outcome="not trusted: too few slides to cross-validate")
    settings = settings.model_copy(update={"trees": min(settings.trees, MAX_TRIAL_TREES)})

    def fit_and_apply(training: list[SlideRow], held_out: list[SlideRow]) -> dict[str, Category]:
        stager = Stager.fit_on(training, findings, settings)
        return stager.categorise({row.slide: findings[row.slide] for row in held_out})

    true = [row.category.rank for row in rows if row.category]
    forest, size = (
        float(quadratic_kappa(true, [calls[row.slide].rank for row in rows], np.ones(len(rows))))
        for calls in (held_out_calls(rows, settings.folds, settings.seed, fit_and_apply), by_size)
    )
    trusted = forest >= max(size, MIN_KAPPA)
    outcome = f"{'' if trusted else 'not '}trusted: cross-validated kappa {forest:.2f} against {size:.2f} by size"
    return ForestTrial(datasets=datasets, trusted=trusted, outcome=outcome)
