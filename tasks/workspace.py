"""The folder that holds stage outputs, run records and both tracking stores."""

import json
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from kgmodels.errors import BadInput

FORMAT_VERSION = 1
MARKER = "workspace.json"


def write_json(path: Path, value: Any) -> None:
    """Readers see the old content or the new, never a part."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    temporary.write_text(json.dumps(value, indent=1), encoding="utf-8")
    temporary.replace(path)


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


@dataclass(frozen=True)
class Workspace:
    root: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "root", self.root.expanduser().resolve())
        if self._marker.is_file() and (found := read_json(self._marker)["format"]) > FORMAT_VERSION:
            raise BadInput(
                f"{self.root} has workspace format {found}, and this kgloom reads up to {FORMAT_VERSION}. "
                "Upgrade kgloom, or choose another --workspace."
            )

    @property
    def _marker(self) -> Path:
        return self.root / MARKER

    def folder(self, *parts: str) -> Path:
        """A subfolder to write in. The workspace is created on the first write."""
        if not self._marker.is_file():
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
