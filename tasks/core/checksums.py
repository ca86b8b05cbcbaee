"""Checksums of values and files, and the file status that tells when a checksum may be out of date."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple


class FileStatus(NamedTuple):
    """A file's size and timestamps. Any write changes them, since a program cannot set the change time."""

    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, path: Path) -> "FileStatus":
        """Return a file's current status."""
        status = path.stat()
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def hash_json(value: Any) -> str:
    """Return the SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def hash_file(path: Path) -> str:
    """Return the SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
