"""A user's files that steps read in place: their checksums, and the check that they have not changed."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kgmodels.errors import BadInput
from tasks.core.checksums import FileStatus, hash_file, hash_json
from tasks.core.workspace import Workspace, read_intact, write_json

# A smaller file is hashed by every run, and a larger one only when its status has changed.
MIN_REMEMBERED_BYTES = 64 << 20
# On the coarsest file systems, two writes this close together can have the same timestamps.
TIMESTAMP_RESOLUTION_NS = 2_000_000_000

Files = Sequence[Path] | Callable[[], Sequence[Path]]
"""Files, or a function that finds them. Give a function if the reader lists a folder again."""


class SourceChanged(BadInput):
    """A local file no longer has the content that went into a cache key."""

    def __init__(self, file: Path, change: str = "changed") -> None:
        super().__init__(
            f"{file} {change} during the run, so nothing made from it was kept. Run the same command again "
            "once the file is final."
        )


@dataclass
class _Checksum:
    sha256: str
    status: FileStatus
    is_recent: bool
    """Whether the file was written so shortly before that another write might leave its status unchanged."""


class LocalFiles:
    """Local files, with the checksums that they had when the run was planned."""

    def __init__(self, files: Files, workspace: Workspace) -> None:
        self._find = files if callable(files) else lambda: files
        self._workspace = workspace
        self.paths = list(self._find())
        self._planned = {path: self._checksum(path) for path in self.paths}

    @property
    def listing(self) -> list[dict[str, str | int]]:
        """Each file's name, size and SHA-256, for a cache key. Where the files lie is left out."""
        return [
            {
                "name": path.name,
                "bytes": self._planned[path].status.size,
                "sha256": self._planned[path].sha256,
            }
            for path in self.paths
        ]

    def verify(self) -> dict[str, FileStatus]:
        """Check that the same files are there, with the planned content, and return each one's status.

        Raises:
            SourceChanged: A file was edited, added or removed.
        """
        for path, known in self._planned.items():
            if not path.is_file():
                raise SourceChanged(path, "was removed")
            if known.is_recent or FileStatus.of(path) != known.status:
                if (found := self._checksum(path)).sha256 != known.sha256:
                    raise SourceChanged(path)
                self._planned[path] = found
        if differing := sorted(set(self._find()) ^ set(self.paths), key=lambda path: path in self._planned):
            raise SourceChanged(differing[0], "was added")
        return {str(path): known.status for path, known in self._planned.items()}

    def _checksum(self, path: Path) -> _Checksum:
        try:
            status = FileStatus.of(path)
            is_recent = abs(time.time_ns() - status.changed_ns) < TIMESTAMP_RESOLUTION_NS
            memo = self._memo(path, status) if status.size >= MIN_REMEMBERED_BYTES and not is_recent else None
            if memo and re.fullmatch("[0-9a-f]{64}", sha256 := read_intact(memo, str) or ""):
                return _Checksum(sha256, status, is_recent)
            sha256 = hash_file(path)
            if FileStatus.of(path) != status:
                raise SourceChanged(path)
        except FileNotFoundError as error:
            raise SourceChanged(path, "was removed") from error
        except PermissionError as error:
            raise BadInput(f"{path} cannot be read: permission denied. Make it readable.") from error
        if memo and self._workspace.is_writable:
            write_json(self._workspace.folder("checksums") / memo.name, sha256)
        return _Checksum(sha256, status, is_recent)

    def _memo(self, path: Path, status: FileStatus) -> Path:
        return self._workspace.root / "checksums" / f"{hash_json([str(path.resolve()), *status])}.json"


def verify_all(sources: Sequence[LocalFiles]) -> dict[str, FileStatus]:
    """Verify several sources, and return the status of all their files."""
    return {path: status for files in sources for path, status in files.verify().items()}


def require_unwritten(sources: Sequence[LocalFiles], before: dict[str, FileStatus]) -> None:
    """Raise `SourceChanged` if a file was written after `verify_all` gave `before`, even if restored."""
    for path, status in verify_all(sources).items():
        if status != before[path]:
            raise SourceChanged(Path(path))
