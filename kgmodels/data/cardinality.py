"""Estimating how many answers a query lacks, from how many its relation has for other entities."""

import numpy as np

from kgmodels.data.queries import Queries
from kgmodels.data.sorted_index import find_sorted
from kgmodels.data.sparse import sparse_matrix

FUNCTIONAL_FRACTION = 0.95
"""A directed relation is functional if at least this fraction of its queries have exactly one answer."""


def _count_of(keys: np.ndarray, histogram: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Look keys up in a pair of sorted keys and their counts. A missing key counts 0."""
    indices, found = find_sorted(keys, histogram[0])
    return np.append(histogram[1], 0)[indices] * found


class Cardinality:
    """The distribution of the number of answers to each directed relation's queries."""

    def __init__(self, triples: np.ndarray, entities: int) -> None:
        queries, _ = Queries.of(triples)
        self.by_query = keys, sizes = np.unique(queries.keys, return_counts=True)
        self.by_answer_count = np.unique(keys >> 32 << 32 | sizes, return_counts=True)
        self.by_relation = np.unique(keys >> 32, return_counts=True)
        self.entities = entities

    def answer_counts(self, queries: Queries) -> np.ndarray:
        """Return the number of known answers [Q] to each query."""
        return _count_of(queries.keys, self.by_query)

    def _queries_with(self, relations: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Return how many queries of each directed relation have exactly `sizes` answers."""
        without = self.entities - _count_of(relations, self.by_relation)
        return np.where(sizes, _count_of(relations << 32 | sizes, self.by_answer_count), without)

    def expected_missing(self, queries: Queries, withheld: np.ndarray | int = 0) -> np.ndarray:
        """Return a Good-Turing estimate [Q] that is proportional to each query's missing answers.

        If triples go missing at random, a query with k answers lacks one in proportion to (k + 1) n(k + 1) /
        n(k), where n counts the relation's queries by their answers. `withheld` known answers are treated as
        missing.
        """
        sizes = self.answer_counts(queries) - withheld
        with_one_more = (sizes + 1) * self._queries_with(queries.directed_relation, sizes + 1)
        return (with_one_more + sizes + 0.1) / (self._queries_with(queries.directed_relation, sizes) + 1)

    def is_functional(self, relations: np.ndarray) -> np.ndarray:
        """Return whether each directed relation nearly always has a single answer."""
        single = _count_of(relations << 32 | 1, self.by_answer_count)
        return (single > 1) & (single >= FUNCTIONAL_FRACTION * _count_of(relations, self.by_relation))

    def most_incomplete(self, count: int, relation: int | None = None) -> tuple[Queries, np.ndarray, int]:
        """Find the `count` queries that most likely lack an answer, of one relation or of all.

        Returns:
            The queries, their expected missing answers, and the number of queries that may lack any.
        """
        keys = self.by_query[0]
        shape = self.entities, int(keys.max() >> 32) + 1
        has_relation = sparse_matrix((np.ones(len(keys)), (keys & 0xFFFFFFFF, keys >> 32)), shape)
        cooccurrence = (has_relation.T @ has_relation).tocsr()
        relations_per_entity = np.maximum(has_relation.sum(axis=1), 1)
        anchors, total = np.arange(self.entities), 0
        best, expected = np.empty(0, dtype=np.int64), np.empty(0)
        for directed in self.by_relation[0].tolist():
            if relation not in (None, directed // 2):
                continue
            queries = _from_keys(directed << 32 | anchors)
            # An entity without the relation: how often those that share its other relations have it.
            conditional = cooccurrence[[directed]].toarray()[0] / (cooccurrence.diagonal() + 1)
            probability = has_relation @ conditional / relations_per_entity
            singles = self._queries_with(np.array([directed]), np.array([1]))[0]
            first = max(singles / cooccurrence[directed, directed], 0.1) * probability / (1 - probability)
            more = np.where(self.is_functional(queries.directed_relation), 0, self.expected_missing(queries))
            missing = np.where(self.answer_counts(queries), more, first)
            total += len(rows := np.flatnonzero(missing))
            best, expected = np.append(best, queries.keys[rows]), np.append(expected, missing[rows])
            kept = np.argsort(-expected, kind="stable")[:count]
            best, expected = best[kept], expected[kept]
        return _from_keys(best), expected, total


def _from_keys(keys: np.ndarray) -> Queries:
    return Queries(keys & 0xFFFFFFFF, keys >> 33, (keys >> 32 & 1).astype(bool))
