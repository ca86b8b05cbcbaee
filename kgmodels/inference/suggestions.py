"""The search for a graph's likeliest missing facts.

The queries most likely to lack an answer are ranked; their most promising answers are then scored as triples.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from kgmodels.data.cardinality import Cardinality
from kgmodels.data.queries import FilterIndex, Queries
from kgmodels.inference.explanations import explain
from kgmodels.inference.predictor import Predictor
from kgmodels.scoring.ranking import query_blocks
from kgmodels.scoring.scorer import Scorer

MAX_QUERIES, MIN_QUERIES = 20_000, 10
# How many candidates are scored by default: by a model that ranks all at once, and by one that reads each.
CANDIDATES, LONE_CANDIDATES = 100_000_000, 500_000
ANSWERS_PER_QUERY = 20
FINALISTS_PER_PLACE, FEWEST_FINALISTS = 5, 1000


class Search:
    """Use it in inference mode."""

    def __init__(self, predictor: Predictor, relation: int | None, most_queries: int | None) -> None:
        self.predictor, known = predictor, predictor.known
        self.known, self.graph, self.scorer = known, known.graph, predictor.scorer
        self.everyone = np.arange(len(self.graph.entities))
        self.gaps = Cardinality(known.facts, len(self.everyone))
        budget = LONE_CANDIDATES if type(self.scorer).for_candidates is Scorer.for_candidates else CANDIDATES
        limit = most_queries or int(np.clip(budget // len(self.everyone), MIN_QUERIES, MAX_QUERIES))
        self.queries, self.expected, self.open_queries = self.gaps.most_incomplete(limit, relation)

    def _is_filled(self, queries: Queries) -> np.ndarray:
        return self.gaps.is_functional(queries.directed_relation) & (self.gaps.answer_counts(queries) > 0)

    def _candidates(
        self, barred: FilterIndex, advance: Callable[[int], None]
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """In blocks: rows of `queries`, an answer to each, and the log of its chance to be missing."""
        rank, count = self.scorer.for_candidates(self.everyone), len(self.everyone)
        for rows in query_blocks(np.argsort(self.queries.directed_relation, kind="stable"), count, advance):
            queries = self.queries.take(rows)
            scores = np.array(self.predictor.checked(rank(queries)))
            scores[barred.true_cells(queries, self.everyone)] = -np.inf
            scores[np.arange(len(rows)), queries.anchor] = -np.inf
            for role in np.unique(queries.directed_relation).tolist():
                # These already have the one value that the relation allows them.
                others = Queries(self.everyone, np.full(count, role // 2), np.full(count, not role % 2))
                scores[np.ix_(queries.directed_relation == role, self._is_filled(others))] = -np.inf
            shares, answers = torch.from_numpy(scores).log_softmax(dim=1).topk(min(ANSWERS_PER_QUERY, count))
            promise = shares.numpy() + np.log(self.expected[rows, None])
            is_real = np.isfinite(promise)
            yield rows[is_real.nonzero()[0]], answers.numpy()[is_real], promise[is_real]

    def best(
        self, top: int, excluded: np.ndarray, advance: Callable[[int], None]
    ) -> list[tuple[Queries, int, float]]:
        """Each suggestion's query, answer and score, the best first."""
        barred = FilterIndex(np.concatenate([self.known.facts, self.known.false, excluded]))
        if not (blocks := list(self._candidates(barred, advance))):
            return []
        rows, answers, promise = map(np.concatenate, zip(*blocks, strict=True))
        count = max(FEWEST_FINALISTS, FINALISTS_PER_PLACE * top)
        # A triple may come from both of its queries.
        order = np.argsort(-promise, kind="stable")[: 2 * count]
        triples = self.queries.take(rows[order]).to_triples(answers[order])
        firsts = np.sort(np.unique(triples, axis=0, return_index=True)[1])[:count]
        order, triples = order[firsts], triples[firsts]
        scores = self.predictor.checked(self.scorer.triples(triples))

        sides = Queries.of(triples)[0]
        keys = (
            np.where(self.gaps.is_functional(sides.directed_relation), sides.keys, -1).reshape(-1, 2).tolist()
        )
        found: list[tuple[Queries, int, float]] = []
        taken: set[int] = set()
        for place in np.argsort(-scores, kind="stable").tolist():
            if len(found) < top and np.isfinite(scores[place]) and taken.isdisjoint(keys[place]):
                taken.update(key for key in keys[place] if key >= 0)
                row = rows[order[place]]
                query = self.queries.take(slice(row, row + 1))
                found.append((query, int(answers[order[place]]), float(scores[place])))
        return found

    def reasons(self, query: Queries, answer: int) -> dict[str, Any] | None:
        found = self.scorer.explain(query, np.array([answer]))
        return explain(self.graph, found[0], bool(query.predicts_head[0])) if found else None
