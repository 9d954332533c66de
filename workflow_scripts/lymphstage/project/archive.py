"""Knowing a slide whose file is gone, so that finished slides can be archived and still count."""

import json
from collections.abc import Iterator
from pathlib import Path

from lymphstage.project.rows import Source


class Archive:
    """Each run leaves a copy of its plan, which has every slide's fingerprint. The newest are read first."""

    def __init__(self, runs: Path) -> None:
        self._unread = self._files_by_run(runs)
        self._known: dict[str, Source] = {}

    def last_seen(self, slide: str, path: Path) -> Source | None:
        """A file of another name or folder may be another scan, which no run has seen."""
        while slide not in self._known and (files := next(self._unread, None)) is not None:
            self._known = files | self._known
        source = self._known.get(slide)
        if not source or source.path.parts[-2:] != path.parts[-2:]:
            return None
        return source.model_copy(update={"path": path})

    @staticmethod
    def _files_by_run(runs: Path) -> Iterator[dict[str, Source]]:
        for run in sorted(runs.glob("*.json"), reverse=True):
            rows = json.loads(run.read_bytes())["plan"]["slides"]
            yield {slide: Source(**row["file"]) for slide, row in rows.items()}
