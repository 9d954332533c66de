"""Unpacking the zip files of a download."""

import shutil
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

from lymphstage.errors import InputError
from lymphstage.storage import atomic


def unpack(archives: Iterable[Path], suffix: str, present: Collection[str], target: Path) -> list[Path]:
    """Unpack the files of one kind into a flat folder, but for those whose lower-case names are present elsewhere."""
    members = []
    try:
        for archive in archives:
            with ZipFile(archive) as file:
                for member in file.infolist():
                    name = PurePosixPath(member.filename).name
                    if name.lower().endswith(suffix) and not name.startswith(".") and name.lower() not in present:
                        members.append((archive, member, target / name))
        missing = [(archive, member, path) for archive, member, path in members if not path.exists()]
        if missing:
            target.mkdir(parents=True, exist_ok=True)
            needed, free = sum(member.file_size for _, member, _ in missing), shutil.disk_usage(target).free
            if needed > free:
                raise InputError(f"Unpacking needs {needed / 1e9:,.1f} GB, but {target} has {free / 1e9:,.1f} GB free")
        for archive, member, path in missing:
            with (
                ZipFile(archive) as file,
                file.open(member) as source,
                atomic(path) as scratch,
                scratch.open("wb") as out,
            ):
                shutil.copyfileobj(source, out)
    except BadZipFile as error:
        raise InputError(f"{archive} is damaged: {error}. Download it again") from error
    return [path for *_, path in members]
