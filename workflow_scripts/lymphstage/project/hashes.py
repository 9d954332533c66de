"""Short names for contents."""

import hashlib
import json
from pathlib import Path

from pydantic_core import to_jsonable_python


def key_of(*values: object, digits: int = 12) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(values), sort_keys=True).encode()).hexdigest()[:digits]


def fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
