"""Local source files: finding them, and their fingerprints."""

import glob
import shutil
from collections.abc import Sequence
from pathlib import Path

from rich.filesize import decimal

from kgmodels.errors import BadInput
from tasks.core.step import ResumableError, Step, StepContext, hash_file, hash_json
from tasks.core.workspace import MARKER, Workspace, read_json, write_json

# Below this size a file is simply hashed again: its timestamps could miss a quick rewrite.
REMEMBER_FROM_BYTES = 64 << 20


def is_url(location: str) -> bool:
    return "://" in location


def require_room(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise ResumableError(
            f"The download needs {decimal(needed)} more, and the workspace's disk has {decimal(free)} free. "
            "Make room, perhaps with `kgloom gc`, or choose another --workspace."
        )


def list_files(location: str, setting: str) -> list[Path]:
    """The file itself, the visible files under a folder, or a glob's matches, in name order."""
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


def local_step(role: str, files: Sequence[Path], workspace: Workspace) -> Step:
    """Where the files lie stays out of the key, so a moved or touched source reruns nothing."""
    listing = [fingerprint(file, workspace) for file in files]

    def record(context: StepContext) -> None:
        context.facts["files"] = listing

    return Step("fetch", role, 1, {"files": listing}, {}, record)


def fingerprint(file: Path, workspace: Workspace) -> dict[str, str | int]:
    status = file.stat()
    try:
        if status.st_size < REMEMBER_FROM_BYTES:
            checksum = hash_file(file)
        else:
            identity = hash_json(
                [str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
            )
            memo = workspace.folder("checksums") / f"{identity}.json"
            if not memo.exists():
                write_json(memo, hash_file(file))
            checksum = read_json(memo)
    except PermissionError as error:
        raise BadInput(f"{file} cannot be read: permission denied. Make it readable.") from error
    return {"name": file.name, "bytes": status.st_size, "sha256": checksum}
