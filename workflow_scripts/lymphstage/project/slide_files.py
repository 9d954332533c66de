"""Which files are slides, what they are called, and which files make up each."""

import functools
import os
import re
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path

from lymphstage.errors import InputError
from lymphstage.project.hashes import key_of

SLIDE_SUFFIXES = {".tif", ".tiff", ".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".svslide", ".czi", ".dcm"}
MASK_ENDINGS = ("_mask", "_tissue")


def id_of(path: Path) -> str:
    """Return the file's stem, without accents and in characters that Snakemake and Slurm can handle."""
    letters = "".join(each for each in unicodedata.normalize("NFKD", path.stem) if not unicodedata.combining(each))
    # A name in another script leaves nothing.
    return re.sub(r"[^A-Za-z0-9._-]+", "_", letters).lstrip("._-") or (path.stem and f"slide_{key_of(path.stem)}")


def files_under(folder: Path, skipped: Collection[Path] = ()) -> Iterator[Path]:
    """Yield the files that are not hidden. Links are followed, but to no folder twice."""

    def refuse(error: OSError) -> None:
        raise InputError(f"The folder {error.filename} cannot be read: {error.strerror}")

    seen = {path.resolve() for path in skipped} - {folder.resolve()}
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))


def find_slides(folder: Path, skipped: Collection[Path] = ()) -> list[Path]:
    """Return one file for each slide under a folder."""
    paths = (path for path in files_under(folder, skipped) if path.suffix.lower() in SLIDE_SUFFIXES)
    slides = (path for path in paths if not path.stem.lower().endswith(MASK_ENDINGS))
    return [path for path in slides if path.suffix.lower() != ".dcm" or path == parts_of(path)[0]]


def parts_of(slide: Path) -> list[Path]:
    match slide.suffix.lower():
        case ".mrxs" if slide.with_suffix("").is_dir():
            return [slide, *files_under(slide.with_suffix(""))]
        case ".vms" | ".vmu":
            named = re.findall(rb"^(?:ImageFile.*?|MapFile)\s*=\s*(.*?)\s*$", slide.read_bytes(), re.MULTILINE)
            return [slide, *(slide.with_name(os.fsdecode(name)) for name in named)]
        case ".dcm":
            series = _dicom_series(slide.parent, slide.parent.stat().st_ctime_ns)
            return [path for path in series if series[path] == series.get(slide)] or [slide]
    return [slide]


@functools.lru_cache(64)
def _dicom_series(folder: Path, changed_ns: int) -> dict[Path, str]:
    """Return the series of each file in a folder: OpenSlide reads all of one series as one slide."""
    import pydicom  # Not at the top: it is slow to import, and few sheets need it.

    series = {}
    for path in sorted(folder.glob("[!.]*.[dD][cC][mM]")):
        with_series = pydicom.dcmread(path, stop_before_pixels=True, force=True, specific_tags=["SeriesInstanceUID"])
        series[path] = str(with_series.get("SeriesInstanceUID", path))
    return series
