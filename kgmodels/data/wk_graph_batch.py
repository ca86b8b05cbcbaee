"""Batches of word-knowledge (WK) graphs."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kgmodels.data.example_specs import RELATION
from kgmodels.data.parquet import flat, padded

GRAPH_COLUMNS = ("node_ids", "node_types", "positions", "clique", "head_nodes", "tail_nodes")
PADDING = -1


class GraphBatch(NamedTuple):
    """Padded WK graphs. `visible` is the attention mask: which nodes each node may attend to."""

    ids: np.ndarray  # [B, N], each in its own type's table
    types: np.ndarray  # [B, N], PADDING after the last node
    positions: np.ndarray  # [B, N]
    visible: np.ndarray  # [B, N, N]

    @classmethod
    def read(cls, table: pa.Table) -> "GraphBatch":
        """Build a batch from rows with the GRAPH_COLUMNS."""
        types = padded(table["node_types"], PADDING)[0]
        nodes = np.arange(types.shape[1])
        in_clique = nodes < table["clique"].to_numpy()[:, None]
        # Padding sees only itself: a fully masked row would give NaN.
        visible = (in_clique[:, :, None] & in_clique[:, None, :]) | np.eye(len(nodes), dtype=bool)
        rows, relations = np.nonzero(types == RELATION)
        for end in ("head_nodes", "tail_nodes"):
            entities = flat(table[end])[1]
            visible[rows, relations, entities] = visible[rows, entities, relations] = True
        return cls(padded(table["node_ids"], 0)[0], types, padded(table["positions"], 0)[0], visible)
