"""Batches of tokenised text with mention spans."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kgmodels.data.parquet import flat, padded

SPAN_COLUMNS = ("token_ids", "token_starts", "token_stops")


class SpannedText(NamedTuple):
    """Padded token ids, and the row and token span of each mention in them."""

    token_ids: np.ndarray  # [B, N]
    attention_mask: np.ndarray  # [B, N]
    rows: np.ndarray  # [mentions]
    starts: np.ndarray  # [mentions]
    stops: np.ndarray  # [mentions], exclusive

    @classmethod
    def read(cls, table: pa.Table, padding: int) -> "SpannedText":
        """Build a batch from rows with the SPAN_COLUMNS, padded with the token id `padding`."""
        rows, starts = flat(table["token_starts"])
        return cls(*padded(table["token_ids"], padding), rows, starts, flat(table["token_stops"])[1])

    def only(self, chosen: np.ndarray) -> "SpannedText":
        """Return the batch with only the `chosen` mentions [mentions]."""
        return self._replace(rows=self.rows[chosen], starts=self.starts[chosen], stops=self.stops[chosen])

    def inside_mentions(self) -> np.ndarray:
        """Return which tokens [B, N] belong to a mention."""
        edges = np.zeros(self.attention_mask.shape, dtype=np.int64)
        edges[self.rows, self.starts] += 1
        edges[self.rows, self.stops] -= 1
        return edges.cumsum(axis=1) > 0
