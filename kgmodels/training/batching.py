"""From examples to micro-batches, made ready ahead of their steps."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from kgmodels.base.model import Arrays, Model
from kgmodels.runtime import distributed

Item = TypeVar("Item")

STEPS_AHEAD_ON_CPU = 16


class MicroBatch(NamedTuple):
    arrays: Arrays
    dropout_seed: int


def micro_batches(model: Model, tables: Iterable[pa.Table], *seeds: int) -> list[MicroBatch]:
    """This process's share. Each has draws of its own, so the number of processes changes none."""
    size = model.settings.micro_batch_size
    pieces = [rows.slice(first, size) for rows in tables for first in range(0, rows.num_rows, size)]
    batches = []
    for number in distributed.shard(range(len(pieces))):
        rng = np.random.default_rng([*seeds, number])
        dropout_seed = int(rng.integers(1 << 62))
        batches.append(MicroBatch(model.collate(pieces[number], rng), dropout_seed))
    return batches


def count_targets(batches: Iterable[MicroBatch]) -> Counter[str]:
    """For each part of the loss, over all the processes."""
    own = Counter[str]()
    for arrays, _ in batches:
        own.update({name: len(array) for name, array in arrays.items() if name.endswith("_labels")})
    return sum(distributed.all_gather(own), Counter[str]())


def prefetched(items: Iterator[Item], device: str) -> Iterator[Item]:
    """A GPU's step leaves the cores free for a thread. On a CPU, a thread would slow the step itself."""
    if device == "cpu":
        while several := list(itertools.islice(items, STEPS_AHEAD_ON_CPU)):
            yield from several
        return
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
