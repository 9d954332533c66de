from dataclasses import replace
from pathlib import Path

from lymphstage.metrics.evaluation import Evaluation
from lymphstage.pipeline.arguments import Files, Rows
from lymphstage.project.hashes import fingerprint
from lymphstage.project.rows import SlideRow
from lymphstage.project.run_settings import MetricSettings
from lymphstage.report.arrivals import note_arrivals
from lymphstage.report.contents import Contents, Outcome
from lymphstage.report.folder import lift_banner
from lymphstage.report.methods import About
from lymphstage.report.page import write_overview
from lymphstage.report.patient_summaries import write_patient_pages
from lymphstage.report.privacy import without_paths
from lymphstage.report.slide_pages import Drawings, write_slide_pages
from lymphstage.staging.calls import Call
from lymphstage.staging.stored_calls import StoredCalls
from lymphstage.steps.loading import load_findings
from lymphstage.storage import from_cell, now, read_own_table, write_frame


def run(
    slides: Rows,
    experiments: list[About],
    evaluations: Files,
    findings: Files,
    calls: Files,
    patients: Files,
    weights: Files,
    histories: Files,
    detections: Files,
    layers: Files,
    thumbnails: Files,
    tumours: Files,
    crops: Files,
    metrics: MetricSettings,
    table: Path,
    page: Path,
    front_page: Path,
    parts: Path,
    arrivals: Path,
) -> None:
    rows, outcomes = {row.slide: row for row in slides}, {}
    for about in experiments:
        name = about.name
        outcomes[name] = Outcome(
            about,
            Evaluation.load(*evaluations.of(name)),
            _calls(rows, calls.of(name), findings.of(name)),
            {from_cell(cells["patient"]): cells for path in patients.of(name) for cells in read_own_table(path)},
            [epoch for path in histories.of(name) if path.exists() for epoch in read_own_table(path)],
            about.weights or fingerprint(*weights.of(name)),
        )
    faulty = {slide: without_paths(why, rows[slide]) for slide, why in tumours.failures.items()}
    made = now()
    news = note_arrivals(arrivals, {slide: row.file.fingerprint for slide, row in rows.items()}, today=made[:10])
    contents = Contents(parts.name, rows, outcomes, faulty, metrics, made, Path.cwd().name, news)
    drawings = Drawings(
        thumbnails.by_slide,
        tumours.by_slide,
        {name: layers.of(name).by_slide for name in outcomes},
        {name: detections.of(name).by_slide for name in outcomes},
        crops.by_slide,
    )
    write_frame(table, contents.study.metrics)
    write_slide_pages(contents, drawings, front_page, parts)
    write_patient_pages(contents, crops.by_slide, front_page, parts)
    write_overview(contents, page, front_page, parts)
    lift_banner(parts)


def _calls(rows: dict[str, SlideRow], stored: Files, findings: Files) -> dict[str, Call]:
    """The val slides have findings, and no calls."""
    if stored.entries:
        calls = dict(StoredCalls.load(*stored).calls)
    else:
        calls = {slide: Call(finding) for slide, finding in load_findings(findings).items()}
    for slide, call in calls.items():
        if call.finding.failed:
            status = without_paths(call.finding.status, rows[slide])
            calls[slide] = replace(call, finding=replace(call.finding, status=status))
    return calls
