"""Tables to paste into a manuscript, as CSV and as LaTeX."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import pandas as pd

from lymphstage.metrics.kinds import IN_DIFFERENCES, IN_GROUPS, TABLES
from lymphstage.metrics.study import Study
from lymphstage.report.grids import NOTHING, Cell, Grid
from lymphstage.storage import write_frame, write_text

ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",
    # At the start of a row, the line break before it would take these for its own.
    "[": "{[}",
    "*": "{*}",
    # Two in a row would become a dash.
    "-": "{-}",
}
FEW_COLUMNS = 4
LEGEND = "Parentheses hold 95% intervals."
SPREAD = "With several seeds, a value is their mean, with their standard deviation."


def write_manuscript_tables(study: Study, folder: Path) -> list[str]:
    """Return the names of the files. A table without rows has none."""
    files = []
    for name, caption, grid in _tables(study):
        table, latex = (folder / f"manuscript_{name}{suffix}" for suffix in (".csv", ".tex"))
        if grid.rows:
            write_frame(table, as_text(grid), dated=False)
            write_text(latex, as_latex(grid, caption, f"tab:{name}"))
            files += [table.name, latex.name]
        else:
            table.unlink(missing_ok=True)
            latex.unlink(missing_ok=True)
    return files


def _tables(study: Study) -> Iterator[tuple[str, str, Grid]]:
    cohorts = study.metrics["cohort"]
    by_cohort = study.metrics.iloc[pd.factorize(cohorts)[0].argsort(kind="stable")]
    for name, (caption, metrics) in TABLES.items():
        yield name, caption, Grid.of(by_cohort, ("cohort", "experiment"), metrics)
    yield (
        "groups",
        "Groups of slides",
        Grid.of(study.distinct_groups, ("experiment", "cohort", "by", "group"), IN_GROUPS),
    )
    places, pairs = {name: place for place, name in enumerate(study.entries)}, study.comparisons
    once = pairs[pairs["experiment"].map(places) > pairs["against"].map(places)]
    once = once.sort_values("cohort", kind="stable")
    yield "comparisons", "Paired differences", Grid.of(once, ("cohort", "experiment", "against"), IN_DIFFERENCES)


def as_text(grid: Grid) -> pd.DataFrame:
    def text(cell: Cell) -> str:
        value = " ".join(filter(None, (_number(cell.value), cell.sd and f"± {cell.sd}", _interval(cell))))
        return ", ".join(filter(None, (value, _size(cell)))).replace("-", "−")

    def notes(cells: list[Cell]) -> str:
        marked = zip(grid.titles, cells, strict=True)
        return " ".join(f"{title}: {grid.notes[mark - 1]}" for title, cell in marked for mark in cell.marks)

    rows = [[*names, *map(text, cells), notes(cells)] for names, cells in grid.rows]
    return pd.DataFrame(rows, columns=[*grid.keys, *grid.titles, "Notes"])


def as_latex(grid: Grid, caption: str, label: str) -> str:
    def cell(each: Cell) -> str:
        value = "--" if each.value == NOTHING else f"${_number(each.value)}{each.sd and rf' \pm {each.sd}'}$"
        marks = rf"\textsuperscript{{{','.join(map(str, each.marks))}}}" if each.marks else ""
        lines = filter(None, (value + marks, _interval(each).replace("-", "$-$"), _size(each)))
        return r"\begin{tabular}[t]{@{}l@{}}" + r"\\".join(lines) + r"\end{tabular}"

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    def body() -> Iterator[str]:
        """All names but a row's last are a heading, which leaves the page's width to the numbers."""
        for names, rows in groupby(grid.rows, key=lambda row: row[0][:-1]):
            title = ", ".join(f"{key} {name}" for key, name in zip(grid.keys, names, strict=False))
            yield rf"\multicolumn{{{width}}}{{l}}{{\textbf{{{escaped(title)}}}}} \\*"
            yield from (line([escaped(own[-1]), *map(cell, cells)]) + r" \addlinespace" for own, cells in rows)

    width = 1 + len(grid.titles)
    spread = [SPREAD] if any(each.sd for _, cells in grid.rows for each in cells) else []
    notes = (rf"\textsuperscript{{{mark}}}{escaped(note)}\par" for mark, note in enumerate(grid.notes, start=1))
    head = [r"\toprule", line([grid.keys[-1], *grid.titles]), r"\midrule"]
    lines = [
        r"% Needs \usepackage{booktabs,longtable}.",
        r"{\scriptsize\setlength{\tabcolsep}{2pt}" if len(grid.titles) > FEW_COLUMNS else r"{\footnotesize",
        rf"\begin{{longtable}}{{{'l' * width}}}",
        line([rf"\caption{{{escaped(' '.join([f'{caption}.', LEGEND, *spread]))}}}\label{{{label}}}"]),
        *(*head, r"\endfirsthead", *head, r"\endhead", r"\bottomrule", r"\endfoot"),
        *body(),
        r"\end{longtable}",
        r"\setlength{\parindent}{0pt}",
        *notes,
        "}",
    ]
    return "\n".join(lines) + "\n"


def escaped(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", " ", text).translate(str.maketrans(ESCAPES))


def _number(text: str) -> str:
    """A spreadsheet would take a leading plus for a formula."""
    return text.removeprefix("+")


def _interval(cell: Cell) -> str:
    return f"({_number(cell.bounds[0])} to {_number(cell.bounds[1])})" if cell.bounds else ""


def _size(cell: Cell) -> str:
    return "" if cell.n is None else f"n = {cell.n}"
