"""Keeps a little disk space back, so that a run that fills the disk can still record why it ended."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

from flows.execution.failures import is_disk_full
from flows.execution.runner import Execute, Observer, StepCall, StepResult
from kgmodels.runtime.disk_full import disk_full_error
from tasks.core.workspace import Workspace

RESERVE_BYTES = 8 << 20


@dataclass
class DiskReserve(Observer):
    """Frees the reserve when a step finds no room. Make it the innermost wrapper."""

    file: IO[bytes]

    def wrap(self, call: StepCall, execute: Execute) -> StepResult:
        try:
            return execute(call)
        except Exception as error:
            if is_disk_full(error):
                self.file.close()
            raise


def require_room(workspace: Workspace) -> None:
    """Refuse to start a run on a disk with no room for the reserve and the two stores."""
    if shutil.disk_usage(folder := workspace.folder()).free < 2 * RESERVE_BYTES:
        raise disk_full_error(folder)


@contextmanager
def disk_reserve(workspace: Workspace) -> Iterator[DiskReserve]:
    """Hold the space in a file with no name, which the system frees even after `kill -9`."""
    with tempfile.TemporaryFile(dir=workspace.folder()) as file:
        file.write(bytes(RESERVE_BYTES))
        file.flush()
        yield DiskReserve(file)
