from collections import defaultdict

from lymphstage.cli.jobs.findings import faulty_outlines, load_caller, load_calls, load_findings
from lymphstage.metrics.evaluation import Cohort, Evaluation, Metric
from lymphstage.metrics.froc import Matches, match
from lymphstage.metrics.lesions import count_by_size, largest_missed, surest_false_positives
from lymphstage.project.experiments import Experiment
from lymphstage.project.paths import TEST
from lymphstage.project.plan import Plan
from lymphstage.project.rows import SlideRow, Split
from lymphstage.slides.outlines import load_tumour
from lymphstage.staging.calls import Caller
from lymphstage.staging.detections import Detections


def run(plan: Plan, experiment: Experiment, scope: str) -> None:
    rows = plan.scored_rows(scope)
    findings = load_findings(plan, experiment, rows)
    scores = {slide: finding.score for slide, finding in findings.items() if not finding.failed}
    faulty = faulty_outlines(plan, rows)
    # Validation must not wait for the stager's slides to be mapped.
    caller = load_caller(plan, experiment) if scope == TEST else None
    calls = load_calls(plan, experiment, rows, caller) if caller else {}
    # The unchecked calls, so that sending hard slides to review raises no metric.
    categories = {slide: call.model_category for slide, call in calls.items() if call.model_category}

    def matches_on(row: SlideRow) -> Matches:
        detections = Detections.load(plan.results.detections(experiment.name, row.slide), findings[row.slide].mpp)
        return match(detections, load_tumour(row, plan.results.outlines(row.slide)))

    members = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row.split == Split.STAGE_VAL, row.cohort)):
        members[row.split.value if row.split == Split.STAGE_VAL else row.cohort].append(row)
    metrics, sizes = [], []
    everywhere: dict[str, Matches] = {}
    for cohort in (Cohort(name, slides, plan.metrics) for name, slides in members.items()):
        if cohort.name != Split.STAGE_VAL:
            usable = (row for row in cohort.rows if row.exhaustive and row.slide in scores and row.slide not in faulty)
            matches = {row.slide: matches_on(row) for row in usable}
            metrics += [cohort.froc(matches), cohort.auc(scores)]
            sizes += list(count_by_size(cohort.name, matches))
            everywhere |= matches
        if caller:
            kappas = cohort.kappa(categories, plan.staged_datasets), cohort.slide_kappa(categories)
            metrics += [_with_origin(kappa, cohort, caller) for kappa in kappas]
    evaluation = Evaluation(
        metrics=metrics,
        categories_from=caller.stager.description if caller else None,
        sizes=sizes,
        missed=largest_missed(everywhere),
        false_positives=surest_false_positives(everywhere),
    )
    evaluation.save(plan.results.evaluation(experiment.name, scope))


def _with_origin(kappa: Metric, cohort: Cohort, caller: Caller) -> Metric:
    """Note it if the forest that is scored was fitted on another dataset."""
    elsewhere = next(filter(None, (caller.fitted_elsewhere(row.dataset) for row in cohort.rows)), None)
    if elsewhere and kappa.value is not None:
        kappa.note = "; ".join(filter(None, (kappa.note, f"the forest was fitted on {elsewhere}")))
    return kappa
