"""A graph in numbers. Entities and relations of training triples are numbered first."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmodels.data.parquet import read_table

ENTITIES, RELATIONS, TRIPLES = "entity_texts", "relation_texts", "numbered_triples"
UNSEEN = "unseen_"
"""The prefix of the tables of the nodes that only held-out triples have."""
TRIPLE = ("head", "relation", "tail")
TRIPLE_BATCH_SIZE = 1 << 20


def triple_array(rows: pa.Table) -> np.ndarray:
    """[N, 3] from the columns head, relation and tail."""
    return np.stack([rows[column].to_numpy() for column in TRIPLE], axis=1).astype(np.int64)


def ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of several ranges end to end, as (the range of each, the numbers)."""
    lengths = stops - starts
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) + (stops - lengths.cumsum())[owners]


def places_in(values: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's place in a sorted array, and whether it is there."""
    if not len(ordered):
        return np.zeros(values.shape, dtype=np.int64), np.zeros(values.shape, dtype=bool)
    places = np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)
    return places, ordered[places] == values


class Queries(NamedTuple):
    """(given, relation, ?), or where `predicts_head` is set (?, relation, given). All are [Q]."""

    anchor: np.ndarray
    relation: np.ndarray
    predicts_head: np.ndarray

    @classmethod
    def of(cls, triples: np.ndarray) -> tuple["Queries", np.ndarray]:
        """Each triple's tail query and then its head query, and their answers."""
        predicts_head = np.tile([False, True], len(triples))
        queries = cls(triples[:, [0, 2]].ravel(), triples[:, 1].repeat(2), predicts_head)
        return queries, triples[:, [2, 0]].ravel()

    @property
    def role(self) -> np.ndarray:
        """One number for each relation and side."""
        return 2 * self.relation + self.predicts_head

    @property
    def keys(self) -> np.ndarray:
        """One number for each distinct query."""
        return self.role << 32 | self.anchor

    def take(self, rows: np.ndarray | slice) -> "Queries":
        return Queries(*(column[rows] for column in self))

    def answered(self, entities: np.ndarray) -> np.ndarray:
        """The triples [Q, 3] that the entities [Q] complete."""
        heads = np.where(self.predicts_head, entities, self.anchor)
        return np.stack([heads, self.relation, np.where(self.predicts_head, self.anchor, entities)], axis=1)


class SortedIndex:
    """The values under each key, in sorted arrays."""

    def __init__(self, keys: np.ndarray, values: np.ndarray) -> None:
        self.keys, groups = np.unique(keys, return_inverse=True)
        self.pairs = np.unique(groups << 32 | values)
        self.starts = np.searchsorted(self.pairs >> 32, np.arange(len(self.keys) + 1))

    def spans(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        groups, found = places_in(keys, self.keys)
        return self.starts[groups], self.starts[groups + found]

    def at(self, places: np.ndarray) -> np.ndarray:
        return self.pairs[places] & 0xFFFFFFFF

    def values(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(the row of the key, a value under it), in the order of the rows."""
        rows, places = ranges(*self.spans(keys))
        return rows, self.at(places)

    def holds(self, keys: np.ndarray, values: np.ndarray) -> np.ndarray:
        groups, found = places_in(keys, self.keys)
        return found & places_in(groups << 32 | values, self.pairs)[1]


class FilterIndex:
    """The true answers that some triples give to any query."""

    def __init__(self, triples: np.ndarray) -> None:
        queries, answers = Queries.of(triples)
        self.index = SortedIndex(queries.keys, answers)

    @classmethod
    def to(cls, queries: Queries, triples: np.ndarray) -> "FilterIndex":
        """Only for these queries, which takes far less memory."""
        asked = np.unique(queries.keys)
        pieces = np.split(triples, range(TRIPLE_BATCH_SIZE, len(triples), TRIPLE_BATCH_SIZE))
        return cls(
            np.concatenate(
                [
                    piece[places_in(Queries.of(piece)[0].keys, asked)[1].reshape(-1, 2).any(axis=1)]
                    for piece in pieces
                ]
            )
        )

    def among(self, queries: Queries, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The true cells of the table [queries, sorted candidates], as (rows, columns)."""
        rows, answers = self.index.values(queries.keys)
        columns, found = places_in(answers, candidates)
        return rows[found], columns[found]

    def hold(self, queries: Queries, entities: np.ndarray) -> np.ndarray:
        return self.index.holds(queries.keys, entities)

    def sample(self, queries: Queries, rng: np.random.Generator) -> np.ndarray:
        """One true answer to each query, which must have some."""
        return self.index.at(rng.integers(*self.index.spans(queries.keys)))


class Segment(NamedTuple):
    """One part of each of B sequences: ids [B, N], of which the first `lengths` [B] are real."""

    ids: np.ndarray
    lengths: np.ndarray

    @property
    def real(self) -> np.ndarray:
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


@dataclass(frozen=True)
class Nodes:
    """Entities or relations, with the columns id, name, text, name_ids and token_ids."""

    table: pa.Table

    def __len__(self) -> int:
        return self.table.num_rows

    @cached_property
    def names(self) -> TokenLists:
        return TokenLists(self.table["name_ids"])

    @cached_property
    def texts(self) -> TokenLists:
        return TokenLists(self.table["token_ids"])

    def followed_by(self, more: pa.Table) -> "Nodes":
        return Nodes(pa.concat_tables([self.table, more.cast(self.table.schema)]))


@dataclass(frozen=True)
class Graph:
    """Training triples [N, 3] and their nodes. For an evaluation, unseen nodes follow the others."""

    entities: Nodes
    relations: Nodes
    triples: np.ndarray
    context: np.ndarray = field(default_factory=lambda: np.empty((0, 3), dtype=np.int64))
    """Edges that a model may look at when it answers, but that it was not trained on."""

    @classmethod
    def read(cls, folder: Path) -> "Graph":
        entities, relations = (Nodes(read_table(folder / table)) for table in (ENTITIES, RELATIONS))
        return cls(entities, relations, triple_array(read_table(folder / TRIPLES)))

    def extended(self, folder: Path, prefix: str) -> "Graph":
        """With the nodes of the folder's tables that have this prefix."""
        entities, relations = (read_table(folder / f"{prefix}{table}") for table in (ENTITIES, RELATIONS))
        return replace(
            self,
            entities=self.entities.followed_by(entities),
            relations=self.relations.followed_by(relations),
        )

    @cached_property
    def edges(self) -> np.ndarray:
        return np.concatenate([self.triples, self.context])

    @cached_property
    def answers(self) -> FilterIndex:
        return FilterIndex(self.triples)
