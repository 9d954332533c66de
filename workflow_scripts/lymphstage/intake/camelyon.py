"""CAMELYON16 and 17. Files are found by name, so the original layout and the one on AWS are alike."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from lymphstage.errors import InputError, refuse
from lymphstage.intake.archives import unpack
from lymphstage.intake.entries import Entry, deal
from lymphstage.phrases import listed
from lymphstage.project.rows import CAMELYON17, UNSIZED, Category, Split
from lymphstage.project.slide_files import files_under
from lymphstage.project.table import read_plain_rows

DATASET = "breast"
WITHDRAWN = "test_049"
RENAMED = {"normal_086": "tumor_111"}
PARTLY_OUTLINED = {"test_114"} | {
    f"tumor_{number:03}" for number in (10, 15, 18, 20, 25, 29, 33, 34, 44, 46, 51, 54, 55, 56, 67, 79, 85, 92, 95, 110)
}
VALIDATION_SHARE = 0.2
PAPERS_COUNTS = {Split.STAGE_TRAIN: 280, Split.STAGE_VAL: 120}
NODES = 5
CENTRES, PATIENTS_PER_CENTRE = 5, 20

log = logging.getLogger(__name__)


class _Download:
    """A download's files by their lower-case names. What exists only in its zip files is unpacked into the project."""

    def __init__(self, folder: Path, project: Path) -> None:
        self._folder = folder
        paths = list(files_under(folder))
        self.files = {path.name.lower(): path for path in paths}
        self._tables = [path for path in paths if path.suffix.lower() == ".csv"]
        for name, suffix, target in (
            (r".*(annotation|ground_truth).*", ".xml", "annotations"),
            (r"patient_\d+", ".tif", "slides"),
        ):
            archives = [path for path in paths if re.fullmatch(rf"{name}\.zip", path.name.lower())]
            self.files |= {path.name.lower(): path for path in unpack(archives, suffix, self.files, project / target)}

    def slides(self, pattern: str) -> dict[str, Path]:
        found = {name[:-4]: path for name, path in sorted(self.files.items()) if re.fullmatch(rf"{pattern}\.tif", name)}
        if not found:
            raise InputError(f"{self._folder} holds no slide of this challenge")
        return found

    def rows(self, *names: str) -> Iterator[list[str]]:
        """Yield the rows of the tables with these names, in lower case, and without the ending of the first cell."""
        for path in (path for path in self._tables if path.name.lower() in names):
            for first, *rest in read_plain_rows(path, f"The table {path}").values():
                yield [first.lower().removesuffix(".tif"), *(cell.lower() for cell in rest)]


def read_camelyon16(folder: Path, project: Path, seed: int) -> list[Entry]:
    download = _Download(folder, project)
    slides = download.slides(r"(normal|tumor|test)_\d{3}")
    slides.pop(WITHDRAWN, None)
    for old, new in RENAMED.items():
        if path := slides.pop(old, None):
            slides.setdefault(new, path)
    labels = {
        name: Category.NEGATIVE if name.startswith("normal") else UNSIZED for name in slides if "test" not in name
    }
    for name, *cells in download.rows("reference.csv", "gt.csv"):
        if "tumor" in cells:
            labels[name] = next((size for size in (Category.MACRO, Category.MICRO) if size in cells), UNSIZED)
        elif "normal" in cells:
            labels[name] = Category.NEGATIVE
    if unlabelled := [name for name in slides if name not in labels]:
        raise InputError(f"{folder} has no reference.csv with the labels of {listed(unlabelled)}")
    entries = []
    for name, path in slides.items():
        entry = Entry(name, path, DATASET, Split.TEST, "camelyon16", labels[name])
        entry.annotation = download.files.get(f"{name}.xml")
        entry.exhaustive = "false" if name in PARTLY_OUTLINED else ""
        # A test slide's mask is made as a new slide's would be, so that its metrics are those of the whole method.
        entry.mask = None if name.startswith("test") else download.files.get(f"{name}_tissue.tif")
        entries.append(entry)
    if bare := [entry.slide for entry in entries if entry.label != Category.NEGATIVE and not entry.annotation]:
        log.warning("No outlines were found for %s. They supply no patches, and stay out of FROC", listed(bare))
    deal((each for each in entries if "test" not in each.slide), Split.TRAIN, {Split.VAL: VALIDATION_SHARE}, seed)
    return entries


def read_camelyon17(folder: Path, project: Path, seed: int) -> list[Entry]:
    download = _Download(folder, project)
    labels = {name: cells[0] for name, *cells in download.rows("stage_labels.csv", "stages.csv") if "_node_" in name}
    entries = []
    for name, path in download.slides(r"patient_\d{3}_node_\d").items():
        patient, _, node = name.partition("_node_")
        entry = Entry(name, path, DATASET, Split.PREDICT, CAMELYON17, labels.get(name, ""), patient, node)
        entry.nodes_on_slide, entry.centre = "1", _centre_of(patient)
        entry.annotation = download.files.get(f"{name}.xml")
        entries.append(entry)
    faults = [f"{name} has the label {label!r}" for name, label in labels.items() if label not in list(Category)]
    if unlabelled := [each.slide for each in entries if not each.label and each.patient < "patient_100"]:
        faults.append(f"no stage_labels.csv or stages.csv has the labels of {listed(unlabelled)}")
    refuse(f"The folder {folder}", faults)
    nodes = [entry.patient for entry in entries]
    if partial := sorted(patient for patient in set(nodes) if nodes.count(patient) < NODES):
        log.warning("Nodes are missing for %s, whose stages may be too low", listed(partial))

    # The stager must not learn from maps of patients whom the detector has seen.
    outlined = {entry.patient for entry in entries if entry.annotation}
    labelled = [entry for entry in entries if entry.label]
    deal((each for each in labelled if each.patient in outlined), Split.TRAIN, {Split.VAL: VALIDATION_SHARE}, seed)
    share = PAPERS_COUNTS[Split.STAGE_VAL] / sum(PAPERS_COUNTS.values())
    deal((each for each in labelled if each.patient not in outlined), Split.STAGE_TRAIN, {Split.STAGE_VAL: share}, seed)
    return entries


def _centre_of(patient: str) -> str:
    """The download has the training patients in the folders center_0 to center_4. Test patients get no centre."""
    centre = int(patient.removeprefix("patient_")) // PATIENTS_PER_CENTRE
    return str(centre) if centre < CENTRES else ""
