import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_score, recall_score, roc_auc_score, roc_curve

from lymphstage.metrics.cases import Hits
from lymphstage.metrics.curves import calibration, mean_curve
from lymphstage.metrics.evaluation import Evaluation
from studies import case_of, drawn_cases, metrics_of, replicates_of


def hits(lesions=(), false_positives=()):
    return Hits(lesions=np.array(lesions), false_positives=np.array(false_positives))


def test_shares_agree_with_scikit_learn_and_their_intervals_with_scipy():
    cases = drawn_cases(60)
    labels, scores = np.array([case.label for case in cases]), np.array([case.score for case in cases])
    true, called, found = labels != "negative", scores >= 0.5, metrics_of(cases)
    expected = {
        "sensitivity": (recall_score(true, called), true),
        "specificity": (recall_score(~true, ~called), ~true),
        "ppv": (precision_score(true, called), called),
        "npv": (precision_score(~true, ~called), ~called),
        **{
            f"sensitivity_{size}": (called[labels == size].mean(), labels == size) for size in ("itc", "micro", "macro")
        },
    }
    for name, (value, among) in expected.items():
        metric, exact = found[name], binomtest(round(value * among.sum()), among.sum()).proportion_ci()
        assert (metric.value, metric.n, metric.ci_low, metric.ci_high) == pytest.approx((value, among.sum(), *exact))
        assert metric.interval == "exact"
    assert found["auc"].value == pytest.approx(roc_auc_score(true, scores))
    assert np.array(found["auc"].curve)[:, -4:] == pytest.approx(np.array(roc_curve(true, scores)[:2])[:, -4:])


def test_the_calibration_curve_agrees_with_scikit_learn():
    cases = drawn_cases(55)
    true, scores = [case.positive for case in cases], [case.score for case in cases]
    bins = list(calibration(list(replicates_of(cases).seeds.values())))
    expected = calibration_curve(true, scores, n_bins=5, strategy="quantile")
    assert pytest.approx(np.array(expected)) == np.array([(each.y, each.x) for each in bins]).T
    assert bins[0][2:] == pytest.approx((11, *binomtest(round(11 * bins[0].y), 11).proportion_ci()))
    assert not list(calibration(list(replicates_of([case_of("a", "micro", 7.0)]).seeds.values())))


def test_the_mean_of_two_roc_curves_has_their_mean_area():
    seeds = [metrics_of(drawn_cases(30, seed=seed))["auc"] for seed in (0, 1)]
    x, y = mean_curve([tuple(map(np.array, each.curve)) for each in seeds])
    assert np.trapezoid(y, x) == pytest.approx((seeds[0].value + seeds[1].value) / 2)


def test_reading_is_spared_below_the_faintest_metastasis_and_no_interval_pretends_otherwise():
    scores = {"negative": [0.1, 0.2, 0.3, 0.6], "itc": [0.15], "micro": [0.3], "positive": [0.8], "macro": [0.9]}
    cases = [case_of(f"{label}{score}", label, score) for label, each in scores.items() for score in each]
    cases += [case_of("blank", "negative", 0, called=None, status="no tissue found"), case_of("bad", "itc", None)]
    cases[0] = cases[0].model_copy(update={"status": "needs review"})
    found = metrics_of(cases)
    assert (found["spared"].value, found["spared"].ci_low) == (3 / 10, None)
    assert "picked on the same slides" in found["spared"].interval
    # With none of three patients missed, the exact upper bound is 1 - 0.025^(1/3).
    assert "up to 71%" in found["spared"].note
    assert [found[name].value for name in ("needs_review", "cleared", "silently_missed")] == [3 / 10, 4 / 10, 1 / 3]


@pytest.mark.parametrize("seed", range(3))
def test_no_slide_raises_a_metric_by_failing(seed):
    def measured(cases):
        found = metrics_of(cases)
        shares = ("sensitivity", "specificity", "ppv", "npv", "sensitivity_micro", "spared")
        left_out = (found[name] for name in ("auc", "froc"))
        return np.array(
            [*(found[name].value for name in shares), *(each.with_failed or each.value for each in left_out)]
        )

    cases = [
        case.model_copy(update={"hits": hits([case.score * (case.score > 0.5)] * case.positive)})
        for case in drawn_cases(9, gap=0.5, seed=seed)
    ]
    whole = measured(cases)
    for place, case in enumerate(cases):
        failed = case_of(case.slide, case.label, None, hits=hits([0] * case.positive))
        assert (measured([*cases[:place], failed, *cases[place + 1 :]]) <= whole + 1e-12).all()


def test_a_slide_with_unmarked_lesions_is_left_out_of_froc_only():
    found = metrics_of(
        [
            case_of("a", "negative", 0.6, hits=hits([], [0.6])),
            case_of("b", "micro", 0.9, hits=hits([0.9, 0])),
            case_of("c", "positive", 0.1, exhaustive=False),
        ]
    )
    assert [(found[name].value, found[name].n) for name in ("froc", "auc")] == [(0.5, 2), (0.5, 3)]
    assert found["froc"].note == "without 1 slide (not exhaustively outlined)"


@pytest.mark.parametrize("score", [0.1, None])
def test_a_metric_that_is_undefined_says_why(score):
    found = metrics_of([case_of(slide, "negative", score, hits=hits()) for slide in "ab"])
    for name in ("froc", "auc", "kappa", "slide_kappa", "sensitivity", "spared", "silently_missed"):
        assert found[name].value is None
        assert found[name].note


def test_kappa_counts_once_each_patient_with_both_stages():
    stages = [("pN0", "pN0"), ("pN1mi", "pN1"), ("pN1", "pN1"), (None, "pN1"), ("pN1", None)]
    cases = [
        case_of(f"{patient}{node}", "positive", 0.9, patient=str(patient), stages=pair)
        for patient, pair in enumerate(stages)
        for node in range(patient + 1)
    ]
    kappa = metrics_of(cases)["kappa"]
    assert (kappa.value, kappa.n) == (pytest.approx(10 / 11), 3)
    assert "without 2 patients" in kappa.note
    assert np.argwhere(kappa.confusion).tolist() == [[0, 0], [2, 3], [3, 3]]


def test_kappa_is_undefined_where_only_negative_slides_have_a_category():
    cases = [case_of(0, "negative", 0.1), case_of(1, "negative", 0.9), case_of(2, "positive", 0.9)]
    kappa = metrics_of(cases)["slide_kappa"]
    assert (kappa.value, kappa.note) == (None, "all cases are in one class")


def test_stored_cases_keep_every_digit(tmp_path):
    scores = np.random.default_rng(0).random(5)
    case = case_of("a", "micro", scores[0], hits=hits(scores[1:3], scores[3:]))
    Evaluation(metrics=[], categories_from=None, cases=[case]).save(tmp_path / "test.json")
    (stored,) = Evaluation.load(tmp_path / "test.json").cases
    assert [stored.score, *stored.hits.lesions, *stored.hits.false_positives] == scores.tolist()
