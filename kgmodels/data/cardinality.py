"""How many answers a query is likely to lack, judged by how many its relation's other entities have."""

import numpy as np

from kgmodels.data.queries import Queries
from kgmodels.data.sorted_index import find_sorted
from kgmodels.data.sparse import sparse_matrix

ONE_VALUED_SHARE = 0.95


def _looked_up(keys: np.ndarray, counted: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    places, found = find_sorted(keys, counted[0])
    return np.append(counted[1], 0)[places] * found


class Cardinality:
    def __init__(self, triples: np.ndarray, entities: int) -> None:
        queries, _ = Queries.of(triples)
        self.sizes = keys, sizes = np.unique(queries.keys, return_counts=True)
        self.of_size = np.unique(keys >> 32 << 32 | sizes, return_counts=True)
        self.of_role = np.unique(keys >> 32, return_counts=True)
        self.entities = entities

    def answer_counts(self, queries: Queries) -> np.ndarray:
        return _looked_up(queries.keys, self.sizes)

    def _having(self, roles: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        without = self.entities - _looked_up(roles, self.of_role)
        return np.where(sizes, _looked_up(roles << 32 | sizes, self.of_size), without)

    def expected_missing(self, queries: Queries, withheld: np.ndarray | int = 0) -> np.ndarray:
        """In proportion to the missing answers, if facts go missing at random (Good and Turing).

        Of the queries that now have k answers, (k + 1) n(k + 1) / n(k) have just lost one.
        """
        sizes = self.answer_counts(queries) - withheld
        fuller = (sizes + 1) * self._having(queries.directed_relation, sizes + 1)
        return (fuller + sizes + 0.1) / (self._having(queries.directed_relation, sizes) + 1)

    def is_functional(self, roles: np.ndarray) -> np.ndarray:
        single = _looked_up(roles << 32 | 1, self.of_size)
        return (single > 1) & (single >= ONE_VALUED_SHARE * _looked_up(roles, self.of_role))

    def most_incomplete(self, count: int, relation: int | None = None) -> tuple[Queries, np.ndarray, int]:
        """The queries that most likely lack an answer, how many each lacks, and how many could be asked."""
        keys = self.sizes[0]
        given, roles = keys & 0xFFFFFFFF, keys >> 32
        has = sparse_matrix((np.ones(len(keys)), (given, roles)), (self.entities, int(roles.max()) + 1))
        together, own_roles = (has.T @ has).tocsr(), np.maximum(has.sum(axis=1), 1)
        everyone, total = np.arange(self.entities), 0
        best, expected = np.empty(0, dtype=np.int64), np.empty(0)
        for role in self.of_role[0].tolist():
            if relation not in (None, role // 2):
                continue
            queries = _queries(role << 32 | everyone)
            # For an entity without the role: the odds that those with its other roles have it.
            chance = has @ (together[[role]].toarray()[0] / (together.diagonal() + 1)) / own_roles
            single = self._having(np.array([role]), np.array([1])) / together[role, role]
            more = np.where(self.is_functional(queries.directed_relation), 0, self.expected_missing(queries))
            lacking = np.where(self.answer_counts(queries), more, max(single[0], 0.1) * chance / (1 - chance))
            total += len(rows := np.flatnonzero(lacking))
            best, expected = np.append(best, queries.keys[rows]), np.append(expected, lacking[rows])
            kept = np.argsort(-expected, kind="stable")[:count]
            best, expected = best[kept], expected[kept]
        return _queries(best), expected, total


def _queries(keys: np.ndarray) -> Queries:
    return Queries(keys & 0xFFFFFFFF, keys >> 33, (keys >> 32 & 1).astype(bool))
