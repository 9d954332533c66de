"""Knowing files and settings by their content, so that touching or moving something reruns nothing."""

import hashlib
import json
from pathlib import Path

from pydantic_core import to_jsonable_python

SAMPLES = 8
SAMPLE_BYTES = 32_768


def fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def sampled_fingerprint(path: Path) -> str:
    """Hash a slide's size and some blocks from its first byte to its last: a dry run cannot read terabytes."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb", buffering=0) as file:
        for index in range(SAMPLES):
            file.seek(max(size - SAMPLE_BYTES, 0) * index // (SAMPLES - 1))
            digest.update(file.read(SAMPLE_BYTES))
    return digest.hexdigest()[:32]


def canonical(values: object) -> str:
    return json.dumps(to_jsonable_python(values), sort_keys=True)


def key_of(*values: object) -> str:
    return hashlib.sha256(canonical(values).encode()).hexdigest()[:12]
