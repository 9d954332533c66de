"""Putting the new slides of a folder on the sheet."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lymphstage.errors import InputError, refuse
from lymphstage.intake.discovery import find_slides
from lymphstage.intake.exclusion import kept_and_left_out, left_out_note
from lymphstage.intake.naming import as_written, patient_and_node
from lymphstage.intake.rescans import NewScans, is_rescan, same_node, spoilt_slides
from lymphstage.intake.sheet_edits import edited
from lymphstage.project.config import Config
from lymphstage.project.fingerprints import Fingerprints
from lymphstage.project.paths import Results
from lymphstage.project.resolving import resolve_experiments
from lymphstage.project.rows import UNKNOWN_DATASET, SlideRow, Split
from lymphstage.project.sheet import COLUMNS, REQUIRED_COLUMNS, parse_rows, slide_id
from lymphstage.project.slide_files import id_of
from lymphstage.project.table import Cells, Table, is_workbook, read_table
from lymphstage.storage import atomic, write_table

# The column that keeps the paths of a slide's earlier scans, and what stands between them.
REPLACED, BETWEEN_PATHS = "replaced_scans", " | "


@dataclass
class Added:
    rows: list[Cells] = field(default_factory=list)
    known: list[Path] = field(default_factory=list)
    # New cells for rows of the sheet, by slide.
    edits: dict[str, Cells] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def add_slides(
    config: Config,
    folder: Path,
    dataset: str | None,
    patterns: Sequence[re.Pattern[str]],
    replaces: str | None = None,
    exclude: Sequence[str] = (),
) -> Added:
    """Append the slides that the sheet lacks, as `predict`. On any fault, the sheet stays as it was."""
    sheet = _Sheet(config)
    found = find_slides(folder, skipped=[config.results]) if folder.is_dir() else [folder]
    if not found:
        raise InputError(f"There is no slide in {folder}")
    # A file that is named by itself is wanted, whatever it is called.
    found, left_out = kept_and_left_out(found, exclude if folder.is_dir() else ())
    fixed = {
        "dataset": dataset or _likely_dataset(config, sheet.rows, sheet.fingerprints),
        "split": Split.PREDICT.value,
    }
    added = _unknown_slides(sheet, found, patterns, fixed)
    if left_out:
        added.notes.append(left_out_note(left_out))
    _take_rescans(sheet, added, spoilt_slides(Results(config.results), sheet.rows), replaces)
    if added.rows or added.edits:
        sheet.write(added)
    return added


class _Sheet:
    def __init__(self, config: Config) -> None:
        self.path, self.fingerprints = config.slides, Fingerprints.of(Results(config.results))
        exists = self.path.exists() or is_workbook(self.path)
        self._table = read_table(self.path, COLUMNS, REQUIRED_COLUMNS) if exists else Table(1, [], ",", {})
        self.rows = parse_rows(self.path, self._table.rows, self.fingerprints)
        self._numbers = {slide_id(cells): number for number, cells in self._table.rows.items()}

    def scans_of(self, row: SlideRow) -> list[str]:
        """Return the paths of a slide's scans as the sheet writes them, the present one last."""
        cells = self._table.rows[self._numbers[row.slide]]
        return [*filter(None, cells.get(REPLACED, "").split(BETWEEN_PATHS)), cells["path"]]

    def side_files(self) -> set[Path]:
        """Return the files that the sheet names, but not as slides."""
        masks = {source.path for row in self.rows for source in (row.annotation, row.mask) if source}
        replaced = {self.path.parent / path for row in self.rows for path in self.scans_of(row)[:-1]}
        return {path.resolve() for path in masks | replaced}

    def write(self, added: Added) -> None:
        owners, faults = {row.slide.lower(): str(row.file.path) for row in self.rows}, []
        for cells in added.rows:
            if (owner := owners.setdefault(cells["slide"].lower(), cells["path"])) != cells["path"]:
                remedy = "Rename it, or if it is a rescan, add it alone with --replaces"
                faults.append(f"{cells['path']} would get the id {cells['slide']!r}, as {owner} has. {remedy}")
        refuse("The new slides", faults)
        table, edits = self._table, {self._numbers[slide]: cells for slide, cells in added.edits.items()}
        appended = enumerate(added.rows, start=max(table.rows, default=table.header_row) + 1)
        after = {number: cells | edits.get(number, {}) for number, cells in table.rows.items()}
        after |= {number: dict.fromkeys(COLUMNS, "") | cells for number, cells in appended}
        parse_rows(self.path, after, self.fingerprints)
        if not self.path.exists():
            write_table(self.path, list(added.rows[0]), added.rows)
            return
        content = edited(self.path, table, edits, added.rows)
        with atomic(self.path.resolve()) as scratch:
            scratch.write_bytes(content)
            shutil.copymode(self.path, scratch)


def _unknown_slides(sheet: _Sheet, found: list[Path], patterns: Sequence[re.Pattern[str]], fixed: Cells) -> Added:
    """Return rows for the files whose content is new, and what the others' names and places add to their rows."""
    added, side_files, by_content = Added(), sheet.side_files(), defaultdict(list)
    for row in sheet.rows:
        by_content[row.file.fingerprint].append(row)
    taken: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for path in found:
        try:
            content = sheet.fingerprints.slide(path.absolute()).fingerprint
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}") from error
        patient, node = patient_and_node(path, *patterns)
        cells = {"slide": id_of(path), "path": as_written(path, sheet.path), **fixed, "patient": patient, "node": node}
        # Two empty or broken files can be alike, and each must hold back its own patient.
        same = [row for row in by_content[content] if _may_be_copy(cells, row)]
        repeated = (patient, node) in taken[content] or (taken[content] and not patient)
        if same or repeated or path.resolve() in side_files:
            added.known.append(path)
            if same:
                _complete(same[0], cells, added)
        else:
            taken[content].add((patient, node))
            added.rows.append(cells)
    return added


def _may_be_copy(new: Cells, old: SlideRow) -> bool:
    return new["slide"] == old.slide or not new["patient"] or not old.patient or same_node(new, old)


def _complete(row: SlideRow, cells: Cells, added: Added) -> None:
    if row.split == Split.PREDICT and cells["patient"] and not row.patient:
        added.edits.setdefault(row.slide, {}).update(patient=cells["patient"], node=cells["node"])
        added.notes.append(f"{row.slide} now has the patient {cells['patient']}.")
    if not row.file.path.exists():
        added.edits.setdefault(row.slide, {}).update(slide=row.slide, path=cells["path"])
        added.notes.append(f"{row.slide} has moved to {cells['path']}.")


def _take_rescans(sheet: _Sheet, added: Added, spoilt: list[SlideRow], replaces: str | None) -> None:
    """Move each rescan from the new rows to the row of the scan that it replaces."""
    new = NewScans(added.rows)

    def replace(row: SlideRow, cells: Cells) -> None:
        earlier = BETWEEN_PATHS.join(sheet.scans_of(row))
        added.edits.setdefault(row.slide, {}).update({"slide": row.slide, "path": cells["path"], REPLACED: earlier})
        added.notes.append(f"{cells['path']} replaces the earlier scan of {row.slide}.")
        new.take(cells)

    if replaces:
        if not (named := [row for row in sheet.rows if row.slide == replaces]):
            raise InputError(f"--replaces: the sheet has no slide {replaces!r}")
        if len(added.rows) != 1:
            raise InputError(f"--replaces needs one new slide, but there are {len(added.rows)}. Name its file")
        if named[0].annotation or named[0].mask:
            raise InputError(f"{replaces} has outlines or a mask, which would not fit another scan. Edit its row")
        replace(named[0], added.rows[0])
    # Of `T1-1` and `T1-1_b`, the longer name has the better claim to `T1-1_b_rescan`.
    for row in sorted(spoilt, key=lambda row: -len(row.slide)):
        related = new.related_to(row)
        rescans = [cells for cells in related if is_rescan(cells, row)]
        if len(rescans) == 1:
            replace(row, rescans[0])
        elif any(same_node(cells, row) for cells in related):
            added.notes.append(f"{row.slide} still holds back its patient. If it has been rescanned, delete its row.")
    added.rows = new.left()


def _likely_dataset(config: Config, rows: Sequence[SlideRow], fingerprints: Fingerprints) -> str:
    """Return the one dataset that the project suggests. A guess among several could give a colon a breast stage."""

    def candidates() -> Iterable[set[str]]:
        yield {row.dataset for row in rows if row.split == Split.PREDICT} or {row.dataset for row in rows}
        if not rows:
            experiments = resolve_experiments(config, fingerprints).values()
            models = [each.model for each in experiments if not each.model.trained_here]
            yield {name for model in models for name in model.folder.read_card().datasets}

    return next((names.pop() for names in candidates() if len(names) == 1), UNKNOWN_DATASET)
