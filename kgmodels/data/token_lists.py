"""Ragged lists of token ids, and padded batches of them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Segment(NamedTuple):
    """One part of each of B sequences: ids [B, N], of which the first `lengths` [B] are real."""

    ids: np.ndarray
    lengths: np.ndarray

    @property
    def mask(self) -> np.ndarray:
        return np.arange(self.ids.shape[1]) < self.lengths[:, None]

    def cut(self, limits: np.ndarray | int) -> "Segment":
        return Segment(self.ids, np.minimum(self.lengths, limits))


class TokenLists:
    """A list of token ids for each entity or relation, without opening or closing symbols."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        self.lengths = pc.list_value_length(column).to_numpy().astype(np.int64)
        self.starts = self.lengths.cumsum() - self.lengths
        self.values = np.append(pc.list_flatten(column).to_numpy(), np.int32(0))

    def __getitem__(self, rows: np.ndarray) -> Segment:
        lengths = self.lengths[rows]
        steps = np.arange(lengths.max(initial=1))
        places = np.where(steps < lengths[:, None], self.starts[rows, None] + steps, -1)
        return Segment(self.values[places].astype(np.int64), lengths)
