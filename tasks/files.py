"""Reading users' files: compression and lines, with errors that name the file and line."""

import bz2
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from kgmodels.errors import BadInput

MAX_LINE_CHARACTERS = 16 << 20
COMPRESSED: dict[str, Callable[[BinaryIO], Any]] = {".gz": gzip.open, ".bz2": bz2.open}


def plain_name(path: Path) -> Path:
    """The file's name in lower case, without a compression suffix."""
    name = Path(path.name.lower())
    return name.with_suffix("") if name.suffix in COMPRESSED else name


@contextmanager
def open_unpacked(path: Path) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """The file's unpacked bytes, and the raw file, whose position tells how far reading has come."""
    suffix = path.suffix.lower()
    with path.open("rb") as raw:
        unpacked = COMPRESSED[suffix](raw) if suffix in COMPRESSED else raw
        try:
            yield unpacked, raw
        except (EOFError, OSError, zlib.error) as error:
            # The decompressors' own errors carry no errno; a failing disk's do.
            if getattr(error, "errno", None):
                raise
            raise BadInput(
                f"{path} is cut off or is not a {suffix} file ({error}). Download or compress it again."
            ) from error


def decode_lines(path: Path, stream: BinaryIO) -> Iterator[str]:
    """UTF-8 lines, each ending in \\n whatever the file uses (the last may have no end)."""
    text = io.TextIOWrapper(stream, encoding="utf-8-sig")
    number = 0
    try:
        while line := text.readline(MAX_LINE_CHARACTERS + 1):
            number += 1
            if len(line) > MAX_LINE_CHARACTERS:
                raise BadInput(
                    f"{path}, line {number}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
                    "Put one record on each line."
                )
            if "\0" in line:
                raise BadInput(f"{path}, line {number}: not UTF-8 text. Save the file as UTF-8.")
            yield line
    except UnicodeDecodeError as error:
        number += 1 + error.object.count(b"\n", 0, error.start)
        raise BadInput(f"{path}, line {number}: not UTF-8 text. Save the file as UTF-8.") from error
    finally:
        if not stream.closed:
            text.detach()
