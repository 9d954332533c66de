"""Checking the slide sheet. All faults are listed at once, by row."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path

from lymphstage.errors import refuse
from lymphstage.project.fingerprints import Fingerprints
from lymphstage.project.rows import (
    CAMELYON17,
    EACH_PIECE,
    ID_PATTERN,
    ID_RULE,
    LABELS,
    MPP_BOUNDS,
    POSITIVE_LABELS,
    UNSIZED,
    Category,
    NodeCount,
    SlideRow,
    Source,
    Split,
)
from lymphstage.project.slide_files import id_of
from lymphstage.project.table import Cells, read_table
from lymphstage.project.words import composed, label_of, on_disk, plain, without_zero_decimals

REQUIRED_COLUMNS = ("path", "dataset", "split")
COLUMNS = (*REQUIRED_COLUMNS, "slide", "cohort", "label", "patient", "node", "annotation", "exhaustive", "mask", "mpp")
# Apart from COLUMNS, so that a lab's own `ai_label` is not refused as a misspelling. A misspelt one fails in each row.
BAG_COLUMNS = ("bag", "bag_label")
# Likewise apart. If it is misspelt, each stage that depends on it is withheld.
NODES_COLUMN = "nodes_on_slide"
ALL_COLUMNS = frozenset((*COLUMNS, *BAG_COLUMNS, NODES_COLUMN))
MAX_NODES_ON_SLIDE = 99
FILE_COLUMNS = ("path", "annotation", "mask")
YES, NO = ("true", "yes", "y", "1"), ("false", "no", "n", "0")
# A patient or a file may play one of these parts only.
PARTS = ({Split.TRAIN, Split.VAL}, {Split.STAGE_TRAIN}, {Split.STAGE_VAL}, {Split.TEST})


def read_sheet(path: Path, fingerprints: Fingerprints | None = None) -> list[SlideRow]:
    rows = parse_rows(path, read_table(path, COLUMNS, REQUIRED_COLUMNS).rows, fingerprints or Fingerprints())
    refuse(f"The slide sheet {path}", [] if rows else ["it lists no slide"])
    return rows


def read_truth(path: Path, split: str, with_outlines: bool = True) -> list[SlideRow]:
    """Return the rows of one split for scoring, which needs no slide file where the pixel size is given."""
    table = read_table(path, COLUMNS, ("label",)).rows
    filled = {
        number: cells | {"dataset": cells["dataset"] or "all", "split": cells["split"] or split}
        for number, cells in table.items()
    }
    others = set(Split) - {split}
    chosen = {number: cells for number, cells in filled.items() if cells["split"].lower() not in others}
    if not with_outlines:
        # Nothing is measured, so no file is opened and any pixel size will do.
        unused = dict.fromkeys(FILE_COLUMNS, "") | {"mpp": "1"}
        chosen = {number: cells | unused | {"slide": slide_id(cells)} for number, cells in chosen.items()}
    return parse_rows(path, chosen, Fingerprints(), needs_files=False)


def parse_rows(
    path: Path, table: Mapping[int, Cells], fingerprints: Fingerprints, needs_files: bool = True
) -> list[SlideRow]:
    """Return the rows in the order of their ids, so that reordering the sheet changes no result."""
    rows, faults = {}, []
    for number, cells in table.items():
        parser = _RowParser(cells, path.absolute().parent, fingerprints)
        if row := parser.parse(needs_files):
            rows[number] = row
        faults += [f"row {number}: {fault}" for fault in parser.faults]
    fingerprints.save()
    faults += _clashes(rows)
    refuse(f"The slide sheet {path}", faults)
    return sorted(rows.values(), key=lambda row: row.slide)


def slide_id(cells: Cells) -> str:
    return cells["slide"] or id_of(Path(cells["path"]))


class _RowParser:
    def __init__(self, cells: Cells, folder: Path, fingerprints: Fingerprints) -> None:
        words = {column: text if column in FILE_COLUMNS else composed(text) for column, text in cells.items()}
        self._cells = dict.fromkeys((*BAG_COLUMNS, NODES_COLUMN), "") | words
        self._folder = folder
        self._fingerprints = fingerprints
        self.faults: list[str] = []

    def parse(self, needs_files: bool) -> SlideRow | None:
        cells = self._cells
        self.faults += [f"{column} is empty" for column in ("dataset", "split") if not cells[column]]
        slide, file = self._id(), self._file(needs_files)
        split, label = self._choice("split", list(Split)), self._label("label", LABELS)
        annotation, mask = (self._source(column, self._fingerprints.whole) for column in ("annotation", "mask"))
        exhaustive, mpp = self._exhaustive(label), self._mpp()
        bag, bag_label = self._bag()
        if split and split != Split.PREDICT and not cells["label"]:
            self._check_unlabelled(split)
        if split in (Split.STAGE_TRAIN, Split.STAGE_VAL) and label == UNSIZED:
            self.faults.append(f"label {UNSIZED!r} gives no size, but a {split} slide needs one")
        if cells["node"] and not cells["patient"]:
            self.faults.append("node is given without a patient")
        cohort = (cells["cohort"] or cells["dataset"]).lower()
        if split == Split.TEST and cohort == Split.STAGE_VAL:
            self.faults.append(f"the cohort name {cohort!r} is kept for the {cohort} split")
        nodes_on_slide = self._nodes_on_slide(cohort)
        if self.faults or not file or not split:
            return None
        return SlideRow(
            slide=slide,
            file=file,
            dataset=cells["dataset"].lower(),
            split=Split(split),
            cohort=cohort,
            label=label,
            patient=cells["patient"] or None,
            node=without_zero_decimals(cells["node"]).lower() or None,
            annotation=annotation,
            exhaustive=exhaustive,
            mask=mask,
            mpp=mpp,
            bag=bag,
            bag_label=bag_label,
            nodes_on_slide=nodes_on_slide,
            extra={composed(name): text for name, text in cells.items() if name and text and name not in ALL_COLUMNS},
        )

    def _nodes_on_slide(self, cohort: str) -> NodeCount | None:
        if not (text := self._cells[NODES_COLUMN]):
            return 1 if cohort == CAMELYON17 else None
        if text.lower() == EACH_PIECE:
            return EACH_PIECE
        # A program that has read a column with gaps writes its whole numbers as 2.0.
        number = re.fullmatch(r"([0-9]{1,9})([.,]0*)?", text)
        if number and 1 <= int(number[1]) <= MAX_NODES_ON_SLIDE:
            return int(number[1])
        self.faults.append(
            f"{NODES_COLUMN} {text!r} is neither {EACH_PIECE!r} nor a whole number from 1 to {MAX_NODES_ON_SLIDE}"
        )
        return None

    def _bag(self) -> tuple[str | None, str | None]:
        bag, label = (self._cells[column].lower() for column in BAG_COLUMNS)
        if label_of(label) == Category.NEGATIVE:
            self.faults.append("bag_label is negative, which is true of each slide. Give it as label, without a bag")
            return None, None
        if bool(bag) != bool(label):
            self.faults.append("bag is given without a bag_label" if bag else "bag_label is given without a bag")
        return bag or None, self._label("bag_label", POSITIVE_LABELS)

    def _check_unlabelled(self, split: str) -> None:
        if not self._cells["bag_label"]:
            self.faults.append(f"label is empty, but a {split} slide needs one")
        elif split != Split.TRAIN:
            self.faults.append(f"label is empty, but a {split} slide needs one. A bag_label serves for train only")
        elif self._cells["annotation"]:
            self.faults.append("label is empty, but a slide with outlines needs one, even in a bag")

    def _file(self, needed: bool) -> Source | None:
        path = self._cells["path"]
        if not needed and self._cells["mpp"] and not (path and on_disk(self._folder, path).exists()):
            return Source(path=self._folder / path, fingerprint="")
        if not path:
            self.faults.append("path is empty" if needed else "it needs a path or an mpp")
        return self._source("path", lambda file: self._fingerprints.slide(file, slide_id(self._cells)))

    def _id(self) -> str:
        slide = slide_id(self._cells)
        if (self._cells["path"] or self._cells["mpp"]) and not re.fullmatch(ID_PATTERN, slide):
            self.faults.append(f"slide {slide!r} {ID_RULE}")
        return slide

    def _label(self, column: str, choices: Sequence[str]) -> str | None:
        return label_of(self._cells[column]) or self._choice(column, choices)

    def _choice(self, column: str, choices: Sequence[str]) -> str | None:
        value = self._cells[column].lower()
        if value and value not in choices:
            self.faults.append(f"{column} {self._cells[column]!r} is none of {', '.join(choices)}")
        return value if value in choices else None

    def _source(self, column: str, identify: Callable[[Path], Source]) -> Source | None:
        if not self._cells[column]:
            return None
        path = on_disk(self._folder, self._cells[column])
        try:
            return identify(path)
        except (OSError, ValueError) as error:
            self.faults.append(f"{column} {path} cannot be read: {getattr(error, 'strerror', error)}")
            return None

    def _exhaustive(self, label: str | None) -> bool:
        stated = self._choice("exhaustive", YES + NO)
        # Whatever the column says, a negative slide has no lesion to miss, and a bare positive one has.
        return label == Category.NEGATIVE or (bool(self._cells["annotation"]) and stated not in NO)

    def _mpp(self) -> float | None:
        if not (text := self._cells["mpp"]):
            return None
        try:
            if MPP_BOUNDS[0] <= (mpp := float(text.replace(",", "."))) <= MPP_BOUNDS[1]:
                return mpp
        except ValueError:
            pass
        self.faults.append(f"mpp {text!r} is no number of micrometres from {MPP_BOUNDS[0]:g} to {MPP_BOUNDS[1]:g}")
        return None


def _clashes(rows: dict[int, SlideRow]) -> Iterator[str]:
    def sharing(key: Callable[[SlideRow], Hashable]) -> Iterator[tuple[str, list[SlideRow]]]:
        groups = defaultdict(list)
        for number, row in rows.items():
            groups[key(row)].append(number)
        for value, numbers in groups.items():
            if value and len(numbers) > 1:
                yield f"rows {', '.join(map(str, numbers))}", [rows[number] for number in numbers]

    for where, group in sharing(lambda row: row.slide.lower()):
        yield f"{where}: the id {group[0].slide!r} is used more than once"
    for where, group in sharing(lambda row: row.file.fingerprint):
        if leak := _leak(group):
            yield f"{where}: the same slide file {leak}"
    for where, group in sharing(lambda row: row.patient and row.patient.lower()):
        patient = f"{where}: patient {group[0].patient!r}"
        if leak := _leak(group):
            yield f"{patient} {leak}"
        if len({row.patient for row in group}) > 1:
            yield f"{patient} is written in more than one letter case"
        if len({row.dataset for row in group}) > 1:
            yield f"{patient} is in more than one dataset; give different patients different ids"
    for where, group in sharing(lambda row: row.patient and without_zero_decimals(row.patient)):
        if len(ids := {str(row.patient) for row in group}) > 1:
            yield f"{where}: one patient seems to be written as {' and '.join(sorted(ids))}"
    for where, group in sharing(lambda row: plain(row.dataset)):
        if len(names := {row.dataset for row in group}) > 1:
            yield f"{where}: one dataset seems to be written as {' and '.join(map(repr, sorted(names)))}"
    for where, group in sharing(lambda row: row.node and (row.patient, row.node)):
        if len(counts := {str(row.nodes_on_slide) for row in group if row.nodes_on_slide}) > 1:
            yield (
                f"{where}: the sections of node {group[0].node!r} have more than one {NODES_COLUMN}: "
                f"{', '.join(sorted(counts))}. Give each the number of nodes in the block"
            )
    for where, group in sharing(lambda row: row.bag):
        for column in ("bag_label", "dataset", "split"):
            if len(values := {getattr(row, column) for row in group}) > 1:
                yield f"{where}: bag {group[0].bag!r} has more than one {column}: {', '.join(sorted(values))}"
    possibly_positive = {row.bag for row in rows.values() if row.label != Category.NEGATIVE}
    for number, row in rows.items():
        if row.bag and row.bag not in possibly_positive:
            yield f"row {number}: bag {row.bag!r} is {row.bag_label}, but each of its slides is negative"


def _leak(group: list[SlideRow]) -> str | None:
    splits = {row.split for row in group}
    if sum(not splits.isdisjoint(part) for part in PARTS) > 1:
        return f"leaks between splits: it is in {' and '.join(sorted(splits))}"
    return None
