import numpy as np
import pytest

from factories import row_of
from lymphstage.metrics.comparison import difference
from lymphstage.metrics.evaluation import Cohort
from lymphstage.metrics.froc import Matches
from lymphstage.metrics.intervals import bootstrap, interval_of
from lymphstage.project.rows import Category
from lymphstage.project.run_settings import MetricSettings

SETTINGS = MetricSettings()


@pytest.mark.parametrize("slides_per_patient", [1, 5])
def test_the_interval_of_a_mean_follows_the_number_of_patients_and_not_of_slides(slides_per_patient):
    patients = np.random.default_rng(0).normal(size=200)
    values, units = patients.repeat(slides_per_patient), np.arange(200).repeat(slides_per_patient).astype(str)
    low, high = interval_of(bootstrap(lambda weights: np.average(values, weights=weights), units, SETTINGS))
    half = 1.96 * patients.std() / np.sqrt(200)
    assert (low, high) == pytest.approx((patients.mean() - half, patients.mean() + half), abs=0.15 * half)


def test_a_slide_with_unmarked_lesions_is_left_out_of_froc_only():
    rows = [row_of("a"), row_of("b", label="micro"), row_of("c", label="positive", exhaustive=False)]
    cohort = Cohort("breast", rows, SETTINGS)
    froc = cohort.froc(
        {"a": Matches(np.empty(0), np.array([0.6]), 0), "b": Matches(np.array([0.9, 0]), np.empty(0), 0)}
    )
    auc = cohort.auc({"a": 0.6, "b": 0.9, "c": 0.1})
    assert (froc.value, froc.n, auc.value, auc.n) == (0.5, 2, 0.5, 3)
    assert froc.note == "without 1 slide (not exhaustively outlined)"


def test_a_metric_that_is_undefined_says_why():
    cohort = Cohort("breast", [row_of("a"), row_of("b")], SETTINGS)
    categories = dict.fromkeys("ab", Category.NEGATIVE)
    metrics = [
        cohort.froc(dict.fromkeys("ab", Matches(np.empty(0), np.empty(0), 0))),
        cohort.auc({"a": 0.1, "b": 0.2}),
        cohort.kappa(categories, ["breast"]),
        cohort.slide_kappa(categories),
    ]
    assert all(metric.value is None and metric.note for metric in metrics)


def test_kappa_counts_the_patients_with_both_stages():
    labels = {"a": "negative", "b": "micro", "c": "macro", "unsized": "positive", "blank": "macro"}
    cohort = Cohort("breast", [row_of(slide, patient=slide, label=label) for slide, label in labels.items()], SETTINGS)
    kappa = cohort.kappa({"a": Category.NEGATIVE} | dict.fromkeys(["b", "c", "unsized"], Category.MACRO), ["breast"])
    assert (kappa.value, kappa.n) == (pytest.approx(10 / 11), 3)
    assert "without 2 patients" in kappa.note
    assert np.argwhere(kappa.confusion).tolist() == [[0, 0], [2, 3], [3, 3]]


def test_a_paired_difference_is_real_although_the_two_intervals_overlap():
    rows = [row_of(str(index), label="micro" if index % 2 else "negative") for index in range(200)]
    noise = np.random.default_rng(0).normal(size=200)
    parent, child = (
        Cohort("c", rows, SETTINGS).auc({row.slide: noise[int(row.slide)] + gap * row.positive for row in rows})
        for gap in (1.1, 1)
    )
    found = difference("child", "parent", child, parent)
    assert child.ci_high > parent.value
    assert (found.difference, found.verdict) == (child.value - parent.value, "worse")
    fewer = Cohort("c", rows[2:], SETTINGS).auc({row.slide: noise[int(row.slide)] for row in rows})
    assert difference("child", "parent", fewer, parent).ci_low is None
