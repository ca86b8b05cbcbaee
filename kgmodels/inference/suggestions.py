"""The search for a graph's likeliest missing facts.

The queries most likely to lack an answer are ranked, and a shortlist of their answers is scored as triples.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from kgmodels.data.cardinality import Cardinality
from kgmodels.data.queries import FilterIndex, Queries
from kgmodels.inference.explanations import explain
from kgmodels.inference.predictor import Advance, Predictor
from kgmodels.scoring.ranking import query_blocks
from kgmodels.scoring.scorer import Scorer

MAX_QUERIES, MIN_QUERIES = 20_000, 10
# How many candidates are scored by default: by a model that ranks all at once, and by one that reads each.
CANDIDATE_BUDGET, CROSS_ENCODER_BUDGET = 100_000_000, 500_000
ANSWERS_PER_QUERY = 20
SHORTLIST_FACTOR, MIN_SHORTLIST = 5, 1000


class Suggestion(NamedTuple):
    """A missing triple, as the one query that found it and its answer."""

    query: Queries
    answer: int
    score: float

    @property
    def triple(self) -> np.ndarray:
        return self.query.to_triples(np.array([self.answer]))[0]


class SuggestionSearch:
    """A search over the queries that most likely lack an answer. Use it in inference mode.

    Args:
        predictor: A model that ranks entities.
        relation: The only relation to search, if any.
        max_queries: How many queries to search. By default as many as the candidate budget allows.
    """

    def __init__(self, predictor: Predictor, relation: int | None, max_queries: int | None) -> None:
        self.predictor, self.known, self.scorer = predictor, predictor.known, predictor.scorer
        self.entities = np.arange(len(self.known.graph.entities))
        self.cardinality = Cardinality(self.known.facts, len(self.entities))
        scores_each_triple = type(self.scorer).for_candidates is Scorer.for_candidates
        budget = CROSS_ENCODER_BUDGET if scores_each_triple else CANDIDATE_BUDGET
        limit = max_queries or int(np.clip(budget // len(self.entities), MIN_QUERIES, MAX_QUERIES))
        self.queries, self.expected, self.open_queries = self.cardinality.most_incomplete(limit, relation)

    def _is_filled(self, queries: Queries) -> np.ndarray:
        """Return whether each query already has the one answer that its functional relation allows."""
        is_functional = self.cardinality.is_functional(queries.directed_relation)
        return is_functional & (self.cardinality.answer_counts(queries) > 0)

    def _candidates(
        self, excluded: FilterIndex, advance: Advance
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield blocks of rows of `queries`, an answer to each, and its log-probability of being missing."""
        rank, count = self.scorer.for_candidates(self.entities), len(self.entities)
        for rows in query_blocks(np.argsort(self.queries.directed_relation, kind="stable"), count, advance):
            queries = self.queries.take(rows)
            scores = np.array(self.predictor.checked(rank(queries)))
            scores[excluded.true_cells(queries, self.entities)] = -np.inf
            scores[np.arange(len(rows)), queries.anchor] = -np.inf
            for directed in np.unique(queries.directed_relation).tolist():
                inverses = Queries(
                    self.entities, np.full(count, directed // 2), np.full(count, not directed % 2)
                )
                scores[np.ix_(queries.directed_relation == directed, self._is_filled(inverses))] = -np.inf
            best, answers = torch.from_numpy(scores).log_softmax(dim=1).topk(min(ANSWERS_PER_QUERY, count))
            priorities = best.numpy() + np.log(self.expected[rows, None])
            is_finite = np.isfinite(priorities)
            yield rows[is_finite.nonzero()[0]], answers.numpy()[is_finite], priorities[is_finite]

    def best(self, top: int, excluded: np.ndarray, advance: Advance) -> list[Suggestion]:
        """Return the best suggestions first. None is a known fact, a known negative or an excluded triple."""
        filtered = FilterIndex(np.concatenate([self.known.facts, self.known.negatives, excluded]))
        if not (blocks := list(self._candidates(filtered, advance))):
            return []
        rows, answers, priorities = map(np.concatenate, zip(*blocks, strict=True))
        count = max(MIN_SHORTLIST, SHORTLIST_FACTOR * top)
        # A triple may come from both of its queries.
        order = np.argsort(-priorities, kind="stable")[: 2 * count]
        triples = self.queries.take(rows[order]).to_triples(answers[order])
        distinct = np.sort(np.unique(triples, axis=0, return_index=True)[1])[:count]
        order, triples = order[distinct], triples[distinct]
        scores = self.predictor.checked(self.scorer.triples(triples))

        # A query of a functional relation gets at most one suggestion.
        sides = Queries.of(triples)[0]
        is_functional = self.cardinality.is_functional(sides.directed_relation)
        keys = np.where(is_functional, sides.keys, -1).reshape(-1, 2).tolist()
        found: list[Suggestion] = []
        taken: set[int] = set()
        for index in np.argsort(-scores, kind="stable").tolist():
            if len(found) < top and np.isfinite(scores[index]) and taken.isdisjoint(keys[index]):
                taken.update(key for key in keys[index] if key >= 0)
                row = rows[order[index]]
                query = self.queries.take(slice(row, row + 1))
                found.append(Suggestion(query, int(answers[order[index]]), float(scores[index])))
        return found

    def reasons(self, suggestion: Suggestion) -> dict[str, Any] | None:
        """Explain a suggestion, if the model can."""
        query = suggestion.query
        found = self.scorer.explain(query, np.array([suggestion.answer]))
        return explain(self.known.graph, found[0], bool(query.predicts_head[0])) if found else None
