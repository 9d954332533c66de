"""Records: what each result was made from. They stay with the results, so deleting `.snakemake` hides no change."""

import functools
import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from lymphstage import __version__
from lymphstage.project.hashes import key_of
from lymphstage.project.paths import Results
from lymphstage.scheduling.tasks import Task
from lymphstage.storage import read_json, write_json

RECORDED_PACKAGES = ("numpy", "openslide-bin", "openslide-python", "pillow", "scikit-learn", "shapely", "torch")
FAILED = "failed"


@dataclass(frozen=True)
class Record:
    run: str
    # Changes whenever the result may have. Each task notes the stamps of its inputs, by their names.
    stamp: str
    recipe: dict[str, Any]
    inputs: dict[str, str]
    failure: str | None
    warnings: list[str]
    packages: dict[str, str]


def stamp_of(recipe: Mapping[str, Any], inputs: Mapping[str, str | None]) -> str:
    return key_of(recipe, inputs, digits=20)


@functools.cache
def package_versions() -> dict[str, str]:
    installed = {name: found.version for name in RECORDED_PACKAGES for found in distributions(name=name)}
    return {"lymphstage": __version__, "python": platform.python_version(), **installed}


@dataclass(frozen=True)
class Records:
    results: Results

    def read(self, task: Task) -> Record | None:
        try:
            return Record(**read_json(self.results.record(task.name), "record"))
        except FileNotFoundError:
            return None

    def write(self, task: Task, record: Record) -> None:
        write_json(self.results.record(task.name), "record", vars(record))

    def failure(self, task: Task) -> str | None:
        """Return why a task's slide failed, if it did."""
        record = self.read(task)
        return record.failure if record else None

    @contextmanager
    def attempt(self, task: Task) -> Iterator[None]:
        """Leave a marker unless the block ends well. The first marker stays, since its time is what counts."""
        if not (marker := self.results.marker(task.name)).exists():
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
        yield
        marker.unlink(missing_ok=True)

    def unfinished(self, task: Task) -> bool:
        return self.results.marker(task.name).exists()

    def overwritten(self, task: Task, outputs: Iterable[Path]) -> bool:
        """Whether an unfinished attempt has replaced a result that the record still describes."""
        if not self.unfinished(task):
            return False
        started = self.results.marker(task.name).stat().st_mtime_ns
        return any(path.stat().st_mtime_ns >= started for path in outputs)
