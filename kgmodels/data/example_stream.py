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
    part: Path
    number: int
    rows: int


class ExampleStream:
    """Row groups are shuffled into windows; a window is cut into batches.

    Where rows have a `length`, a batch holds like ones, to spare padding.
    The order follows from the seed and the epoch alone, so a resumed training skips to its place unread.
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
        return sum(map(self._batch_count, self._windows(epoch)))

    def batches(self, epochs: int, skip: int = 0) -> Iterator[pa.Table]:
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
        """Rows of one random row group."""
        sizes = np.array([group.rows for group in self.groups])
        rows = self._read([self.groups[rng.choice(len(sizes), p=sizes / self.rows)]])
        return rows.take(rng.integers(rows.num_rows, size=count))

    def _windows(self, epoch: int) -> Iterator[list[RowGroup]]:
        window: list[RowGroup] = []
        rows = 0
        for place in np.random.default_rng([self.seed, epoch]).permutation(len(self.groups)):
            window.append(self.groups[place])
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
