"""Keeping tables and reports that are out of date from looking current, until a run has replaced them."""

from collections.abc import Iterable
from pathlib import Path

from lymphstage.project.paths import TEST, Results, outdated
from lymphstage.scheduling.tasks import Task
from lymphstage.storage import now, write_text

BANNER_START = '<body>\n<p class="warning" id="outdated">'


def summaries_of(results: Results) -> list[Task]:
    """Return the tasks whose tables a change to the staged slides outdates."""
    return [*(Task("stage", name) for name in results.experiment_names()), Task("report", scope=TEST)]


def mark_outdated(results: Results, tasks: Iterable[Task]) -> None:
    """Rename each table, so that no program reads it by mistake, and put a banner on each page."""
    for task in tasks:
        for path in filter(Path.exists, _shown_files(results, task)):
            if path.suffix == ".csv":
                path.replace(outdated(path))
            elif BANNER_START not in (page := path.read_text(encoding="utf-8")):
                banner = f"<strong>Out of date since {now()}.</strong> No run has finished since the project changed."
                write_text(path, page.replace("<body>", f"{BANNER_START}{banner}</p>", 1))


def discard_outdated(results: Results, task: Task) -> None:
    for path in _tables(results, task):
        outdated(path).unlink(missing_ok=True)


def _tables(results: Results, task: Task) -> list[Path]:
    match task.job:
        case "stage":
            return [table(task.experiment) for table in (results.slides, results.patients, results.submission)]
        case "folds":
            return [results.cross_validation(task.experiment)]
        case "report":
            return [results.metrics(task.scope)]
    return []


def _shown_files(results: Results, task: Task) -> list[Path]:
    if task.job != "report":
        return _tables(results, task)
    parts = results.report_parts(task.scope)
    pages = [results.report(task.scope), results.report_index(task.scope), *parts.glob("slides/*.html")]
    return [*_tables(results, task), *pages, *(path for path in parts.glob("*.csv") if len(path.suffixes) == 1)]
