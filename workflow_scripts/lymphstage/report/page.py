"""The report's first page, with its figures and tables."""

from collections.abc import Iterator
from pathlib import Path

from lymphstage import __version__
from lymphstage.metrics.lesions import SIZE_CLASSES
from lymphstage.project.slide_files import id_of
from lymphstage.report.contents import Contents
from lymphstage.report.curves import HISTORY_LABELS, draw_curves, draw_history
from lymphstage.report.folder import clear_summaries
from lymphstage.report.gallery import write_gallery
from lymphstage.report.lists import lists_of
from lymphstage.report.rendering import TEMPLATES
from lymphstage.report.statistics import cohort_grids, details, difference_grid
from lymphstage.report.tables import CLASS_NAMES, write_tables
from lymphstage.storage import write_text

# The files of ROC curves are named after their metric.
FIGURE_NAMES = {"roc": "auc"}


def write_overview(contents: Contents, page: Path, index: Path, folder: Path) -> None:
    """Write the page twice: as the `index` of the report's folder, which can be copied whole, and beside that."""
    clear_summaries(folder)
    runs = [outcome.about.run for outcome in contents.outcomes.values()]
    values = {
        "contents": contents,
        "cohorts": cohort_grids(contents),
        "differences": difference_grid(contents),
        "details": dict(details(contents)),
        "has_calls": contents.study.metrics["metric"].eq("cleared").any(),
        "has_seeds": not contents.study.replicates.empty,
        "has_folds": any(run.fold for run in runs),
        "tables": write_tables(contents, folder),
        "figures": dict(_write_figures(contents, folder)),
        "gallery": write_gallery(contents, folder),
        "lists": lists_of(contents),
        "class_names": CLASS_NAMES,
        "size_classes": SIZE_CLASSES,
        "version": __version__,
    }
    template = TEMPLATES.get_template("overview.html.jinja")
    write_text(index, template.render(root="", **values))
    write_text(page, template.render(root=f"{index.parent.name}/", **values))


def _write_figures(contents: Contents, folder: Path) -> Iterator[tuple[tuple[str, str], str]]:
    """Yield each figure's file name, by its cohort and kind."""
    curves, cohorts = contents.study.curves, list(contents.study.metrics["cohort"].unique())
    for keys, points in curves[curves["seed"].isna()].groupby(["cohort", "curve"]):
        cohort, kind = map(str, keys)
        plain = id_of(Path(cohort.replace("/", "_") + ".svg"))[:50]
        name = f"{FIGURE_NAMES.get(kind, kind)}_{cohorts.index(cohort) + 1}_{plain}.svg"
        write_text(folder / name, draw_curves(kind, points, list(contents.runs)))
        yield (cohort, kind), name
    histories = {name: [run.history for run in runs if run.history] for name, runs in contents.runs.items()}
    for kind in HISTORY_LABELS if any(histories.values()) else ():
        write_text(folder / f"{kind}.svg", draw_history(kind, histories))
        yield ("", kind), f"{kind}.svg"
