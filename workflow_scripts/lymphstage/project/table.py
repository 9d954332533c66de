"""The cells of a slide sheet, however a spreadsheet saved them."""

import csv
import difflib
import io
from collections import Counter
from itertools import islice
from pathlib import Path

from lymphstage.errors import InputError, refuse

REQUIRED_COLUMNS = ("path", "dataset", "split")
COLUMNS = (*REQUIRED_COLUMNS, "slide", "cohort", "label", "patient", "node", "annotation", "exhaustive", "mask", "mpp")
SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 50

Cells = dict[str, str]


def read_cells(path: Path) -> dict[int, Cells]:
    """Return the cells of each filled row, by the row number that a spreadsheet shows."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        header_row, separator, header = _find_header(path, text)
        rows = list(enumerate(_split(text, separator, strict=True), start=1))[header_row:]
    except FileNotFoundError:
        raise InputError(f"The slide sheet {path.absolute()} does not exist. Name yours with `slides`") from None
    except UnicodeDecodeError:
        raise InputError(f"The slide sheet {path} is not UTF-8 text. Save it as CSV UTF-8") from None
    except (OSError, csv.Error) as error:
        raise InputError(f"The slide sheet {path} cannot be read: {error}") from error

    faults = _header_faults(header)
    faults += [f"row {number} has more cells than the header" for number, row in rows if any(row[len(header) :])]
    refuse(f"The slide sheet {path}", faults)
    return {
        number: dict.fromkeys(COLUMNS, "") | dict(zip(header, row, strict=False)) for number, row in rows if any(row)
    }


def _split(text: str, separator: str, strict: bool = False, rows: int | None = None) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    return [[cell.strip() for cell in row] for row in islice(reader, rows)]


def _find_header(path: Path, text: str) -> tuple[int, str, list[str]]:
    """Return the number, separator and names of the row that has the most known column names."""
    candidates = [
        (number, separator, [cell.lower() for cell in row])
        for separator in SEPARATORS
        for number, row in enumerate(_split(text, separator, rows=HEADER_WITHIN_ROWS), start=1)
    ]
    if not candidates:
        raise InputError(f"The slide sheet {path} is empty")
    return max(candidates, key=lambda candidate: len(set(candidate[2]).intersection(COLUMNS)))


def _header_faults(header: list[str]) -> list[str]:
    faults = [f"the column {name!r} is missing" for name in REQUIRED_COLUMNS if name not in header]
    faults += [f"the column {name!r} appears twice" for name, n in Counter(header).items() if n > 1 and name in COLUMNS]
    # Other columns are the user's own, but ignoring a misspelt one would drop outlines or patients silently.
    absent = [name for name in COLUMNS if name not in header]
    for name in header:
        stem = name.removesuffix("id").rstrip(" _-")
        if name not in COLUMNS and (meant := difflib.get_close_matches(stem, absent, n=1, cutoff=0.8)):
            faults.append(f"the column {name!r} is unknown; if it means {meant[0]!r}, name it so, or else rename it")
    return faults
