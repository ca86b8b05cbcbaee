"""Crash-safe writes: a file or folder gets its final name only once its content is on the disk."""

import errno
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def publish(source: Path, target: Path) -> None:
    """Rename a finished file or folder so that, even after a power cut, `target` is whole or as it was.

    The content is flushed first, then renamed, and then the parent folder is flushed. Files that a library
    wrote for their owner alone get the user's normal mode.

    Args:
        source: A file or folder on the same file system as `target`.
        target: Its final name. A file or an empty folder there is replaced.
    """
    for path in [*source.rglob("*"), source] if source.is_dir() else [source]:
        _apply_default_mode(path)
        sync(path)
    source.replace(target)
    sync(target.parent)


@contextmanager
def publishing(target: Path) -> Iterator[Path]:
    """Yield an unused path beside `target`, and publish the file or folder that the block creates there.

    If the block raises, what it wrote is removed and `target` stays as it was.
    """
    temporary = target.parent / f".{uuid.uuid4().hex}.partial"
    try:
        yield temporary
        publish(temporary, target)
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        elif temporary.exists():
            temporary.unlink()


def publish_bytes(target: Path, content: bytes) -> None:
    """Replace a file's content. Readers see the old content or the new, never a part."""
    with publishing(target) as temporary:
        temporary.write_bytes(content)


def sync(path: Path) -> None:
    """Flush a file's content, or a folder's list of names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some network file systems cannot flush a folder.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(descriptor)


def _apply_default_mode(path: Path) -> None:
    """Undo the owner-only mode of temporary files, which safetensors, for one, leaves on its output."""
    mode = path.stat().st_mode
    if mode & (stat.S_IRWXG | stat.S_IRWXO):
        return
    # The umask can only be read by setting it, which would race with other threads.
    probe = path.parent / f".{uuid.uuid4().hex}.mode"
    probe.mkdir()
    default = stat.S_IMODE(probe.stat().st_mode)
    probe.rmdir()
    wanted = default if stat.S_ISDIR(mode) else default & 0o666
    if wanted != stat.S_IMODE(mode):
        path.chmod(wanted)
