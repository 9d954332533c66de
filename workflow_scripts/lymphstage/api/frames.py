"""Result tables as DataFrames. A column's name gives its type, so that an id such as 007 or NA stays text."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
import shapely

from lymphstage.errors import InputError
from lymphstage.metrics.study import FRACTIONS, WHOLE_NUMBERS
from lymphstage.project.rows import Category
from lymphstage.report.exports import Lesion
from lymphstage.storage import MADE, from_cell

COUNTS = (*WHOLE_NUMBERS, "pieces", "positive_pieces", "nodes", "positive_nodes", "positive_at_least", "nodes_at_most")
MEASURES = (*FRACTIONS, "diameter_um", "examined_mm2", "largest_deposit_um", "disagreement")
TIMES = (MADE, "reviewed_at")
CATEGORIES = ("category", "model_category")
BY_SEVERITY = pd.CategoricalDtype([category.value for category in Category], ordered=True)
LESION_COLUMNS = ("x_um", "y_um", "diameter_um", "area_um2", "max_likelihood", "mean_likelihood")


def read_frame(path: Path, columns: Sequence[str]) -> pd.DataFrame:
    """Read a table that lymphstage wrote. Any of the columns that its release lacked is empty."""
    try:
        cells = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""], index_col=False)
        if cells.columns.intersection(list(columns)).empty:
            raise ValueError("it has other columns, or another separator")
        return typed(cells, columns)
    except ValueError as error:
        raise InputError(f"{path} is not as lymphstage wrote it: {error}") from error


def typed(cells: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    cells = cells.reindex(columns=list(dict.fromkeys([*columns, *cells.columns])))
    return pd.DataFrame({name: _typed_column(name, cells[name]) for name in cells.columns})


def _typed_column(name: str, cells: pd.Series) -> pd.Series:
    if name in COUNTS:
        return pd.to_numeric(cells).astype("Int64")
    if name in MEASURES:
        return cells.astype(float)
    if name in TIMES:
        return pd.to_datetime(cells.astype("str"), format="ISO8601", utc=True).dt.as_unit("s")
    if name in CATEGORIES and set(cells.dropna()) <= set(Category):
        return cells.astype("str").astype(BY_SEVERITY)
    return cells.map(from_cell, na_action="ignore").astype("str")


def lesion_frame(lesions: Iterable[Lesion]) -> pd.DataFrame:
    """Give each a point inside it, which its centre need not be."""
    found = list(lesions)
    outlines = pd.Series([lesion.area_um for lesion in found], dtype=object)
    points = shapely.get_coordinates(shapely.point_on_surface(outlines.to_numpy())).tolist()
    rows = [{"x_um": x, "y_um": y, **vars(lesion.region)} for lesion, (x, y) in zip(found, points, strict=True)]
    return pd.DataFrame(rows, columns=list(LESION_COLUMNS), dtype=float).assign(outline=outlines)
