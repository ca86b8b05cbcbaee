"""Recognises the errors that no retry can fix, however deeply a library has wrapped them."""

import sqlite3
from collections.abc import Iterator

from kgmodels.runtime.disk_full import NO_ROOM


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield the error, the one that caused it, and so on."""
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _has_sqlite_code(error: BaseException, *codes: int) -> bool:
    # The low byte of an extended result code is the primary one.
    found = (getattr(cause, "sqlite_errorcode", None) or 0 for cause in causes(error))
    return any(code in codes or code & 0xFF in codes for code in found)


def is_disk_full(error: BaseException) -> bool:
    """Tell whether a write found no room, in a file or in a SQLite store."""
    return _has_sqlite_code(error, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE) or any(
        isinstance(cause, OSError) and cause.errno in NO_ROOM for cause in causes(error)
    )


def is_damaged_store(error: BaseException) -> bool:
    """Tell whether SQLite found a store's file cut short or overwritten."""
    return _has_sqlite_code(error, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def stops_the_run(error: BaseException) -> bool:
    """Tell whether every other step would fail in the same way."""
    return is_disk_full(error) or is_damaged_store(error)
