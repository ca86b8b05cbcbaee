"""Link prediction queries, and the index of their true answers."""

from typing import NamedTuple

import numpy as np

from kgmodels.data.sorted_index import SortedIndex, find_sorted

TRIPLE_BATCH_SIZE = 1 << 20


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
    def directed_relation(self) -> np.ndarray:
        """One number for each relation and side."""
        return 2 * self.relation + self.predicts_head

    @property
    def keys(self) -> np.ndarray:
        """One number for each distinct query."""
        return self.directed_relation << 32 | self.anchor

    def take(self, rows: np.ndarray | slice) -> "Queries":
        return Queries(*(column[rows] for column in self))

    def to_triples(self, entities: np.ndarray) -> np.ndarray:
        """The triples [Q, 3] that the entities [Q] complete."""
        heads = np.where(self.predicts_head, entities, self.anchor)
        return np.stack([heads, self.relation, np.where(self.predicts_head, self.anchor, entities)], axis=1)


class FilterIndex:
    """The true answers that some triples give to any query."""

    def __init__(self, triples: np.ndarray) -> None:
        queries, answers = Queries.of(triples)
        self.index = SortedIndex(queries.keys, answers)

    @classmethod
    def for_queries(cls, queries: Queries, triples: np.ndarray) -> "FilterIndex":
        """Only for these queries, which takes far less memory."""
        asked = np.unique(queries.keys)
        pieces = np.split(triples, range(TRIPLE_BATCH_SIZE, len(triples), TRIPLE_BATCH_SIZE))
        return cls(
            np.concatenate(
                [
                    piece[find_sorted(Queries.of(piece)[0].keys, asked)[1].reshape(-1, 2).any(axis=1)]
                    for piece in pieces
                ]
            )
        )

    def true_cells(self, queries: Queries, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The true cells of the table [queries, sorted candidates], as (rows, columns)."""
        rows, answers = self.index.values(queries.keys)
        columns, found = find_sorted(answers, candidates)
        return rows[found], columns[found]

    def contains(self, queries: Queries, entities: np.ndarray) -> np.ndarray:
        return self.index.contains(queries.keys, entities)

    def sample(self, queries: Queries, rng: np.random.Generator) -> np.ndarray:
        """One true answer to each query, which must have some."""
        return self.index.at(rng.integers(*self.index.spans(queries.keys)))
