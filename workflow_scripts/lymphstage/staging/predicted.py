"""The slides of a `predict` folder. Each has a file of its own, and `slides.csv` is gathered from those."""

from pathlib import Path
from typing import Any, NamedTuple

from lymphstage.project.rows import UNKNOWN_DATASET, SlideRow, Source, Split
from lymphstage.staging.calls import Call
from lymphstage.staging.stored_calls import call_as_json, call_from_json
from lymphstage.staging.tables import SLIDE_COLUMNS, slide_cells
from lymphstage.storage import MADE, now, read_json, write_dated_table, write_json

KIND = "predicted slide"


class Entry(NamedTuple):
    row: SlideRow
    unreviewed: Call
    call: Call


def row_for(slide: str, file: Source, mpp: float | None) -> SlideRow:
    unknown = dict.fromkeys(("label", "patient", "node", "annotation", "mask"))
    dataset = {"dataset": UNKNOWN_DATASET, "cohort": UNKNOWN_DATASET, "split": Split.PREDICT}
    return SlideRow.model_validate({"slide": slide, "file": file, "mpp": mpp, "exhaustive": False} | unknown | dataset)


class PredictedSlides:
    def __init__(self, path: Path) -> None:
        self.path, self.table, self.record = path, path / "slides.csv", path / "prediction.json"

    def heat(self, slide: str) -> Path:
        return self.path / f"maps/{slide}.h5"

    def measures(self, slide: str) -> Path:
        return self.path / f"quality/{slide}.h5"

    def row_file(self, slide: str) -> Path:
        return self.path / f"records/rows/{slide.lower()}.json"

    def model_and_threshold(self) -> tuple[str, float]:
        recipe = read_json(self.record, "prediction")["recipe"]
        return f"model {recipe['model'][:8]}", recipe["detection"]["threshold"]

    def store(self, entry: Entry) -> None:
        row, unreviewed, call = entry
        stored = {
            "cells": slide_cells(row.slide, row.split, call) | {MADE: now()},
            "row": row.model_dump(mode="json"),
            "calls": [call_as_json(unreviewed), call_as_json(call)],
        }
        write_json(self.row_file(row.slide), KIND, stored)

    def cells(self, slide: str) -> dict[str, Any]:
        return read_json(path, KIND)["cells"] if (path := self.row_file(slide)).exists() else {}

    def row_files(self) -> dict[Path, int]:
        """Return each with the time at which it was written."""
        return {path: path.stat().st_mtime_ns for path in self.path.glob("records/rows/*.json")}

    def entry(self, slide: str) -> Entry | None:
        return _entry_in(path) if (path := self.row_file(slide)).exists() else None

    def entries(self) -> dict[str, Entry]:
        return {each.row.slide: each for each in map(_entry_in, self.row_files()) if each}

    def write_table(self) -> None:
        """Whichever call writes last must find that no row has come since it looked."""
        written = None
        while (files := self.row_files()) != written:
            rows = (dict.fromkeys(SLIDE_COLUMNS) | read_json(path, KIND)["cells"] for path in files)
            write_dated_table(self.table, SLIDE_COLUMNS, sorted(rows, key=lambda cells: cells["slide"]))
            written = files


def _entry_in(path: Path) -> Entry | None:
    """The first release stored only the cells, so its slides have none."""
    stored = read_json(path, KIND)
    return Entry(SlideRow(**stored["row"]), *map(call_from_json, stored["calls"])) if "row" in stored else None
