"""A lab's own folder of slides and outlines."""

import re
from collections import defaultdict
from pathlib import Path

from lymphstage.errors import InputError, refuse
from lymphstage.intake.discovery import find_slides
from lymphstage.intake.entries import Entry, deal
from lymphstage.intake.naming import patient_and_node
from lymphstage.project.rows import UNSIZED, Category, Split
from lymphstage.project.slide_files import files_under, id_of

DATASETS = ("breast", "colon", "head_neck")
NEGATIVE_FOLDERS = {"normal", "negative"}
OUTLINE_ENDINGS = (".xml", ".geojson", ".json", "_mask.tif", "_mask.tiff")
SHARES = {Split.VAL: 0.15, Split.TEST: 0.15}


def read_folder(folder: Path, dataset: str, pattern: re.Pattern[str], seed: int) -> list[Entry]:
    """Slides with outlines are positive, and those in a folder called `normal` or `negative` are that."""
    outlines = defaultdict(list)
    for path in files_under(folder):
        if ending := next((ending for ending in OUTLINE_ENDINGS if path.name.lower().endswith(ending)), None):
            outlines[path.name.lower().removesuffix(ending)].append(path)
    entries, faults = [], []
    for path in find_slides(folder):
        folders = {part.lower() for part in path.relative_to(folder).parent.parts}
        entry = Entry(id_of(path), path, next((name for name in DATASETS if name in folders), dataset))
        entry.patient, entry.node = patient_and_node(path, pattern)
        found = outlines[path.stem.lower()] + outlines[path.name.lower()]
        # A mask that was drawn from outlines often lies beside them.
        found = [each for each in found if not each.stem.lower().endswith("_mask")] or found
        if len(found) > 1:
            faults.append(f"{path} has more than one annotation file: {', '.join(map(str, found))}")
        entry.annotation = found[0] if found else None
        entry.label = Category.NEGATIVE if folders & NEGATIVE_FOLDERS else UNSIZED if found else ""
        entries.append(entry)
    refuse(f"The folder {folder}", faults)
    if not entries:
        raise InputError(f"There is no slide in {folder}")
    for name in {entry.dataset for entry in entries}:
        deal((entry for entry in entries if entry.label and entry.dataset == name), Split.TRAIN, SHARES, seed)
    return entries
