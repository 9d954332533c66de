"""Each metric's definition, on the cases of one cohort and one seed."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import attrgetter

import numpy as np

from lymphstage.metrics.agreement import STAGE_RANKS, auc, quadratic_kappa, roc_curve
from lymphstage.metrics.cases import Case
from lymphstage.metrics.froc import FALSE_POSITIVE_RATES, Froc
from lymphstage.metrics.intervals import MIN_OF_A_KIND, MIN_PATIENTS, Counts, bootstrap, clopper_pearson
from lymphstage.metrics.kinds import FROM_CALLS
from lymphstage.phrases import counted
from lymphstage.project.rows import Category
from lymphstage.project.run_settings import MetricSettings
from lymphstage.staging.findings import OK

Test = Callable[[Case], object]
NO_DRAWS = partial(np.empty, 0)
CATEGORY_RANKS = {category.value: category.rank for category in Category}


def _found(label: Category) -> tuple[Test, Test, str]:
    return attrgetter("called_positive"), lambda case: case.label == label, f"is labelled {label}"


# Which slides count, out of which, and the words for the latter.
SHARES: dict[str, tuple[Test, Test, str]] = {
    "sensitivity": (attrgetter("called_positive"), attrgetter("positive"), "is positive"),
    "specificity": (lambda case: not case.called_positive, lambda case: not case.positive, "is negative"),
    "ppv": (attrgetter("positive"), attrgetter("called_positive"), "was called positive"),
    "npv": (lambda case: not case.positive, lambda case: not case.called_positive, "was called negative"),
    "sensitivity_itc": _found(Category.ITC),
    "sensitivity_micro": _found(Category.MICRO),
    "sensitivity_macro": _found(Category.MACRO),
    "needs_review": (lambda case: case.status != OK, lambda _: True, ""),
    "cleared": (attrgetter("cleared"), lambda _: True, ""),
    "silently_missed": (attrgetter("cleared"), attrgetter("metastasis"), "has a micro- or macrometastasis"),
}


@dataclass
class Estimate:
    """A metric's value, which is NaN where it is undefined, and all that an interval is made from."""

    n: int
    patients: int
    value: float = math.nan
    note: str = ""
    # The value in each of the bootstrap's draws. Most shares never need them.
    resample: Callable[[], np.ndarray] = NO_DRAWS
    # The patients of the rarest kind that the metric needs, and why a bootstrap cannot work, if it cannot.
    support: int = 0
    obstacle: str = ""
    # Only for a share.
    counts: Counts | None = None
    lowest: float = 0
    # The slides or patients that it is about.
    covers: frozenset[str] = frozenset()
    with_failed: float | None = None
    curve: tuple[np.ndarray, np.ndarray] | None = None
    confusion: list[list[int]] = field(default_factory=list)

    @cached_property
    def draws(self) -> np.ndarray:
        return self.resample()


class Cohort:
    def __init__(self, cases: Sequence[Case], settings: MetricSettings) -> None:
        self.cases, self._settings = cases, settings
        names, self.units = np.unique([case.unit for case in cases], return_inverse=True)
        self._patient_count = len(names)
        self._estimates: dict[str, Estimate] = {}

    def estimate(self, name: str) -> Estimate:
        if name not in self._estimates:
            self._estimates[name] = self._share(name) if name in SHARES else getattr(self, f"_{name}")()
        return self._estimates[name]

    def where(self, test: Test) -> np.ndarray:
        return np.array([bool(test(case)) for case in self.cases])

    def _froc(self) -> Estimate:
        chosen, froc = self._outlined
        if not froc:
            note = "no exhaustively outlined slide has a lesion larger than isolated tumour cells"
            return Estimate(int(chosen.sum()), self._patients(chosen), note=note)
        lesions = np.array([len(case.hits.lesions) if case.hits else 0 for case in self.cases])
        estimate = self._resampled(chosen, froc.score, {"a lesion": lesions > 0}, "")
        rates, found = froc.curve(np.ones(estimate.n))
        shown = rates < (last := FALSE_POSITIVE_RATES[-1])
        estimate.curve = np.append(rates[shown], last), np.append(found[shown], np.interp(last, rates, found))
        partial_truth = sum(not case.exhaustive for case in self.cases)
        failed = len(self.cases) - estimate.n - partial_truth
        estimate.note = _without({"failed": failed, "not exhaustively outlined": partial_truth})
        if any(case.hits and case.score is None for case in self.cases):
            estimate.with_failed = float(estimate.value * lesions[chosen].sum() / lesions.sum())
        return estimate

    def _froc_steps(self) -> Estimate:
        plain, (_, froc) = self.estimate("froc"), self._outlined
        value = froc.score_by_steps() if froc else math.nan
        return Estimate(plain.n, plain.patients, value, plain.note, obstacle="it is only for comparing with froc")

    @cached_property
    def _outlined(self) -> tuple[np.ndarray, Froc | None]:
        chosen = self.where(lambda case: case.hits and case.score is not None)
        hits = [case.hits for case in self._among(chosen) if case.hits]
        lesions, false_positives = [each.lesions for each in hits], [each.false_positives for each in hits]
        return chosen, Froc(lesions, false_positives) if any(map(len, lesions)) else None

    def _auc(self) -> Estimate:
        scored, positive = ~np.isnan(self.scores), self.where(attrgetter("positive"))
        cases = positive[scored], self.scores[scored]
        kinds = {"a positive slide": positive, "a negative slide": ~positive}
        estimate = self._resampled(scored, partial(auc, *cases), kinds, "needs positive and negative slides")
        if not math.isnan(estimate.value):
            estimate.curve, failed = roc_curve(*cases), _without({"failed": int((~scored).sum())})
            estimate.note = joined([failed, *(case.score_remark for case in self.cases)])
            if not scored.all():
                worst = np.where(scored, self.scores, np.where(positive, -np.inf, np.inf))
                estimate.with_failed = float(auc(positive, worst, np.ones(len(worst))))
        return estimate

    @cached_property
    def scores(self) -> np.ndarray:
        """NaN where a slide failed."""
        return np.array([case.score for case in self.cases], float)

    def _spared(self) -> Estimate:
        """The share of slides that score lower than every metastasis."""
        metastasis, size = self.where(attrgetter("metastasis")), (len(self.cases), self._patient_count)
        if not metastasis.any():
            return Estimate(*size, note="no slide has a micro- or macrometastasis")
        obstacle = "its threshold was picked on the same slides"
        if np.isnan(lowest := self.scores[metastasis].min()):
            return Estimate(*size, 0, "a slide with a metastasis failed, so no threshold is safe", obstacle=obstacle)
        patients = self._patients(metastasis)
        note = (
            f"the threshold is the lowest score of a metastasis on these very slides, so it could miss one in up to "
            f"{math.ceil(100 * clopper_pearson(0, patients)[1])}% of new patients who have any"
        )
        judged = self.where(lambda case: case.called or case.status == OK)
        return Estimate(*size, float((judged & (self.scores < lowest)).mean()), note, obstacle=obstacle)

    def _kappa(self) -> Estimate:
        """Agreement on breast stages. One slide stands for each patient."""
        standing = {case.patient: case for case in self.cases if case.patient}
        chosen = self.where(lambda case: case.patient and standing[case.patient] is case and all(case.stages))
        pairs = [tuple(STAGE_RANKS[str(stage)] for stage in case.stages) for case in self._among(chosen)]
        estimate = self._agreement(chosen, pairs, len(set(STAGE_RANKS.values())), "patient has a pN stage")
        if pairs and (left_out := len(standing) - len(pairs)):
            lacking = f"without {left_out} patients who lack a true or a predicted stage"
            estimate.note = joined([lacking, estimate.note])
        return estimate

    def _slide_kappa(self) -> Estimate:
        """Agreement on the slides' categories, which needs neither patients nor a staging scheme."""
        sized = self.where(lambda case: case.label in CATEGORY_RANKS)
        chosen = sized & self.where(lambda case: case.called in CATEGORY_RANKS)
        pairs = [(CATEGORY_RANKS[case.label], CATEGORY_RANKS[str(case.called)]) for case in self._among(chosen)]
        estimate = self._agreement(chosen, pairs, len(Category), "slide has a true and a predicted category")
        if pairs:
            estimate.note = joined([_without({"no category": int(sized.sum()) - len(pairs)}), estimate.note])
        return estimate

    def _agreement(self, chosen: np.ndarray, pairs: Sequence[tuple[int, ...]], classes: int, needed: str) -> Estimate:
        if not pairs:
            return Estimate(0, 0, note=f"no {needed}")
        true, given = zip(*pairs, strict=True)
        unusual = chosen.copy()
        unusual[chosen] = np.array(true) != np.bincount(true).argmax()
        kinds = {"another class than the commonest": unusual}
        # With one true class, the formula gives 0 however many of the calls are right.
        kappa = partial(quadratic_kappa, true, given if unusual.any() else true)
        estimate = self._resampled(chosen, kappa, kinds, "all cases are in one class")
        counts = Counter(pairs)
        estimate.confusion = [[counts[row, column] for column in range(classes)] for row in range(classes)]
        estimate.lowest, estimate.note = -1, estimate.note or self._remarks
        return estimate

    def _share(self, name: str) -> Estimate:
        counts, out_of, words = SHARES[name]
        chosen = self.where(out_of)
        hit = chosen & self.where(counts)
        estimate = self._resampled(chosen, partial(_mean, hit[chosen]), {}, f"no slide {words}")
        estimate.counts = Counts(*(np.bincount(self.units, each)[None] for each in (hit, chosen)))
        if name in FROM_CALLS and estimate.n:
            uncalled = sum(not case.called for case in self._among(chosen))
            wrong = f"with {counted(uncalled, 'slide')} that had no call, counted as wrong" if uncalled else ""
            estimate.note = joined([wrong, self._remarks])
        return estimate

    def _resampled(
        self,
        chosen: np.ndarray,
        statistic: Callable[[np.ndarray], np.ndarray],
        kinds: Mapping[str, np.ndarray],
        undefined: str,
    ) -> Estimate:
        """The draws are of all patients, so that they are the same whichever slides a seed has had to leave out."""
        estimate = Estimate(int(chosen.sum()), self._patients(chosen), float(statistic(np.ones(chosen.sum()))))
        estimate.note = undefined if math.isnan(estimate.value) else ""
        estimate.covers = frozenset(case.slide for case in self._among(chosen))
        estimate.resample = partial(bootstrap, statistic, self.units[chosen], self._patient_count, self._settings)
        supports = {words: self._patients(kind & chosen) for words, kind in kinds.items()}
        estimate.support = min(supports.values(), default=estimate.patients)
        if estimate.patients < MIN_PATIENTS:
            estimate.obstacle = f"a bootstrap needs {MIN_PATIENTS} patients, not {estimate.patients}"
        elif estimate.support < MIN_OF_A_KIND:
            rarest = min(supports, key=supports.__getitem__)
            estimate.obstacle = f"a bootstrap needs {MIN_OF_A_KIND} patients with {rarest}, not {estimate.support}"
        return estimate

    @cached_property
    def _remarks(self) -> str:
        return joined(case.call_remark for case in self.cases)

    def _among(self, chosen: np.ndarray) -> list[Case]:
        return [self.cases[index] for index in np.flatnonzero(chosen).tolist()]

    def _patients(self, chosen: np.ndarray) -> int:
        return int(np.count_nonzero(np.bincount(self.units[chosen])))


def joined(notes: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, notes)))


def _without(left_out: Mapping[str, int]) -> str:
    return joined(f"without {counted(number, 'slide')} ({why})" for why, number in left_out.items() if number)


@np.errstate(invalid="ignore")
def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return values @ weights / weights.sum(axis=0)
