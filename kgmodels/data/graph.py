"""A graph as integer ids. The entities and relations of training triples come first."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from kgmodels.data.parquet import read_table
from kgmodels.data.queries import FilterIndex
from kgmodels.data.token_lists import TokenLists

ENTITIES, RELATIONS, TRIPLES = "entity_texts", "relation_texts", "numbered_triples"
UNSEEN = "unseen_"
"""The prefix of the tables of the nodes that only held-out triples have."""
TRIPLE = ("head", "relation", "tail")
REFLEXIVE_SHARE = 0.1
"""Below this share of self-loops, a translation loses more by answering with its query than it gains."""


def triple_array(rows: pa.Table) -> np.ndarray:
    """Return the columns head, relation and tail as an array [N, 3]."""
    return np.stack([rows[column].to_numpy() for column in TRIPLE], axis=1).astype(np.int64)


@dataclass(frozen=True)
class Nodes:
    """Entities or relations, with the columns id, name, text, name_ids and token_ids."""

    table: pa.Table

    def __len__(self) -> int:
        return self.table.num_rows

    @cached_property
    def names(self) -> TokenLists:
        """The token ids of each node's name."""
        return TokenLists(self.table["name_ids"])

    @cached_property
    def texts(self) -> TokenLists:
        """The token ids of each node's text."""
        return TokenLists(self.table["token_ids"])

    def followed_by(self, more: pa.Table) -> "Nodes":
        """Return these nodes with more appended."""
        return Nodes(pa.concat_tables([self.table, more.cast(self.table.schema)]))


@dataclass(frozen=True)
class Graph:
    """Training triples [N, 3] and their nodes. For evaluation and inference, unseen nodes are appended."""

    entities: Nodes
    relations: Nodes
    triples: np.ndarray
    context: np.ndarray = field(default_factory=lambda: np.empty((0, 3), dtype=np.int64))
    """The inference graph: triples that a model may use when it answers, but was not trained on."""

    @classmethod
    def read(cls, folder: Path) -> "Graph":
        """Read the training graph from a folder of examples or a model folder."""
        entities, relations = (Nodes(read_table(folder / table)) for table in (ENTITIES, RELATIONS))
        return cls(entities, relations, triple_array(read_table(folder / TRIPLES)))

    def extended(self, folder: Path, prefix: str) -> "Graph":
        """Return this graph with the nodes of the folder's tables that have this prefix."""
        entities, relations = (read_table(folder / f"{prefix}{table}") for table in (ENTITIES, RELATIONS))
        return replace(
            self,
            entities=self.entities.followed_by(entities),
            relations=self.relations.followed_by(relations),
        )

    @cached_property
    def edges(self) -> np.ndarray:
        """The training triples and the inference graph together."""
        return np.concatenate([self.triples, self.context])

    @cached_property
    def filter_index(self) -> FilterIndex:
        """The true answers that the training triples give."""
        return FilterIndex(self.triples)

    @cached_property
    def reflexive(self) -> np.ndarray:
        """Whether each relation [R] joins enough of its heads to themselves in the training triples."""
        heads, relations, tails = self.triples.T
        keys = relations << 32 | heads
        loops, used = (
            np.bincount(np.unique(chosen) >> 32, minlength=len(self.relations))
            for chosen in (keys[heads == tails], keys)
        )
        return loops >= REFLEXIVE_SHARE * used.clip(min=1)
