"""Collating examples into micro-batches, and prefetching them."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from kgmodels.base.model import Arrays, Model
from kgmodels.runtime import distributed

Item = TypeVar("Item")

STEPS_AHEAD_ON_CPU = 16


class MicroBatch(NamedTuple):
    """A collated micro-batch, and the seed of its dropout."""

    arrays: Arrays
    dropout_seed: int


class Collated(NamedTuple):
    """This process's micro-batches of some examples, and what is needed to collate them at another size."""

    micro_batches: list[MicroBatch]
    tables: Sequence[pa.Table]
    seeds: Sequence[int]
    size: int

    @property
    def largest(self) -> int:
        """The number of examples in the largest micro-batch of any process."""
        return min(self.size, max(rows.num_rows for rows in self.tables))


def collate(model: Model, tables: Sequence[pa.Table], seeds: Sequence[int], size: int) -> Collated:
    """Collate this process's micro-batches. Their seeds do not depend on the number of processes."""
    slices = [rows.slice(first, size) for rows in tables for first in range(0, rows.num_rows, size)]
    batches = []
    for index in distributed.shard(range(len(slices))):
        rng = np.random.default_rng([*seeds, index])
        dropout_seed = int(rng.integers(1 << 62))
        batches.append(MicroBatch(model.collate(slices[index], rng), dropout_seed))
    return Collated(batches, tables, seeds, size)


def count_targets(batches: Iterable[MicroBatch]) -> Counter[str]:
    """Count each loss term's targets, over all processes."""
    counts = Counter[str]()
    for arrays, _ in batches:
        counts.update({name: len(array) for name, array in arrays.items() if name.endswith("_labels")})
    return sum(distributed.all_gather(counts), Counter[str]())


def prefetched(items: Iterator[Item], device: str) -> Iterator[Item]:
    """Yield the items, prepared ahead: by a thread for a GPU, and in bursts where the CPU is training."""
    if device == "cpu":
        while buffered := list(itertools.islice(items, STEPS_AHEAD_ON_CPU)):
            yield from buffered
        return
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(next, items, None)
        while (item := future.result()) is not None:
            future = thread.submit(next, items, None)
            yield item
