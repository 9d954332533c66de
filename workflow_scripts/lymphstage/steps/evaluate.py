from pathlib import Path

from lymphstage.metrics.froc import NO_DETECTIONS, Matches, match
from lymphstage.metrics.scoring import Categorised, evaluate
from lymphstage.pipeline.arguments import Files, Rows
from lymphstage.project.run_settings import MetricSettings
from lymphstage.project.settings import Application
from lymphstage.slides.outlines import load_tumour
from lymphstage.staging.calls import Caller
from lymphstage.staging.cohort import call_slides
from lymphstage.staging.detections import Detections
from lymphstage.steps.loading import load_checks, load_findings


def run(
    slides: Rows,
    findings: Files,
    detections: Files,
    tumours: Files,
    features: Files,
    checks: Files,
    forests: Path | None,
    calibration: Path | None,
    fitted_with: Path | None,
    application: Application | None,
    staged_datasets: tuple[str, ...],
    metrics: MetricSettings,
    evaluation: Path,
) -> None:
    found = load_findings(findings)

    def matches_on(slide: str) -> Matches:
        peaks = NO_DETECTIONS if found[slide].failed else Detections.load(detections.by_slide[slide], found[slide].mpp)
        return match(peaks, load_tumour(tumours.by_slide.get(slide)))

    outlined = (row.slide for row in slides if row.exhaustive and row.slide not in tumours.failures)
    matches = {slide: matches_on(slide) for slide in outlined}
    categorised = None
    if forests and fitted_with and application:
        caller = Caller.load(forests, calibration, fitted_with, application)
        calls = call_slides(slides, load_findings(findings, features, checks), load_checks(checks), caller)
        categorised = Categorised(calls, caller, staged_datasets)
    evaluate(slides, found, matches, categorised, metrics).save(evaluation)
