"""Telling a new scan of a slide that could not be judged from a further slide of the same node."""

import re
from collections import defaultdict
from collections.abc import Iterable

from lymphstage.project.paths import Results, outdated
from lymphstage.project.rows import SlideRow
from lymphstage.project.table import Cells
from lymphstage.storage import read_own_table

# No new scan would settle these.
SOUND_SCAN = r"ok|needs review: (size|no patient|readers disagree) .*"


def spoilt_slides(results: Results, rows: Iterable[SlideRow]) -> list[SlideRow]:
    """Return the rows whose scans were unfit in the last run. Outlines and masks would not match another scan."""
    tables = map(results.slides, results.experiment_names())
    paths = (path for table in tables for path in (table, outdated(table)) if path.exists())
    statuses = ((cells["slide"], cells["status"]) for path in paths for cells in read_own_table(path))
    spoilt = {slide for slide, status in statuses if not re.fullmatch(SOUND_SCAN, status)}
    return [row for row in rows if row.slide in spoilt and not row.annotation and not row.mask]


class NewScans:
    """New rows by their names and their nodes, so that no old scan is compared with all of them."""

    def __init__(self, rows: Iterable[Cells]) -> None:
        self._left = {cells["path"]: cells for cells in rows}
        self._paths: dict[object, list[str]] = defaultdict(list)
        for path, cells in self._left.items():
            self._paths[cells["slide"].lower()].append(path)
            if cells["patient"]:
                self._paths[cells["patient"], cells["node"].lower()].append(path)

    def related_to(self, old: SlideRow) -> list[Cells]:
        """Return those that are left and have its name or its node."""
        paths = dict.fromkeys(self._paths[old.slide.lower()] + self._paths[old.patient, old.node or ""])
        return [self._left[path] for path in paths if path in self._left]

    def take(self, cells: Cells) -> None:
        del self._left[cells["path"]]

    def left(self) -> list[Cells]:
        return list(self._left.values())


def is_rescan(new: Cells, old: SlideRow) -> bool:
    """It has the old scan's name, or that name with an addition such as `_rescan` and the same patient and node."""
    name, old_name = new["slide"].lower(), old.slide.lower()
    extends = re.fullmatch(rf"{re.escape(old_name)}[._-].*", name) is not None
    return name == old_name or (extends and same_node(new, old))


def same_node(new: Cells, old: SlideRow) -> bool:
    return bool(old.patient) and (new["patient"], new["node"].lower()) == (old.patient, old.node or "")
