"""Scoring one run on each cohort of a sheet."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from lymphstage.metrics.cases import Case
from lymphstage.metrics.evaluation import Evaluation
from lymphstage.metrics.froc import Matches
from lymphstage.metrics.kinds import FROM_DETECTIONS, FROM_SCORES, TITLES
from lymphstage.metrics.lesions import count_by_size, largest_missed, surest_false_positives
from lymphstage.metrics.replicates import Replicates
from lymphstage.project.rows import SlideRow, Split
from lymphstage.project.run_settings import MetricSettings
from lymphstage.staging.calls import Call, Caller
from lymphstage.staging.cohort import unchecked_categories
from lymphstage.staging.findings import Finding
from lymphstage.staging.patients import stage_by_slide


class Categorised(NamedTuple):
    calls: Mapping[str, Call]
    caller: Caller
    staged_datasets: Collection[str]


def evaluate(
    rows: Sequence[SlideRow],
    findings: Mapping[str, Finding],
    matches: Mapping[str, Matches],
    categorised: Categorised | None,
    settings: MetricSettings,
) -> Evaluation:
    """The stage_val slides are a cohort of their own."""
    scores = {slide: finding.score for slide, finding in findings.items() if not finding.failed}
    members = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.cohort):
        members[row.split.value if row.split == Split.STAGE_VAL else row.cohort].append(row)
    cases, sizes = [], []
    everywhere: dict[str, Matches] = {}
    for cohort, own in members.items():
        called = dict(_calls(own, categorised)) if categorised else {}
        for row in own:
            found = {"score": scores.get(row.slide), "status": Call(findings[row.slide]).brief_status}
            cases.append(Case.of(row, matches.get(row.slide), cohort=cohort, **found | called.get(row.slide, {})))
        if cohort != Split.STAGE_VAL:
            judged = {row.slide: matches[row.slide] for row in own if row.slide in matches and row.slide in scores}
            sizes += list(count_by_size(cohort, judged))
            everywhere |= judged
    cohorts = Replicates.by_cohort({None: cases}, TITLES if categorised else FROM_DETECTIONS + FROM_SCORES, settings)
    return Evaluation(
        metrics=[metric for cohort in cohorts.values() for metric in cohort.metrics()],
        categories_from=categorised.caller.stager.description if categorised else None,
        sizes=sizes,
        missed=largest_missed(everywhere),
        false_positives=surest_false_positives(everywhere),
        cases=cases,
    )


def _calls(rows: Sequence[SlideRow], categorised: Categorised) -> Iterator[tuple[str, dict[str, Any]]]:
    """A label says nothing of pieces, so a slide is one node in both the true and the given stage."""
    calls, caller, staged_datasets = categorised
    labels = {row.slide: row.category for row in rows if row.category}
    own_calls = unchecked_categories({row.slide: calls[row.slide] for row in rows})
    true, given = (stage_by_slide(rows, known, staged_datasets) for known in (labels, own_calls))
    stages = {a.patient: (a.stage, b.stage) for a, b in zip(true, given, strict=True)}
    for row in rows:
        call, elsewhere = calls[row.slide], caller.fitted_elsewhere(row.dataset)
        said = {
            "called": call.model_category,
            "call_remark": f"the forest was fitted on {elsewhere}" if elsewhere else "",
            "status": call.brief_status,
            "category": call.category,
            "stages": stages.get(row.patient or "", (None, None)),
        }
        yield row.slide, said
