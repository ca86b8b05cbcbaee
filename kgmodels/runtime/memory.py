"""Going on with smaller batches when a GPU runs out of memory."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Generic, TypeVar

import numpy as np
import torch

from kgmodels.errors import BadInput

Result = TypeVar("Result")

SHARE_OF_FREE_MEMORY = 0.5
"""What one table, or one pass's activations, may take of a GPU. The rest is for all other work."""


def would_crowd(device: torch.device, size: float) -> bool:
    """Return whether the device is a GPU of whose free memory `size` bytes would take too much."""
    if device.type != "cuda":
        return False
    free = torch.cuda.get_device_properties(device).total_memory - torch.cuda.memory_allocated(device)
    return size > SHARE_OF_FREE_MEMORY * free


def halved(size: int) -> int:
    """Return half of a batch size, rounded up so that two batches hold the whole."""
    return -(-size // 2)


def release_memory() -> None:
    """Free a failed attempt's tensors. Call it after the `except` block, whose traceback holds them."""
    gc.collect()
    torch.cuda.empty_cache()


class Halving(Generic[Result]):
    """Applies a function to batches of rows, in pieces once the GPU has run out of memory for a whole one.

    Args:
        compute: Maps rows to their result. It must not depend on other rows or on other processes.
        join: Concatenates the pieces' results.
    """

    def __init__(
        self, compute: Callable[[np.ndarray], Result], join: Callable[[list[Result]], Result]
    ) -> None:
        self.compute, self.join = compute, join
        self.limit: int | None = None

    def __call__(self, rows: np.ndarray) -> Result:
        while (size := min(len(rows), self.limit or len(rows))) > 1:
            with suppress(torch.OutOfMemoryError):
                return self._in_pieces(rows, size)
            release_memory()
            self.limit = halved(size)
        return self._in_pieces(rows, 1)

    def _in_pieces(self, rows: np.ndarray, size: int) -> Result:
        if len(rows) <= size:
            return self.compute(rows)
        return self.join([self.compute(rows[first : first + size]) for first in range(0, len(rows), size)])


@contextmanager
def reporting_out_of_memory() -> Iterator[None]:
    """Raise BadInput in place of an out-of-memory error that no smaller batch could avoid."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise BadInput(
            "The GPU's memory is too small for the model. End other programs that use the GPU, choose a "
            "smaller encoder or dimension, or set the model's device to cpu."
        ) from error
