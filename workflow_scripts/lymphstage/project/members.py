"""The members in an ensemble's model folder.

Its weights file lists them, with the fingerprints of their files, and so stands for the whole ensemble. The files
themselves are in an archive beside it, each once, however many members share it.
"""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from zipfile import BadZipFile, ZipFile, ZipInfo

from pydantic import Field, TypeAdapter, ValidationError

from lymphstage.array_files import load_arrays, save_arrays
from lymphstage.errors import DamagedError
from lymphstage.project.hashes import fingerprint
from lymphstage.project.kinds import ENSEMBLE
from lymphstage.project.section import Section
from lymphstage.project.settings import InferenceSettings, NetworkSettings
from lymphstage.storage import atomic

WITHOUT_ENCODER = (
    "its members have learnt from another tool's features, and have no encoder. "
    "Apply each in a project, with `model` and `embeddings`, and make an `ensemble` of those"
)

Fingerprint = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


class Member(Section):
    network: NetworkSettings
    inference: InferenceSettings
    weights: Fingerprint
    encoder: Fingerprint | None = None

    @property
    def lacks_encoder(self) -> bool:
        return bool(self.network.head) and not self.encoder


_MEMBERS = TypeAdapter(Annotated[list[Member], Field(min_length=1)])


def save_members(listing: Path, archive: Path, members: Sequence[Member], files: Mapping[str, Path]) -> None:
    """`files` are by their fingerprints."""
    with atomic(archive) as scratch, ZipFile(scratch, "w") as packed:
        for name, path in sorted(files.items()):
            # Without a date, the same members give the same archive.
            with path.open("rb") as source, packed.open(ZipInfo(_entry(name)), "w", force_zip64=True) as target:
                shutil.copyfileobj(source, target)
    save_arrays(listing, ENSEMBLE, {}, {"members": [each.model_dump(mode="json") for each in members]})


def read_members(listing: Path) -> list[Member]:
    try:
        return _MEMBERS.validate_python(load_arrays(listing, ENSEMBLE)[1].get("members"))
    except ValidationError as error:
        raise DamagedError(listing, error) from error


@contextmanager
def unpacked(archive: Path, members: Sequence[Member]) -> Iterator[dict[str, Path]]:
    """Yield the members' files by their fingerprints."""
    names = {name for each in members for name in (each.weights, each.encoder) if name}
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            with ZipFile(archive) as packed:
                files = {name: Path(packed.extract(_entry(name), folder)) for name in names}
        except (BadZipFile, KeyError, EOFError) as error:
            raise DamagedError(archive, error) from error
        if any(fingerprint(path) != name for name, path in files.items()):
            raise DamagedError(archive, ValueError("it holds other weights than the ensemble's"))
        yield files


def _entry(name: str) -> str:
    return f"{name}.safetensors"
