"""Adding rows to the end of a sheet, in the sheet's own form."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from lymphstage.errors import InputError
from lymphstage.project.table import Cells, Table, is_workbook
from lymphstage.storage import as_cell


def extended(sheet: Path, table: Table, rows: Sequence[Cells]) -> bytes:
    """Return the sheet's content with the rows, and with any column that they need added to the header."""
    added = [name for name in rows[0] if name not in table.header and any(row[name] for row in rows)]
    cells = [[str(as_cell(row.get(name, ""))) for name in table.header + added] for row in rows]
    return (_extended_workbook if is_workbook(sheet) else _extended_text)(sheet, table, added, cells)


def _extended_text(sheet: Path, table: Table, added: list[str], cells: list[list[str]]) -> bytes:
    lines = io.StringIO(sheet.read_bytes().decode(), newline="").readlines()
    reader = csv.reader(lines, delimiter=table.separator, skipinitialspace=True)
    # A quoted cell can span lines, so the header's row need not be its line.
    last = [reader.line_num for _ in zip(range(table.header_row), reader, strict=False)][-1] - 1
    header = lines[last].rstrip("\r\n")
    newline = lines[last].removeprefix(header) or "\n"
    lines[last] = table.separator.join([header, *added]) + newline
    text = io.StringIO()
    text.writelines(lines if re.search("[\r\n]$", lines[-1]) else [*lines, newline])
    csv.writer(text, delimiter=table.separator, lineterminator=newline).writerows(cells)
    return text.getvalue().encode()


def _extended_workbook(sheet: Path, table: Table, added: list[str], cells: list[list[str]]) -> bytes:
    import openpyxl

    workbook = openpyxl.load_workbook(sheet, rich_text=True)
    if any(cell.data_type == "f" for each in workbook.worksheets for row in each.iter_rows() for cell in row):
        raise InputError(f"{sheet} holds formulas, whose values would be lost. Paste them as values, or save it as CSV")
    worksheet = workbook.worksheets[0]
    for column, name in enumerate(added, start=len(table.header) + 1):
        worksheet.cell(table.header_row, column, name)
    for number, row in enumerate(cells, start=max(table.rows, default=table.header_row) + 1):
        for column, value in enumerate(row, start=1):
            worksheet.cell(number, column, value or None)
    workbook.save(content := io.BytesIO())
    return content.getvalue()
