from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import proportion_confint

from lymphstage.metrics.comparison import differences
from lymphstage.metrics.intervals import Counts, share_difference_interval, share_interval
from studies import case_of, drawn_cases, metrics_of, replicates_of


def compared(own, other):
    return {each.metric: each for each in differences(replicates_of(*own), replicates_of(*other))}


def test_copies_of_a_patients_slide_add_no_certainty():
    once = drawn_cases(60)
    copies = [
        case.model_copy(update={"slide": f"{case.slide}{n}", "patient": case.slide}) for case in once for n in "abcde"
    ]
    single, fivefold = metrics_of(once), metrics_of(copies)
    for name in ("auc", "slide_kappa", "sensitivity", "specificity", "ppv", "npv", "needs_review"):
        assert (fivefold[name].n, fivefold[name].patients) == (5 * single[name].n, single[name].n)
        assert (fivefold[name].ci_low, fivefold[name].ci_high) == pytest.approx(
            (single[name].ci_low, single[name].ci_high)
        )


def test_slides_that_err_independently_count_nearly_in_full():
    hits = np.random.default_rng(0).binomial(5, 0.8, (1, 400))
    low, high, _ = share_interval(Counts(hits, np.full_like(hits, 5)))
    assert (low, high) == pytest.approx(proportion_confint(hits.sum(), 2000, method="beta"), abs=0.002)


def test_on_many_patients_the_bootstrap_agrees_with_scipy_and_statsmodels():
    cases = drawn_cases(300, gap=1)
    found, true, scores = metrics_of(cases), *np.array([(case.positive, case.score) for case in cases]).T

    def auc(true, scores):
        return stats.mannwhitneyu(scores[true > 0], scores[true == 0]).statistic / true.sum() / (1 - true).sum()

    peer = stats.bootstrap((true, scores), auc, paired=True, n_resamples=500, method="percentile", rng=0)
    assert (found["auc"].ci_low, found["auc"].ci_high) == pytest.approx(peer.confidence_interval, abs=0.012)
    kappa = cohens_kappa(np.array(found["slide_kappa"].confusion), wt="quadratic")
    ours = found["slide_kappa"].value, found["slide_kappa"].ci_low, found["slide_kappa"].ci_high
    assert ours == pytest.approx((kappa.kappa, kappa.kappa_low, kappa.kappa_upp), abs=0.012)


@pytest.mark.parametrize("slides", [2, 5, 6, 12, 40])
def test_a_difference_of_shares_is_real_only_where_mcnemars_test_says_so(slides):
    for gained in range(slides + 1):
        for lost in range(min(gained, slides - gained) + 1):
            place = np.arange(slides)[None]
            own, other = place < gained, (place >= gained) & (place < gained + lost)
            low, high, _ = share_difference_interval(
                *(Counts(1.0 * each, np.ones(place.shape)) for each in (own, other))
            )
            p = mcnemar([[0, gained], [lost, 0]]).pvalue
            assert low <= (gained - lost) / slides <= high
            # Between these, the interval and the test may differ.
            assert p < 0.065 if low > 0 else p > 0.02


def test_nothing_is_real_between_two_patients():
    def detector(right):
        slides = [(patient, label) for patient in "ab" for label in ("negative", "micro") * 4]
        return [
            case_of(number, label, 0.9 if (label == "micro") == right else 0.1, patient=patient)
            for number, (patient, label) in enumerate(slides)
        ]

    found = compared([detector(True)], [detector(False)])
    assert found["auc"].difference == found["sensitivity"].difference == 1
    assert (found["auc"].ci_low, found["auc"].interval) == (None, "withheld: a bootstrap needs 10 patients, not 2")
    assert not any(each.verdict for each in found.values())


@pytest.mark.parametrize(
    ("cases", "reason"),
    [
        (drawn_cases(9), "needs 10 patients, not 9"),
        ([case for n, case in enumerate(drawn_cases(60)) if n < 8 or not case.positive], "5 patients with a positive"),
        (drawn_cases(60, gap=20), "gives the same value"),
    ],
)
def test_an_interval_is_withheld_with_its_reason(cases, reason):
    auc = metrics_of(cases)["auc"]
    assert (auc.value > 0, auc.ci_low, auc.ci_high) == (True, None, None)
    assert reason in auc.interval
    assert reason in str(auc)


def test_a_paired_difference_is_real_although_the_two_intervals_overlap():
    parent, child = drawn_cases(200, gap=1.1), drawn_cases(200, gap=1)
    found, own, other = compared([child], [parent])["auc"], metrics_of(child)["auc"], metrics_of(parent)["auc"]
    assert own.ci_high > other.value
    assert (found.difference, found.verdict, found.reversed().verdict) == (own.value - other.value, "worse", "better")
    failed = [case_of(child[0].slide, child[0].label, None), *child[1:]]
    assert "failed for only one" in compared([failed], [parent])["auc"].interval
    part = compared([child[:100]], [parent])["auc"]
    assert part[:-1] == compared([child[:100]], [parent[:100]])["auc"][:-1]
    assert part.note == "on the 100 slides that both were given"


def test_seeds_give_their_mean_and_spread_and_on_many_patients_students_interval():
    seeds = [drawn_cases(3000, gap) for gap in (0.6, 0.9, 1.4)]
    values = [roc_auc_score([case.positive for case in each], [case.score for case in each]) for each in seeds]
    auc = replicates_of(*seeds).metric("auc")
    assert (auc.value, auc.sd, auc.seeds, auc.n) == pytest.approx((np.mean(values), np.std(values, ddof=1), 3, 3000))
    assert (auc.ci_low, auc.ci_high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(), abs=0.002)


def test_equal_seeds_add_no_patients():
    cases = drawn_cases(40)
    for one, three in zip(metrics_of(cases).values(), metrics_of(cases, cases, cases).values(), strict=True):
        assert (three.n, three.value, three.ci_low, three.ci_high) == pytest.approx(
            (one.n, one.value, one.ci_low, one.ci_high)
        )


def test_a_child_is_paired_with_its_parent_seed_by_seed():
    gaps = np.array([0.5, 1, 1.5])
    parents, children = ([drawn_cases(300, gap) for gap in each] for each in (gaps, gaps - 0.2))
    assert compared(children, parents)["auc"].verdict == "worse"
    assert compared(children[::-1], parents)["auc"].verdict == ""
    assert compared(children, parents[1:2])["auc"].verdict == ""


def test_a_seed_in_which_a_metric_is_undefined_is_named():
    silent = [case_of(case.slide, case.label, 0.1) for case in drawn_cases(12)]
    ppv = metrics_of(drawn_cases(12), silent)["ppv"]
    assert (ppv.value, ppv.seeds) == (metrics_of(drawn_cases(12))["ppv"].value, 1)
    assert ppv.note == "undefined in 1 of 2 seeds: no slide was called positive"


@pytest.mark.parametrize("design", [(16, 1, 1, 2.0), (14, 3, 2, 1.5)])
def test_intervals_hold_the_truth_in_simulated_studies(design, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from interval_coverage import METRICS, Design, coverage

    held = coverage(Design(*design), studies=60, true_slides=6000)
    for kind in ("value", "difference"):
        assert np.mean(np.concatenate([held[kind][name] for name in METRICS])) >= 0.95
        for name in METRICS[:-1]:
            assert len(held[kind][name]) > 30
            assert stats.binomtest(sum(held[kind][name]), len(held[kind][name]), 0.95, "less").pvalue > 0.05
    # The simulation is hard enough to catch out plain percentiles.
    assert np.mean(np.concatenate(list(held["percentiles"].values()))) < 0.9
