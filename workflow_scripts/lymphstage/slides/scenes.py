"""Noticing a TIFF that holds several scans. OpenSlide would show the first, and say nothing of the others."""

import math
import re
from pathlib import Path

import tifffile

from lymphstage.errors import SlideError

ASSOCIATED = re.compile(r"\b(label|macro|overview|thumbnail|preview)\b", re.IGNORECASE)
MAX_ASSOCIATED_PIXELS = 25_000_000


def refuse_further_scenes(path: Path, tiff: tifffile.TiffFile) -> None:
    first, *others = (page.aspage() for page in tiff.pages)
    names = {series.keyframe.offset: series.name for series in tiff.series} if tiff.is_ome else {}
    scans = (page for page in others if not _is_associated(page, names.get(page.offset) or page.description))
    scenes = [page for page in scans if _is_scene(page, first, tiff.is_ome)]
    if scenes:
        raise SlideError(
            f"{path} holds {len(scenes) + 1} scenes or planes, and only the first could be examined. "
            "Export each as a file of its own"
        )


def _is_associated(page: tifffile.TiffPage, name: str) -> bool:
    """A scan's own description can mention the label too, but no label is as large as a scan."""
    return bool(ASSOCIATED.search(name)) and page.imagewidth * page.imagelength < MAX_ASSOCIATED_PIXELS


def _is_scene(page: tifffile.TiffPage, first: tifffile.TiffPage, is_ome: bool) -> bool:
    if page.is_reduced or page.is_mask:
        return False
    as_fine = math.isclose(page.get_resolution()[0], first.get_resolution()[0], rel_tol=0.01)
    if not page.is_tiled:
        return as_fine
    # Not every writer marks its levels, but a level is the first image divided by a whole number.
    factor = round(first.imagewidth / page.imagewidth)
    padding = 2 if as_fine else page.tilewidth
    sides = (first.imagewidth, page.imagewidth), (first.imagelength, page.imagelength)
    is_level = factor > 1 and all(abs(whole / factor - side) <= padding for whole, side in sides)
    # Only in OME can the resolution be trusted to tell a level from a scene that happens to have its size.
    return not is_level or (is_ome and as_fine)
