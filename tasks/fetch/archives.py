"""Unpacks a downloaded zip or tar file. Only plain files are written, and only inside the folder."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from kgmodels.errors import BadInput
from tasks.fetch.local import require_room
from tasks.readers.compressed import check_unpacked_size

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
# Each file costs the disk at least this much, however empty it is.
FILE_BYTES = 4096


def is_archive(name: str) -> bool:
    """Return whether a file's name is that of a zip or tar file."""
    return name.lower().endswith(SUFFIXES)


def unpack(archive: Path, name: str, folder: Path) -> None:
    """Unpack an archive into a folder. `name` is its published name, which tells its format."""
    unpacked = 0
    try:
        for member, size, stream in _members(archive, name):
            path = PurePosixPath(member.replace("\\", "/"))
            if stream is None or path.is_absolute() or ".." in path.parts or not path.parts:
                raise BadInput(
                    f"{name} holds {member!r}, which is a link or lies outside it. It is not unpacked."
                )
            if path.parts[0] == "__MACOSX":
                continue
            check_unpacked_size(Path(name), unpacked := unpacked + size + FILE_BYTES, archive.stat().st_size)
            require_room(folder, size)
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with stream, (folder / path).open("wb") as out:
                shutil.copyfileobj(stream, out)
    except (
        tarfile.TarError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        FileExistsError,
        IsADirectoryError,
        NotADirectoryError,
    ) as error:
        raise BadInput(
            f"{name} cannot be unpacked ({error}). Unpack it yourself, and give the path."
        ) from error
    if not unpacked:
        raise BadInput(f"{name} holds no file. Check the URL.")


def _members(archive: Path, name: str) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    if name.lower().endswith(".zip"):
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, zipped.open(entry)
        return
    with tarfile.open(archive, "r|*") as tarred:
        for member in tarred:
            if not member.isdir():
                yield member.name, member.size, tarred.extractfile(member) if member.isfile() else None
