"""Scoring anyone's detections against outlines, their slide scores against labels, and their stages."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from os import PathLike
from pathlib import Path

import pandas as pd

from lymphstage.errors import InputError, refuse
from lymphstage.metrics.cases import Case
from lymphstage.metrics.entries import STATUSES, Answer, brief, read_answers, read_stages
from lymphstage.metrics.evaluation import Metric
from lymphstage.metrics.froc import NO_DETECTIONS, Matches, match
from lymphstage.metrics.kinds import FROM_CALLS, FROM_CHECKS, FROM_DETECTIONS, FROM_SCORES
from lymphstage.metrics.replicates import Replicates
from lymphstage.metrics.study import Entry, Study
from lymphstage.phrases import listed
from lymphstage.project.groups import group_faults, groups_of
from lymphstage.project.rows import CAMELYON17, UNSIZED, Category, SlideRow, Split
from lymphstage.project.run_settings import MetricSettings, OutlineSettings
from lymphstage.project.sheet import read_truth
from lymphstage.report.manuscript import write_manuscript_tables
from lymphstage.slides.annotations import NO_MAPPING
from lymphstage.slides.frame import Frame
from lymphstage.slides.outlines import checked_tumour
from lymphstage.slides.reader import Slide
from lymphstage.staging.detections import Detections
from lymphstage.staging.findings import FAILED, NO_TISSUE, OK

INTERVALS = MetricSettings()
USUAL_THRESHOLD = 0.5
SAVED = ("metrics", "groups", "curves", "missed", "lesions")

GivenDetections = str | PathLike | Mapping[str, Detections]
GivenScores = str | PathLike | Mapping[str, float | Answer]


class Scored(list[Metric]):
    """FROC and AUC for each cohort, as a list. Its attributes have these and all other results as tables."""

    def __init__(self, entries: Mapping[str, Entry]) -> None:
        self._study = study = Study(entries)
        self.all_metrics = [metric for each in study.measured.values() for metric in each]
        super().__init__(metric for metric in self.all_metrics if metric.metric in ("froc", "auc"))
        self.metrics, self.groups, self.curves, self.missed = study.metrics, study.groups, study.curves, study.missed
        self.outlined_lesions = study.lesions

    def against(self, other: "Scored") -> pd.DataFrame:
        """Return this tool's metrics minus the other's, paired on the slides that both were scored on."""
        (own,), (theirs,) = self._study.entries.values(), other._study.entries.values()
        ours, others = _truths(own), _truths(theirs)
        if not (shared := ours.keys() & others.keys()):
            raise InputError("The two tools were scored on no slide in common")
        if differing := sorted(slide for slide in shared if ours[slide] != others[slide]):
            raise InputError(f"The two sheets differ in the cohort, patient or label of {listed(differing)}")
        pairs = Study({"own": own, "other": theirs}).comparisons
        return pairs[pairs["experiment"] == "own"].drop(columns=["experiment", "against"]).reset_index(drop=True)

    def save(self, folder: str | PathLike) -> None:
        self._study.save(Path(folder), SAVED)
        write_manuscript_tables(self._study, Path(folder))


def score(
    slides: str | PathLike,
    detections: GivenDetections | None = None,
    scores: GivenScores | None = None,
    split: str = Split.TEST,
    outlines: OutlineSettings = NO_MAPPING,
    intervals: MetricSettings = INTERVALS,
    *,
    threshold: float | None = None,
    by: str | Iterable[str] | None = None,
) -> Scored:
    """Score a tool on each cohort of a sheet's split.

    `detections` is a folder with a `{slide}.csv` for each slide, or detections by slide. `scores` is a table, or scores
    by slide; without it, a slide's score is that of its best detection. A slide is called positive from a score of
    `threshold`. By default the table's own calls count, or else 0.5. `by` names columns of the sheet.
    """
    return Scored(tool_entry(slides, detections, scores, split, outlines, intervals, threshold, by))


def tool_entry(
    slides: str | PathLike,
    detections: GivenDetections | None,
    scores: GivenScores | None,
    split: str,
    outlines: OutlineSettings,
    intervals: MetricSettings,
    threshold: float | None,
    by: str | Iterable[str] | None,
) -> dict[str, Entry]:
    if detections is None and scores is None:
        raise InputError("There is nothing to score: give detections, scores, or both")
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"The threshold {threshold} is no number")
    if not (rows := [row for row in read_truth(Path(slides), split, detections is not None) if row.label]):
        raise InputError(f"The slide sheet {slides} has no labelled slide in the split {split}")
    columns = intervals.by if by is None else MetricSettings.model_validate({"by": by}).by
    refuse(f"The slide sheet {slides}", list(group_faults(rows, columns)))
    answers = None if scores is None else _answers(scores, rows)
    best, matches = ({}, None) if detections is None else _match_all(rows, detections, answers or {}, outlines)

    remark = "" if answers else "from each slide's best detection, so slides without one are tied"
    said = answers or {slide: Answer(each) for slide, each in best.items()}
    cases, kinds = _cases(rows, said, matches, threshold, remark)
    cohorts = Replicates.by_cohort({None: cases}, kinds, intervals)
    return {"scores" if detections is None else "detections": Entry(cohorts, groups_of(rows, columns))}


def score_submission(
    submission: str | PathLike, reference: str | PathLike, intervals: MetricSettings = INTERVALS
) -> Metric:
    """Return the quadratic kappa of a CAMELYON17 submission."""
    return submission_entry(submission, reference, intervals)["submission"].cohorts[CAMELYON17].metric("kappa")


def submission_entry(
    submission: str | PathLike, reference: str | PathLike, intervals: MetricSettings
) -> dict[str, Entry]:
    true, given = read_stages(Path(reference)), read_stages(Path(submission))
    if missing := [patient for patient in true if patient not in given]:
        raise InputError(f"The submission {submission} has no stage for {listed(missing)}")
    cases = [
        Case(slide=name, cohort=CAMELYON17, patient=name, label="", stages=(stage, given[name]))
        for name, stage in true.items()
    ]
    return {"submission": Entry(Replicates.by_cohort({None: cases}, ["kappa"], intervals))}


def _truths(entry: Entry) -> dict[str, tuple[str, str | None, str]]:
    cases = (case for cohort in entry.cohorts.values() for case in cohort.seeds[None].cases)
    return {case.slide: (case.cohort, case.patient, case.label) for case in cases}


def _answers(scores: GivenScores, rows: Sequence[SlideRow]) -> dict[str, Answer]:
    """Anything with `items` will do for scores by slide, such as a pandas Series. NaN is a failure."""
    given = read_answers(Path(scores)) if isinstance(scores, str | PathLike) else dict(scores.items())
    if missing := [row.slide for row in rows if row.slide not in given]:
        refuse("The entry", [f"there are no scores for {listed(missing)}"])
    found = {row.slide: given[row.slide] for row in rows}
    return {
        slide: each if isinstance(each, Answer) else Answer(None if pd.isna(each) else float(each))
        for slide, each in found.items()
    }


def _match_all(
    rows: list[SlideRow],
    detections: GivenDetections,
    answers: Mapping[str, Answer],
    outlines: OutlineSettings,
) -> tuple[dict[str, float], dict[str, Matches]]:
    """Return each slide's best detection, and the matches on those that are exhaustively outlined."""
    given: dict[str, Path | Detections] = {
        **(detections if isinstance(detections, Mapping) else _files_in(Path(detections), rows)),
        **{slide: NO_DETECTIONS for slide, answer in answers.items() if answer.score is None},
    }
    if missing := [row.slide for row in rows if row.slide not in given]:
        refuse("The entry", [f"there are no detections (an empty file means none) for {listed(missing)}"])
    best, matches, faults = {}, {}, []
    for row in rows:
        try:
            best[row.slide], matches[row.slide] = _score_slide(row, given[row.slide], outlines)
        except InputError as error:
            faults.append(f"{row.slide}: {error}")
    refuse("The entry", faults)
    return best, {row.slide: matches[row.slide] for row in rows if row.exhaustive}


def _cases(
    rows: Sequence[SlideRow],
    answers: Mapping[str, Answer],
    matches: Mapping[str, Matches] | None,
    threshold: float | None,
    score_remark: str,
) -> tuple[list[Case], list[str]]:
    """Return the cases, and the metrics that they allow."""
    kinds, call_remark = [*FROM_SCORES, *(() if matches is None else FROM_DETECTIONS)], ""
    own_calls = {answer.called for answer in answers.values() if answer.called}
    if own_calls and threshold is None:
        kinds += [*FROM_CALLS, *(() if UNSIZED in own_calls else ["slide_kappa"])]
    elif threshold is not None or all(0 <= (answer.score or 0) <= 1 for answer in answers.values()):
        threshold = USUAL_THRESHOLD if threshold is None else threshold
        answers = {slide: _called_from(threshold, answer) for slide, answer in answers.items()}
        kinds, call_remark = [*kinds, *FROM_CALLS], f"called positive from a score of {threshold:g}"
    else:
        score_remark = "the scores are no probabilities, so sensitivity and specificity need a threshold"
    if FROM_CALLS[0] in kinds and all(brief(answer.status or "") in STATUSES for answer in answers.values()):
        kinds += FROM_CHECKS

    def case(row: SlideRow) -> Case:
        answer, remarks = answers[row.slide], {"score_remark": score_remark, "call_remark": call_remark}
        status = brief(FAILED if answer.score is None else answer.status or OK)
        said = answer._replace(status=status if status in STATUSES else OK)._asdict()
        return Case.of(row, (matches or {}).get(row.slide), **said, **remarks)

    return list(map(case, rows)), kinds


def _called_from(threshold: float, answer: Answer) -> Answer:
    if answer.score is None or brief(answer.status or "") == NO_TISSUE:
        return answer._replace(called=None, category=None)
    called = UNSIZED if answer.score >= threshold else Category.NEGATIVE
    return answer._replace(called=called, category=called)


def _files_in(folder: Path, rows: list[SlideRow]) -> dict[str, Path]:
    """Find each slide's file in any letter case: the first release of CAMELYON16 capitalises its names."""
    files = defaultdict(list)
    for path in folder.iterdir():
        files[path.name.lower()].append(path)
    found = {row.slide: files[f"{row.slide.lower()}.csv"] for row in rows}
    refuse(
        f"The folder {folder}",
        [f"{paths[0]} and {paths[1]} differ only in case" for paths in found.values() if paths[1:]],
    )
    return {slide: paths[0] for slide, paths in found.items() if paths}


def _score_slide(row: SlideRow, given: Path | Detections, settings: OutlineSettings) -> tuple[float, Matches]:
    outlines = row.annotation and row.annotation.path
    with Slide(row.file.path, row.mpp) if row.file.size else nullcontext() as slide:
        if slide:
            frame = slide.frame
        else:
            assert row.mpp
            frame = Frame(row.mpp)
        tumour = checked_tumour(outlines, row.positive, row.exhaustive, frame, settings, slide) if outlines else None
    detections = Detections.load(given, frame.mpp) if isinstance(given, Path) else given
    return float(detections.probability.max(initial=0)), match(detections, tumour)
