"""Checks a published output against the checksums in its manifest.

A small output is hashed every time. Of a large one, only the files are hashed whose status has changed since
they were last found intact.
"""

from contextlib import suppress
from pathlib import Path

from tasks.core.checksums import FileStatus, hash_file
from tasks.core.step import Output
from tasks.core.workspace import Workspace, read_intact, write_json

MAX_REHASHED_BYTES = 4 << 20


def status_file(workspace: Workspace, folder: Path) -> Path:
    """Return the file that holds the status of an output's files when they were last found intact."""
    return workspace.root / "checksums" / f"{folder.name}.json"


def _is_large(output: Output) -> bool:
    return sum(recorded.get("bytes", 0) for recorded in output.manifest.files.values()) > MAX_REHASHED_BYTES


def remember_intact(output: Output, workspace: Workspace) -> None:
    """Note that an output's files match its manifest, so that later checks need not hash them."""
    _remember(output, workspace, {name: FileStatus.of(output.path / name) for name in output.manifest.files})


def _remember(output: Output, workspace: Workspace, intact: dict[str, FileStatus]) -> None:
    if _is_large(output) and workspace.is_writable:
        write_json(workspace.folder("checksums") / status_file(workspace, output.path).name, intact)


def damaged_file(output: Output, workspace: Workspace, *, thorough: bool = False) -> Path | None:
    """Return a file of the output that is missing or has changed, or None if all are intact.

    With `thorough` every file is hashed, which also finds a disk's silent errors. Later checks then find
    that damage too, so running the recipe again rebuilds the output.
    """
    memo = status_file(workspace, output.path)
    known = (read_intact(memo, dict[str, FileStatus]) or {}) if _is_large(output) else {}
    intact = {}
    for name, recorded in output.manifest.files.items():
        status = FileStatus.of(file) if (file := output.path / name).is_file() else None
        if (
            status is None
            or status.size != recorded.get("bytes")
            or ((thorough or status != known.get(name)) and hash_file(file) != recorded.get("sha256"))
        ):
            if workspace.is_writable:
                memo.unlink(missing_ok=True)
            return file
        intact[name] = status
    if intact != known:
        # A command that only reads must work on a full disk too.
        with suppress(OSError):
            _remember(output, workspace, intact)
    return None
