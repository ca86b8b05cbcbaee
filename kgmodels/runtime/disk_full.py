"""Recognises a full disk, which each library reports with an error of its own."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kgmodels.errors import BadInput

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
MIN_FREE_BYTES = 64 << 10


def disk_full_error(folder: Path) -> OSError:
    """Return the one error that stands for a write under `folder` that found no room."""
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))


def found_no_room(error: BaseException, folder: Path) -> bool:
    """Return whether an error, or one that caused it, came from a write under `folder` that found no room."""
    if isinstance(error, OSError) and error.errno:
        return error.errno in NO_ROOM
    if not isinstance(error, BadInput):
        # DuckDB, safetensors and tokenizers give the system's message without its number.
        if any(os.strerror(number) in str(error) for number in NO_ROOM):
            return True
        # NumPy and torch give neither.
        if isinstance(error, OSError | RuntimeError) and shutil.disk_usage(folder).free < MIN_FREE_BYTES:
            return True
    cause = error.__cause__ or error.__context__
    return cause is not None and found_no_room(cause, folder)


@contextmanager
def reporting_full_disk(folder: Path) -> Iterator[None]:
    """Raise `OSError(ENOSPC)` in place of any library's error about a write that found no room."""
    try:
        yield
    except Exception as error:
        if found_no_room(error, folder):
            raise disk_full_error(folder) from error
        raise
