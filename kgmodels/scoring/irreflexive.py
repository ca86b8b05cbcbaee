"""Keeps a model from answering a query with the query's own entity, where the relation never does."""

import numpy as np

from kgmodels.data.queries import Queries
from kgmodels.data.sorted_index import find_sorted
from kgmodels.scoring.scorer import CandidateScorer, ComponentScorer, Scorer


class IrreflexiveScorer(Scorer):
    """Lowers another scorer's score of each self-loop by `penalty`, except in the `reflexive` relations [R].

    A translation's nearest entity is nearly always the one that it starts from.
    """

    components = ("unconstrained",)

    def __init__(self, scorer: Scorer, reflexive: np.ndarray, penalty: float) -> None:
        self.scorer, self.penalties = scorer, np.where(reflexive, 0, penalty).astype(np.float32)
        self.triple_batch_size = scorer.triple_batch_size

    def _triples(self, triples: np.ndarray) -> np.ndarray:
        heads, relations, tails = triples.T
        return self.scorer.triples(triples) - (heads == tails) * self.penalties[relations]

    def _lowered(self, scores: np.ndarray, queries: Queries, candidates: np.ndarray) -> np.ndarray:
        order = np.argsort(candidates, kind="stable")
        columns, found = find_sorted(queries.anchor, candidates[order])
        scores[found.nonzero()[0], order[columns[found]]] -= self.penalties[queries.relation[found]]
        return scores

    def for_candidates(self, candidates: np.ndarray) -> CandidateScorer:
        rank = self.scorer.for_candidates(candidates)
        return lambda queries: self._lowered(rank(queries), queries, candidates)

    def components_for_candidates(self, candidates: np.ndarray) -> ComponentScorer:
        rank = self.scorer.for_candidates(candidates)

        def both(queries: Queries) -> np.ndarray:
            scores = np.stack([rank(queries)] * 2)
            self._lowered(scores[0], queries, candidates)
            return scores

        return both
