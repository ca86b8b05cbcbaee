"""Shuffled batches from Parquet, with only a window of rows in memory."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kgmodels.data.parquet import parts

WINDOW_ROWS = 32_768


class RowGroup(NamedTuple):
    """One row group of a Parquet file."""

    part: Path
    number: int
    rows: int


class ExampleStream:
    """Streams batches: row groups are shuffled into windows, and each window is split into batches.

    Rows that have a `length` are batched with rows of similar length, to reduce padding. The order depends
    only on the seed and the epoch, so a resumed training can skip batches without reading them.
    """

    def __init__(self, folder: Path, columns: Sequence[str], batch_size: int, seed: int) -> None:
        self.columns = list(columns)
        self.batch_size = batch_size
        self.seed = seed
        self.groups: list[RowGroup] = []
        for part in parts(folder):
            metadata = pq.ParquetFile(part).metadata
            if "length" in metadata.schema.names:
                self.columns = [*columns, "length"]
            self.groups += [
                RowGroup(part, number, metadata.row_group(number).num_rows)
                for number in range(metadata.num_row_groups)
            ]
        self.rows = sum(group.rows for group in self.groups)

    def batches_in(self, epoch: int) -> int:
        """Return the number of batches in an epoch."""
        return sum(map(self._batch_count, self._windows(epoch)))

    def batches(self, epochs: int, skip: int = 0) -> Iterator[pa.Table]:
        """Yield the batches of all epochs, except the first `skip`."""
        for epoch in range(epochs):
            for number, window in enumerate(self._windows(epoch)):
                count = self._batch_count(window)
                if skip < count:
                    rows = self._read(window)
                    rng = np.random.default_rng([self.seed, epoch, number, 1])
                    lengths = [rows["length"].to_numpy()] if "length" in self.columns else []
                    order = np.lexsort((rng.random(rows.num_rows), *lengths))
                    batches = np.array_split(order, count)
                    for batch in rng.permutation(count)[skip:]:
                        yield rows.take(batches[batch])
                skip = max(0, skip - count)

    def sample(self, count: int, rng: np.random.Generator) -> pa.Table:
        """Draw rows, with replacement, from one random row group."""
        sizes = np.array([group.rows for group in self.groups])
        rows = self._read([self.groups[rng.choice(len(sizes), p=sizes / self.rows)]])
        return rows.take(rng.integers(rows.num_rows, size=count))

    def _windows(self, epoch: int) -> Iterator[list[RowGroup]]:
        window: list[RowGroup] = []
        rows = 0
        for index in np.random.default_rng([self.seed, epoch]).permutation(len(self.groups)):
            window.append(self.groups[index])
            rows += window[-1].rows
            if rows >= WINDOW_ROWS:
                yield window
                window, rows = [], 0
        if window:
            yield window

    def _batch_count(self, window: list[RowGroup]) -> int:
        return math.ceil(sum(group.rows for group in window) / self.batch_size)

    def _read(self, window: list[RowGroup]) -> pa.Table:
        tables = (pq.ParquetFile(group.part).read_row_group(group.number, self.columns) for group in window)
        return pa.concat_tables(tables).combine_chunks()
