"""Shared locks on cache keys, which keep `gc` away from the outputs that a run is using.

Each key is one byte of one lock file, since a run can hold more keys than it may open files. POSIX record
locks belong to the process: its threads do not exclude each other, and closing any descriptor of the file
drops them all. So the process opens the file once, and counts its own holders here.
"""

import fcntl
import os
import threading
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class _LockFile:
    descriptor: int
    users: int = 0
    shared: Counter[int] = field(default_factory=Counter)
    exclusive: set[int] = field(default_factory=set)


# Reentrant, since the garbage collector may release a dropped workspace's holds at any point.
_guard = threading.Condition(threading.RLock())
_open_files: dict[tuple[int, int], _LockFile] = {}


@contextmanager
def _opened(path: Path) -> Iterator[_LockFile]:
    with _guard:
        if not path.exists():
            path.touch()
        status = path.stat()
        inode = status.st_dev, status.st_ino
        if not (file := _open_files.get(inode)):
            file = _open_files[inode] = _LockFile(os.open(path, os.O_RDWR))
        file.users += 1
    try:
        yield file
    finally:
        with _guard:
            file.users -= 1
            if not file.users:
                os.close(_open_files.pop(inode).descriptor)


@contextmanager
def _shared(path: Path, key: str) -> Iterator[None]:
    byte = zlib.crc32(key.encode())
    with _opened(path) as file:
        with _guard:
            _guard.wait_for(lambda: byte not in file.exclusive)
            file.shared[byte] += 1
        try:
            fcntl.lockf(file.descriptor, fcntl.LOCK_SH, 1, byte)
            yield
        finally:
            with _guard:
                file.shared[byte] -= 1
                if not file.shared[byte]:
                    del file.shared[byte]
                    fcntl.lockf(file.descriptor, fcntl.LOCK_UN, 1, byte)


@contextmanager
def try_exclusive(path: Path, key: str) -> Iterator[bool]:
    """Yield whether nobody holds the key. If so, nobody can take it until the block ends."""
    byte = zlib.crc32(key.encode())
    with _opened(path) as file:
        with _guard:
            is_free = byte not in file.shared and byte not in file.exclusive and _try_lock(file, byte)
            if is_free:
                file.exclusive.add(byte)
        try:
            yield is_free
        finally:
            if is_free:
                with _guard:
                    fcntl.lockf(file.descriptor, fcntl.LOCK_UN, 1, byte)
                    file.exclusive.remove(byte)
                    _guard.notify_all()


def _try_lock(file: _LockFile, byte: int) -> bool:
    try:
        fcntl.lockf(file.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
    except (BlockingIOError, PermissionError):
        return False
    return True


class Holds:
    """The keys that one owner holds. They are released together."""

    def __init__(self) -> None:
        self._held: set[tuple[Path, str]] = set()
        self._locks = ExitStack()

    def add(self, path: Path, key: str) -> None:
        """Hold a key in the lock file at `path`. Waits while `gc` is freeing that key's output."""
        if (path, key) not in self._held:
            self._locks.enter_context(_shared(path, key))
            self._held.add((path, key))

    def release(self) -> None:
        """Release every key. Other owners' holds on the same keys stay."""
        self._held.clear()
        self._locks.close()
