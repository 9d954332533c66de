"""Which files are slides, what they are called, and which files make up each."""

import functools
import os
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from lymphstage.errors import InputError
from lymphstage.project.hashes import key_of

# Those of formats that cannot be read are here too, so that such a slide fails by name and is not passed over.
SLIDE_SUFFIXES = {
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".qptiff", ".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu"),
    *(".svslide", ".czi", ".dcm", ".dicom", ".avs", ".vsi", ".isyntax", ".i2syntax", ".kfb", ".sdpc", ".tmap", ".mds"),
    *(".mdsx", ".ibl", ".zvi", ".nd2", ".lif", ".oir", ".jp2", ".jpx", ".zarr", ".szi"),
}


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


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(256)


def is_dicom(path: Path) -> bool:
    """Archives export DICOM under any name."""
    suffix = path.suffix.lower()
    if suffix in SLIDE_SUFFIXES:
        return suffix in (".dcm", ".dicom")
    return os.access(path, os.R_OK) and path.is_file() and head_of(path)[128:132] == b"DICM"


def parts_of(slide: Path) -> list[Path]:
    match slide.suffix.lower():
        case ".mrxs" if slide.with_suffix("").is_dir():
            return [slide, *files_under(slide.with_suffix(""))]
        case ".vsi" if (pixels := slide.with_name(f"_{slide.stem}_")).is_dir():
            return [slide, *files_under(pixels)]
        case ".zarr" if slide.is_dir():
            return list(files_under(slide))
        case ".vms" | ".vmu":
            named = re.findall(rb"^(?:ImageFile.*?|MapFile)\s*=\s*(.*?)\s*$", slide.read_bytes(), re.MULTILINE)
            return [slide, *(slide.with_name(os.fsdecode(name)) for name in named)]
        case _ if is_dicom(slide) and slide.exists():
            series = _dicom_series(slide.parent, slide.parent.stat().st_ctime_ns)
            return [path for path in series if series[path] == series.get(slide)] or [slide]
    return [slide]


@functools.lru_cache(64)
def _dicom_series(folder: Path, changed_ns: int) -> dict[Path, str]:
    """Return the series of each file in a folder: OpenSlide reads all of one series as one slide."""
    import pydicom  # Not at the top: it is slow to import, and few sheets need it.

    series = {}
    for path in filter(is_dicom, sorted(folder.glob("[!.]*"))):
        # A file that cannot be parsed is a slide of its own, and fails by name.
        series[path] = str(path)
        with suppress(Exception):
            header = pydicom.dcmread(path, stop_before_pixels=True, force=True, specific_tags=["SeriesInstanceUID"])
            series[path] = str(header.SeriesInstanceUID)
    return series
