"""What earlier runs knew of the slides, so that a finished slide can be archived or renamed and still count."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from lymphstage.errors import DamagedError
from lymphstage.project.paths import Results
from lymphstage.project.rows import SlideRow, Source
from lymphstage.storage import parse_json

log = logging.getLogger(__name__)


class Archive:
    """Each run leaves a copy of its plan, which has every slide's fingerprint."""

    def __init__(self, results: Results) -> None:
        self._results, self._unread = results, self._newest_first(results.runs)
        self._known: dict[str, Source] = {}
        self._former_ids: dict[str, dict[str, str]] = {}

    def latest(self, slide: str) -> Source | None:
        """Return a slide's file as the last run that had it knew it."""
        while slide not in self._known and (files := next(self._unread, None)) is not None:
            self._known = files | self._known
        return self._known.get(slide)

    def last_seen(self, slide: str, path: Path) -> Source | None:
        """A file of another name or folder may be another scan, which no run has seen."""
        source = self.latest(slide)
        if not source or source.path.parts[-2:] != path.parts[-2:]:
            return None
        return source.model_copy(update={"path": path})

    def former_ids(self, run: str, slides: Mapping[str, SlideRow]) -> dict[str, str]:
        """Return the id that each of the sheet's slides had in a run, if that was another."""
        if run not in self._former_ids:
            then, gone = _files_in(self._results.plan(run)), defaultdict(list)
            for slide in sorted(then.keys() - slides.keys(), reverse=True):
                gone[then[slide].fingerprint].append(slide)
            new = ((slide, gone[row.file.fingerprint]) for slide, row in slides.items() if slide not in then)
            self._former_ids[run] = {slide: same_file.pop() for slide, same_file in new if same_file}
        return self._former_ids[run]

    @staticmethod
    def _newest_first(runs: Path) -> Iterator[dict[str, Source]]:
        yield from map(_files_in, sorted(runs.glob("*.json"), reverse=True))


def _files_in(plan: Path) -> dict[str, Source]:
    try:
        rows = parse_json(plan)["plan"]["slides"]
    except FileNotFoundError:
        return {}
    except DamagedError as error:
        log.warning("%s. It is passed over", error)
        return {}
    return {slide: Source(**row["file"]) for slide, row in rows.items()}
