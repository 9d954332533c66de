"""The cells of a table, however a spreadsheet saved them."""

import csv
import difflib
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

from lymphstage.errors import InputError, refuse

SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS, HEADER_WITHIN_WORKSHEETS, MIN_HEADINGS = 50, 5, 2
MAX_ROWS = 200_000
MAX_BYTES = 100 * 10**6

Cells = dict[str, str]
# Given whether to be strict about quotes, it returns the rows that each separator would give, as stripped text.
Reading = Callable[[bool], dict[str, Iterator[list[str]]]]


@dataclass(frozen=True)
class Table:
    """Rows are numbered as a spreadsheet shows them. A workbook has no separator."""

    header_row: int
    header: list[str]
    separator: str
    rows: dict[int, Cells]
    worksheet: int = 0


@dataclass(frozen=True)
class RawTable:
    """A table whose header is as it was written, and whose rows are lists."""

    header_row: int
    header: list[str]
    separator: str
    rows: dict[int, list[str]]
    worksheet: int

    def overlong_rows(self) -> list[str]:
        numbers = (number for number, row in self.rows.items() if any(row[len(self.header) :]))
        return [f"row {number} has more cells than the header" for number in numbers]


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def heading(text: str) -> str:
    """Return a column's name as it is compared."""
    return re.sub(r"[\s-]+", "_", text.lower())


def read_table(path: Path, columns: Sequence[str], required: Collection[str], what: str = "The slide sheet") -> Table:
    """Return each filled row, with a cell for each of the columns."""
    subject = f"{what} {path}"
    found = find_table(path, subject, lambda row: len({cell.lower() for cell in row} & {*columns}))
    header = list(map(heading, found.header))
    refuse(subject, _header_faults(header, columns, required) + found.overlong_rows())
    empty = dict.fromkeys(columns, "")
    cells = {number: empty | dict(zip(header, row, strict=False)) for number, row in found.rows.items()}
    return Table(found.header_row, header, found.separator, cells, found.worksheet)


def find_table(path: Path, subject: str, count_headings: Callable[[list[str]], int]) -> RawTable:
    """The header is the first of the rows with the most known headings, under whichever separator gives that."""
    readings = _readings(path, subject)
    worksheet = _worksheet_with_header(readings, count_headings) if is_workbook(path) else 0
    starts = _starts(readings[worksheet])
    candidates = [(number, each, row) for each, rows in starts.items() for number, row in enumerate(rows, start=1)]
    if not any(any(row) for *_, row in candidates):
        raise InputError(f"{subject} is empty")
    header_row, separator, header = max(candidates, key=lambda each: count_headings(each[2]))
    all_rows = readings[worksheet](True)[separator]
    numbered = islice(enumerate(all_rows, start=1), header_row, None)
    rows = dict(islice(((number, row) for number, row in numbered if any(row)), MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise InputError(f"{subject} has more than {MAX_ROWS:,} rows. Split the project")
    return RawTable(header_row, header, separator, rows, worksheet)


def _worksheet_with_header(readings: Sequence[Reading], count_headings: Callable[[list[str]], int]) -> int:
    """Return the first that has one, since an export can start with a cover page."""
    for worksheet, reading in enumerate(readings[:HEADER_WITHIN_WORKSHEETS]):
        if any(count_headings(row) >= MIN_HEADINGS for row in _starts(reading)[""]):
            return worksheet
    return 0


def _starts(reading: Reading) -> dict[str, list[list[str]]]:
    return {separator: list(islice(rows, HEADER_WITHIN_ROWS)) for separator, rows in reading(False).items()}


def read_plain_rows(path: Path, subject: str) -> dict[int, list[str]]:
    """Return the filled rows of a table that may have no header."""
    reading = _readings(path, subject)[0]
    starts = _starts(reading)
    # Where commas split as many rows as another separator does, they are decimal commas.
    separator = max(starts, key=lambda each: (sum(len(row) > 1 for row in starts[each]), each != ","))
    rows = reading(True)[separator]
    return {number: row for number, row in enumerate(rows, start=1) if any(row)}


def _readings(path: Path, subject: str) -> list[Reading]:
    """Open a file once, and return a reading of its text or of each of its worksheets."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{subject} is larger than {MAX_BYTES // 10**6} MB")
        if is_workbook(path):
            return _worksheets(path.read_bytes(), subject)
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise InputError(f"{subject} does not exist (in {Path.cwd()})") from None
    except UnicodeDecodeError:
        raise InputError(f"{subject} is not UTF-8 text. Save it as CSV UTF-8, or as .xlsx") from None
    except OSError as error:
        raise InputError(f"{subject} cannot be read: {error}") from error
    return [lambda strict: {separator: _text_rows(text, separator, strict, subject) for separator in SEPARATORS}]


def _text_rows(text: str, separator: str, strict: bool, subject: str) -> Iterator[list[str]]:
    try:
        yield from _stripped(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict))
    except csv.Error as error:
        raise InputError(f"{subject} cannot be read: {error}") from error


def _worksheets(content: bytes, subject: str) -> list[Reading]:
    import openpyxl  # Not at the top: it is slow to import.

    def rows_of(index: int) -> Iterator[list[str]]:
        with _blaming_the_workbook(subject):
            for worksheet in worksheets[index : index + 1]:
                # Some programs store a size that is too small, which would drop rows.
                worksheet.reset_dimensions()
                yield from _stripped(worksheet.iter_rows(values_only=True))

    def reading_of(index: int) -> Reading:
        return lambda _: {"": rows_of(index)}

    with _blaming_the_workbook(subject):
        worksheets = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
    # One that holds only charts is read as empty.
    return list(map(reading_of, range(len(worksheets) or 1)))


@contextmanager
def _blaming_the_workbook(subject: str) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, KeyError, OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{subject} is no Excel workbook: {error}") from error


def _stripped(rows: Iterable[Iterable[object]]) -> Iterator[list[str]]:
    return (["" if cell is None else str(cell).strip() for cell in row] for row in rows)


def _header_faults(header: list[str], columns: Sequence[str], required: Collection[str]) -> list[str]:
    faults = [f"the column {name!r} is missing" for name in required if name not in header]
    faults += [f"the column {name!r} appears twice" for name, n in Counter(header).items() if n > 1 and name in columns]
    # Other columns are the user's own, but ignoring a misspelt one would drop outlines or patients silently.
    absent = [name for name in columns if name not in header]
    for name in header:
        stem = name.removesuffix("id").rstrip("_")
        if name not in columns and (meant := difflib.get_close_matches(stem, absent, n=1, cutoff=0.8)):
            faults.append(f"the column {name!r} is unknown; if it means {meant[0]!r}, name it so, or else rename it")
    return faults
