"""Ragged lists of token ids, and padded batches of them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Segment(NamedTuple):
    """One text for each of B sequences: padded token ids [B, N] and their `lengths` [B]."""

    ids: np.ndarray
    lengths: np.ndarray

    @property
    def mask(self) -> np.ndarray:
        """True [B, N] at tokens, and false at padding."""
        return np.arange(self.ids.shape[1]) < self.lengths[:, None]

    def truncated(self, limits: np.ndarray | int) -> "Segment":
        """Return the texts truncated to `limits` tokens."""
        return Segment(self.ids, np.minimum(self.lengths, limits))


class TokenLists:
    """The token ids of each entity or relation, without special tokens. Indexing gives a padded batch."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        self.lengths = pc.list_value_length(column).to_numpy().astype(np.int64)
        self.starts = self.lengths.cumsum() - self.lengths
        self.values = np.append(pc.list_flatten(column).to_numpy(), np.int32(0))

    def __getitem__(self, rows: np.ndarray) -> Segment:
        lengths = self.lengths[rows]
        positions = np.arange(lengths.max(initial=1))
        indices = np.where(positions < lengths[:, None], self.starts[rows, None] + positions, -1)
        return Segment(self.values[indices].astype(np.int64), lengths)
