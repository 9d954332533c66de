"""Putting the new slides of a folder on the sheet."""

import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from lymphstage.errors import InputError, refuse
from lymphstage.intake.append import extended
from lymphstage.intake.discovery import find_slides
from lymphstage.intake.naming import as_written, patient_and_node
from lymphstage.project.config import Config
from lymphstage.project.experiments import resolve_experiments
from lymphstage.project.fingerprints import Fingerprints
from lymphstage.project.paths import Results
from lymphstage.project.rows import SlideRow, Split
from lymphstage.project.sheet import COLUMNS, REQUIRED_COLUMNS, parse_rows
from lymphstage.project.slide_files import id_of
from lymphstage.project.table import Cells, Table, is_workbook, read_table
from lymphstage.storage import atomic, write_table

UNKNOWN_DATASET = "unknown"


class Added(NamedTuple):
    rows: list[Cells]
    known: list[Path]


def add_slides(config: Config, folder: Path, dataset: str | None, pattern: re.Pattern[str]) -> Added:
    """Append the slides whose content the sheet lacks, as `predict`. On any fault, the sheet stays as it was."""
    sheet, fingerprints = config.slides, Fingerprints.of(Results(config.results))
    exists = sheet.exists() or is_workbook(sheet)
    table = read_table(sheet, COLUMNS, REQUIRED_COLUMNS) if exists else Table(1, [], ",", {})
    listed = parse_rows(sheet, table.rows, fingerprints)
    if not (found := find_slides(folder, skipped=[config.results])):
        raise InputError(f"There is no slide in {folder}")
    seen = {row.file.fingerprint for row in listed}
    masks = {row.annotation.path.resolve() for row in listed if row.annotation}
    masks |= {row.mask.path.resolve() for row in listed if row.mask}
    fixed = {"dataset": dataset or _likely_dataset(config, listed, fingerprints), "split": Split.PREDICT.value}
    added = Added([], [])
    for path in found:
        try:
            content = fingerprints.slide(path.absolute()).fingerprint
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}") from error
        if content in seen or path.resolve() in masks:
            added.known.append(path)
        else:
            seen.add(content)
            patient, node = patient_and_node(path, pattern)
            added.rows.append(
                {"slide": id_of(path), "path": as_written(path, sheet), **fixed, "patient": patient, "node": node}
            )
    if added.rows:
        _check(sheet, table, listed, added.rows, fingerprints)
        _write(sheet, table, added.rows)
    return added


def _likely_dataset(config: Config, rows: Sequence[SlideRow], fingerprints: Fingerprints) -> str:
    """Return the one dataset that the project suggests. A guess among several could give a colon a breast stage."""

    def candidates() -> Iterable[set[str]]:
        yield {row.dataset for row in rows if row.split == Split.PREDICT} or {row.dataset for row in rows}
        if not rows:
            experiments = resolve_experiments(config, fingerprints).values()
            models = [each.model for each in experiments if not each.model.trained_here]
            yield {name for model in models for name in model.folder.read_card().datasets}

    return next((names.pop() for names in candidates() if len(names) == 1), UNKNOWN_DATASET)


def _check(sheet: Path, table: Table, listed: list[SlideRow], new: list[Cells], fingerprints: Fingerprints) -> None:
    owners, faults = {row.slide.lower(): str(row.file.path) for row in listed}, []
    for cells in new:
        if (owner := owners.setdefault(cells["slide"].lower(), cells["path"])) != cells["path"]:
            faults.append(f"{cells['path']} would get the id {cells['slide']!r}, as {owner} has. Rename it")
    refuse("The new slides", faults)
    numbered = enumerate(new, start=max(table.rows, default=table.header_row) + 1)
    parse_rows(sheet, table.rows | {number: dict.fromkeys(COLUMNS, "") | row for number, row in numbered}, fingerprints)


def _write(sheet: Path, table: Table, rows: list[Cells]) -> None:
    if not sheet.exists():
        write_table(sheet, list(rows[0]), rows)
        return
    content = extended(sheet, table, rows)
    with atomic(sheet.resolve()) as scratch:
        scratch.write_bytes(content)
        shutil.copymode(sheet, scratch)
