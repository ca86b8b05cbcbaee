"""The folder that holds stage outputs, run records and both tracking stores."""

import fcntl
import json
import os
import uuid
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from kgmodels.errors import BadInput

FORMAT_VERSION = 1
MARKER = "workspace.json"
DEFAULT_WORKSPACE = Path("kgloom-work")


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    """Readers see the old content or the new, never a part."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    temporary.write_text(json.dumps(value, indent=indent), encoding="utf-8")
    temporary.replace(path)


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


@dataclass(frozen=True)
class Workspace:
    root: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "root", self.root.expanduser().resolve())
        if self.exists and (found := read_json(self._marker)["format"]) > FORMAT_VERSION:
            raise BadInput(
                f"{self.root} has workspace format {found}, and this kgloom reads up to {FORMAT_VERSION}. "
                "Upgrade kgloom, or choose another --workspace."
            )

    @property
    def _marker(self) -> Path:
        return self.root / MARKER

    @property
    def exists(self) -> bool:
        return self._marker.is_file()

    def folder(self, *parts: str) -> Path:
        """A subfolder to write in. The workspace is created on the first write."""
        if not self.exists:
            try:
                self.root.mkdir(parents=True, exist_ok=True)
                write_json(self._marker, {"format": FORMAT_VERSION})
            except (PermissionError, FileExistsError, NotADirectoryError) as error:
                raise BadInput(
                    f"{self.root} cannot be a workspace: {error.strerror}. Choose another --workspace."
                ) from error
        path = self.root.joinpath(*parts)
        path.mkdir(parents=True, exist_ok=True)
        return path

    def lock(self, name: str) -> FileLock:
        """The system frees these when their holder dies, so a killed run blocks nobody."""
        return FileLock(self.folder("locks") / f"{name}.lock")

    @cached_property
    def _holds(self) -> int:
        """One file, with a byte for each key: a run can hold more keys than it may open files."""
        descriptor = os.open(self.folder("locks") / "holds.lock", os.O_RDWR | os.O_CREAT, 0o666)
        weakref.finalize(self, os.close, descriptor)
        return descriptor

    def hold(self, key: str) -> None:
        """Keeps `gc` away from a step's outputs for as long as this process has the workspace."""
        fcntl.lockf(self._holds, fcntl.LOCK_SH, 1, zlib.crc32(key.encode()))

    @contextmanager
    def unheld(self, key: str) -> Iterator[bool]:
        """Whether no other process holds the key. If none does, none can until the block ends."""
        byte = zlib.crc32(key.encode())
        try:
            fcntl.lockf(self._holds, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
        except (BlockingIOError, PermissionError):
            is_free = False
        else:
            is_free = True
        try:
            yield is_free
        finally:
            fcntl.lockf(self._holds, fcntl.LOCK_UN, 1, byte)
