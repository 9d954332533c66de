"""An audit, for reading."""

from collections import defaultdict
from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Table

from lymphstage.phrases import counted, listed
from lymphstage.project.rows import LABELS
from lymphstage.project.runs import fold_title
from lymphstage.scheduling.audit import Audit, ExperimentAudit, SplitCount

UNLIMITED = 100_000


def print_audit(audit: Audit) -> None:
    # Fitted to a narrow terminal or a pipe, a table would cut camelyon16 and camelyon17 to the same word.
    console = Console(markup=False, highlight=False, emoji=False, width=UNLIMITED)
    for name, experiment in audit.experiments.items():
        console.print(f"{name}: {_origin(experiment)}", style="bold")
        if repeats := _repeats(experiment):
            console.print(f"  {repeats}")
        if not experiment.folds:
            console.print(_counts(experiment.splits))
        for each in experiment.each_fold:
            console.print(f"  {fold_title(experiment.folds, each.fold)} held out:")
            console.print(_counts(each.splits))
        for key, setting in experiment.changed_settings.items():
            console.print(f"  {key} is {setting['value']} (default {setting['default']})")
        console.print()
    has_folds = any(experiment.folds for experiment in audit.experiments.values())
    console.print(f"No patient or file leaks between splits{' or folds' * has_folds}.\n")
    console.print("Would run:" if audit.pending else "Nothing would run.", style="bold")
    for line in _pending_lines(audit):
        console.print(f"  {line}")
    if audit.pending:
        disk = f"{audit.disk_mb / 1000:,.1f} GB" if audit.disk_mb >= 1000 else f"{audit.disk_mb} MB"
        console.print(f"\nThat is {counted(audit.submissions, 'job')} on Slurm, and about {disk} more on disk.")
    for warning in audit.warnings:
        console.print(f"Warning: {warning}", style="bold yellow")


def _pending_lines(audit: Audit) -> Iterator[str]:
    """The runs of an experiment share a line where they do the same for the same reasons."""
    owners = {run: name for name, experiment in audit.experiments.items() for run in experiment.runs}
    groups = defaultdict(list)
    for number, work in enumerate(audit.pending):
        groups[work.job, owners.get(work.experiment or "", number), tuple(work.reasons)].append(work)
    for (job, name, reasons), works in groups.items():
        if (runs := len({work.experiment for work in works})) == 1:
            yield from (work.summary for work in works)
        else:
            slides = {slide for work in works for slide in work.slides}
            on_slides = f", {counted(len(slides), 'slide')}" if slides else ""
            yield f"{job} {name}, {runs} runs{on_slides}: {'; '.join(reasons)}"


def _origin(experiment: ExperimentAudit) -> str:
    if experiment.model:
        return f"applies {experiment.model}"
    if experiment.members:
        return f"averages {', '.join(experiment.members)}"
    start = " ← ".join(experiment.lineage) or "its first weights"
    start += "".join(f" and {name}" for name in experiment.merged)
    if not experiment.datasets:
        return f"merges {start}"
    protects = f", with EWC for {', '.join(experiment.ewc)}" if experiment.ewc else ""
    protects += ", retaining what that has learnt" if experiment.retain else ""
    mines = f", with the false positives of {experiment.hard_negatives}" if experiment.hard_negatives else ""
    return f"trains on {', '.join(experiment.datasets)}, from {start}{protects}{mines}"


def _repeats(experiment: ExperimentAudit) -> str:
    parts = [f"seeds {', '.join(map(str, experiment.seeds))}"] if experiment.seeds else []
    if experiment.folds:
        by = experiment.folds if isinstance(experiment.folds, str) else "patient"
        parts.append(f"{len(experiment.each_fold)} folds by {by}")
    return f"{counted(len(experiment.runs), 'run')} ({'; '.join(parts)}): {listed(experiment.runs)}" * bool(parts)


def _counts(splits: list[SplitCount]) -> Table:
    labels = [label for label in LABELS if any(label in count.slides_by_label for count in splits)]
    table = Table("split", "cohort", "slides (patients)", *labels, box=box.SIMPLE_HEAD, show_edge=False)
    for count in splits:
        pairs = [(count.slides, count.patients)]
        pairs += [(count.slides_by_label.get(label, 0), count.patients_by_label.get(label, 0)) for label in labels]
        table.add_row(
            count.split, count.cohort, *(f"{n} ({patients})" if patients else str(n) for n, patients in pairs)
        )
    return table
