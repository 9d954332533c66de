"""How results reach the disk: atomically, and with their format's version."""

import csv
import json
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from lymphstage.errors import DamagedError, InputError

if TYPE_CHECKING:
    import h5py
    import pandas as pd

MADE = "made"
ABANDONED_AFTER_SECONDS = 60
FORMAT_VERSIONS = {
    "mask": 1,
    "outlines": 1,
    "cache": 1,
    "model": 1,
    "fisher": 1,
    "moments": 1,
    "stager": 2,
    "map": 2,
    "finding": 1,
    "evaluation": 1,
    "record": 3,
    "checksum": 1,
    "fingerprints": 1,
    "checkpoint": 1,
    "prediction": 1,
    "backbone": 1,
    "tissue": 1,
    "slide_networks": 1,
    "features": 1,
    "box": 1,
    "crops": 1,
    "arrivals": 1,
    "rehearsal": 1,
    "quality": 1,
    "appearance": 1,
    "check": 2,
    "calibration": 1,
    "predicted slide": 1,
    "calls": 2,
    "embeddings": 1,
    "head": 1,
    "statistics": 1,
    "rates": 1,
    "verdict": 1,
    "run": 1,
    "ensemble": 1,
}


def format_of(kind: str) -> str:
    return f"lymphstage-{kind}/{FORMAT_VERSIONS[kind]}"


def check_format(path: str | Path, kind: str, found: object) -> None:
    if found != format_of(kind):
        raise InputError(f"{path} has the format {found}, but this release of lymphstage reads {format_of(kind)}")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def copy_file(source: Path, target: Path) -> None:
    with atomic(target) as scratch:
        shutil.copyfile(source, scratch)


def link_file(source: Path, target: Path) -> None:
    """Give a large file a second name, or a copy where the file system cannot."""
    with atomic(target) as scratch:
        try:
            scratch.hardlink_to(source)
        except OSError:
            shutil.copyfile(source, scratch)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({"format": format_of(kind), **content}, indent=1, allow_nan=False))


def write_lasting_json(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    """For what cannot be made again: it is on the disk when this returns, even if the power fails."""
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        json.dump({"format": format_of(kind), **content}, file, allow_nan=False)
        file.flush()
        os.fsync(file.fileno())
    for folder in path.parents[:2]:
        descriptor = os.open(folder, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


def create_json(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    """Write a file unless it exists. Of several processes that try at once, one succeeds."""
    marker = path.with_name(f".{path.name}.taken")
    marker.parent.mkdir(parents=True, exist_ok=True)
    while not path.exists():
        try:
            marker.mkdir()
        except FileExistsError:
            _outwait(marker)
            continue
        try:
            if not path.exists():
                write_json(path, kind, content)
        finally:
            marker.rmdir()


def _outwait(marker: Path) -> None:
    """A marker stands for a moment, unless its process was killed in that moment."""
    deadline = time.monotonic() + ABANDONED_AFTER_SECONDS
    while marker.exists():
        if time.monotonic() > deadline:
            raise InputError(f"A killed call has left the folder {marker}. Remove it")
        time.sleep(0.02)


def parse_json(path: str | Path) -> dict[str, Any]:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        try:
            return from_json(file.read())
        except ValueError as error:
            raise DamagedError(Path(path), error) from error


def read_json(path: Path, kind: str) -> dict[str, Any]:
    content = parse_json(path)
    check_format(path, kind, content.pop("format", None))
    return content


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with atomic(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([as_cell(row[column]) for column in columns] for row in rows)


def write_dated_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Add the time of writing to each row that has none, since a copied file does not keep its own."""
    made = {MADE: now()}
    write_table(path, (*columns, MADE), ({**made, **row} for row in rows))


def write_frame(path: Path, frame: "pd.DataFrame", dated: bool = True) -> None:
    guarded = {str(name): frame[name].map(as_cell) for name in frame.select_dtypes(exclude="number")}
    with atomic(path) as scratch:
        frame.assign(**guarded, **({MADE: now()} if dated else {})).to_csv(scratch, index=False, lineterminator="\n")


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def read_own_table(path: Path) -> list[dict[str, str]]:
    """Return the cells of a table that `write_table` wrote."""
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def from_cell(cell: str) -> str:
    return cell[1:] if as_cell(cell[1:]) == cell else cell


def as_cell(value: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@")) else value


@contextmanager
def create_hdf5(path: Path, kind: str) -> Iterator["h5py.File"]:
    import h5py  # Not at the top: every Snakemake process imports this module.

    # Cluster file systems often lack locks, and a file that appears atomically needs none.
    with atomic(path) as scratch, h5py.File(scratch, "w", locking=False) as file:
        file.attrs["format"] = format_of(kind)
        yield file


def open_hdf5(path: Path, kind: str) -> "h5py.File":
    import h5py

    # No reader returns to a chunk soon, so a chunk cache would only cost memory for each open file.
    try:
        file = h5py.File(path, "r", locking=False, rdcc_nbytes=0)
    except OSError as error:
        # With a number, it is the file system's fault.
        raise error if error.errno else DamagedError(path, error) from error
    check_format(path, kind, file.attrs.get("format"))
    return file
