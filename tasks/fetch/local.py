"""Local source files: finding them, and the step that records their checksums."""

import glob
import shutil
from pathlib import Path

from rich.filesize import decimal

from kgmodels.errors import BadInput
from tasks.core.local_files import Files, LocalFiles
from tasks.core.step import ResumableError, Step, StepContext
from tasks.core.workspace import MARKER, Workspace


def is_url(location: str) -> bool:
    """Return whether a source's location is a URL, of any scheme."""
    return "://" in location


def require_room(folder: Path, needed: int) -> None:
    """Raise `ResumableError` unless the folder's disk has `needed` bytes free."""
    if needed > (free := shutil.disk_usage(folder).free):
        raise ResumableError(
            f"The download needs {decimal(needed)} more, and the workspace's disk has {decimal(free)} free. "
            "Make room, perhaps with `kgloom gc`, or choose another --workspace."
        )


def list_files(location: str, setting: str) -> list[Path]:
    """Return the file itself, the visible files under a folder, or a glob's matches, in name order."""
    path = Path(location)
    if path.is_file():
        return [path]
    if is_url(location):
        raise BadInput(f"{setting}: {location} is a URL. Download the file and give its path.")
    pattern = f"{glob.escape(location)}/**" if path.is_dir() else location
    found = sorted(filter(Path.is_file, map(Path, glob.glob(pattern, recursive=True))))  # noqa: PTH207
    # The default workspace lies inside the source when that is the current folder.
    workspaces = [file.parent for file in found if file.name == MARKER]
    found = [file for file in found if not any(map(file.is_relative_to, workspaces))]
    if not found:
        cause = "is an empty folder" if path.is_dir() else "does not exist"
        raise BadInput(f"{setting}: {location} {cause}. Give the path of a file, or of a folder with files.")
    return found


def local_step(role: str, files: Files, workspace: Workspace) -> Step:
    """Return a step that records the checksums of files, which the steps after it read in place.

    Where the files lie stays out of the key, so a moved or touched source reruns nothing.
    """
    source = LocalFiles(files, workspace)
    listing = source.listing

    def record(context: StepContext) -> None:
        context.facts["files"] = listing

    return Step("fetch", role, 1, {"files": listing}, {}, record, stands_for=[source])
