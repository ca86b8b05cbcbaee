"""Recognises a full disk, which each library reports with an error of its own."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kgmodels.errors import BadInput

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
NO_ROOM_MESSAGE = re.compile(
    "|".join(
        [
            *map(os.strerror, NO_ROOM),  # DuckDB, safetensors and tokenizers give no error number.
            r"^\d+ requested and \d+ written",  # NumPy
            r"unexpected pos \d+ vs \d+",  # torch
        ]
    )
)
MIN_FREE_BYTES = 64 << 10


def disk_full_error(folder: Path) -> OSError:
    """Return the one error that stands for a write under `folder` that found no room."""
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))


def found_no_room(error: BaseException, folder: Path) -> bool:
    """Return whether an error, or one that caused it, came from a write under `folder` that found no room."""
    if isinstance(error, OSError) and error.errno:
        return error.errno in NO_ROOM
    if not isinstance(error, BadInput):
        if NO_ROOM_MESSAGE.search(str(error)):
            return True
        # A process that writes through a memory map is killed, with no message at all.
        if isinstance(error, RuntimeError) and _is_full(folder):
            return True
    cause = error.__cause__ or error.__context__
    return cause is not None and found_no_room(cause, folder)


def _is_full(folder: Path) -> bool:
    return folder.is_dir() and shutil.disk_usage(folder).free < MIN_FREE_BYTES


@contextmanager
def reporting_full_disk(folder: Path) -> Iterator[None]:
    """Raise `OSError(ENOSPC)` in place of any library's error about a write that found no room."""
    try:
        yield
    except Exception as error:
        if found_no_room(error, folder):
            raise disk_full_error(folder) from error
        raise
