"""Filtered ranks of held-out answers, a bounded block of scores at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kgmodels.data.queries import FilterIndex, Queries
from kgmodels.data.sorted_index import SortedIndex, find_sorted
from kgmodels.runtime import distributed
from kgmodels.scoring.metrics import NO_CELLS, competitors_ahead, filtered_ranks
from kgmodels.scoring.scorer import CandidateScorer, Scorer

SCORE_BATCH_SIZE = 1 << 22
QUERY_BATCH_SIZE = 256

Advance = Callable[[Any], None]
"""Told how many queries have just been answered."""


def query_blocks(
    order: np.ndarray, candidates: int, advance: Advance = lambda _: None
) -> Iterator[np.ndarray]:
    size = max(1, min(QUERY_BATCH_SIZE, SCORE_BATCH_SIZE // max(1, candidates)))
    for first in range(0, len(order), size):
        yield (rows := order[first : first + size])
        advance(len(rows))


def _added_up(ranks: np.ndarray) -> np.ndarray:
    """Each process has left 0 for the others' queries."""
    return np.sum(distributed.all_gather(ranks), axis=0)


@dataclass(frozen=True)
class LinkQueries:
    """Queries and their answers [Q], the sorted candidates [C], and the answers that are no rivals."""

    queries: Queries
    answers: np.ndarray
    candidates: np.ndarray
    known: FilterIndex

    @classmethod
    def of(cls, triples: np.ndarray, candidates: np.ndarray, facts: np.ndarray) -> "LinkQueries":
        queries, answers = Queries.of(triples)
        return cls(queries, answers, candidates, FilterIndex.for_queries(queries, facts))

    def _blocks(self, candidates: int) -> Sequence[np.ndarray]:
        """This process's, in the order of their relations."""
        return distributed.shard(
            list(query_blocks(np.argsort(self.queries.relation, kind="stable"), candidates))
        )

    def _scored(
        self, rank: CandidateScorer, advance: Advance
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]]:
        """For each block: its rows, their scores, their gold columns and their known cells."""
        gold = np.searchsorted(self.candidates, self.answers)
        for rows in self._blocks(len(self.candidates)):
            queries = self.queries.take(rows)
            yield rows, rank(queries), gold[rows], self.known.true_cells(queries, self.candidates)
            advance(len(rows))

    def ranks(self, scorer: Scorer, advance: Advance = lambda _: None) -> np.ndarray:
        if len(self.candidates) > scorer.candidate_batch_size:
            return _added_up(self._ranks_in_chunks(scorer, advance))
        ranks = np.zeros(len(self.answers))
        for rows, scores, gold, known in self._scored(scorer.for_candidates(self.candidates), advance):
            ranks[rows] = filtered_ranks(scores, gold, known)
        return _added_up(ranks)

    def _ranks_in_chunks(self, scorer: Scorer, advance: Advance) -> np.ndarray:
        """Each answer's score is first taken from its own chunk, so that it is rounded as its rivals' are."""
        width = int(scorer.candidate_batch_size)
        firsts, blocks = range(0, len(self.candidates), width), self._blocks(width)
        gold, asked = np.searchsorted(self.candidates, self.answers), np.concatenate([NO_CELLS[0], *blocks])
        own, ranks = np.zeros(len(gold), dtype=np.float32), np.zeros(len(gold))
        for first in np.unique(gold[asked] // width) * width:
            rank = scorer.for_candidates(self.candidates[first : first + width])
            for rows in query_blocks(asked[gold[asked] // width * width == first], width):
                own[rows] = rank(self.queries.take(rows))[np.arange(len(rows)), gold[rows] - first]
        ranks[asked] = 1
        for first in firsts:
            rank = scorer.for_candidates(chunk := self.candidates[first : first + width])
            for rows in blocks:
                queries = self.queries.take(rows)
                ranks[rows] += competitors_ahead(
                    rank(queries), own[rows], gold[rows] - first, self.known.true_cells(queries, chunk)
                )
                advance(len(rows) / len(firsts))
        return ranks

    def ranks_by_component(
        self, scorer: Scorer, advance: Advance
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The ranks, and those by each of the model's parts alone."""
        if not scorer.components:
            return self.ranks(scorer, advance), {}
        ranks = np.zeros((1 + len(scorer.components), len(self.answers)))
        for rows, planes, gold, known in self._scored(
            scorer.components_for_candidates(self.candidates), advance
        ):
            ranks[:, rows] = [filtered_ranks(scores, gold, known) for scores in planes]
        whole, *parts = _added_up(ranks)
        return whole, dict(zip(scorer.components, parts, strict=True))

    def reranked(
        self, first: Scorer, second: Scorer, length: int, advance: Advance
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ranks once `second` has reordered the best of `first`; those before; and who was shortlisted.

        The list is blind to the gold answer: one that `first` leaves off keeps its place below it.
        """
        before, after = np.empty(len(self.answers)), np.empty(len(self.answers))
        listed = np.empty(len(self.answers), dtype=bool)
        length = min(length, len(self.candidates))
        for rows, scores, gold, known in self._scored(first.for_candidates(self.candidates), advance):
            before[rows] = filtered_ranks(scores, gold, known)
            places = np.arange(len(rows))
            is_other = np.zeros(scores.shape, dtype=bool)
            is_other[known] = True
            is_other[places, gold] = False
            # NaN sorts last, after -inf too.
            best = np.argpartition(np.where(is_other, np.nan, -scores), length - 1, axis=1)[:, :length]
            is_gold, is_spare = best == gold[:, None], np.take_along_axis(is_other, best, axis=1)
            listed[rows] = is_gold.any(axis=1)

            triples = self.queries.take(rows.repeat(length)).to_triples(self.candidates[best].ravel())
            within = filtered_ranks(
                second.triples(triples).reshape(best.shape), is_gold.argmax(axis=1), is_spare.nonzero()
            )
            is_other[places[:, None], best] = True
            below = length + filtered_ranks(scores, gold, is_other.nonzero())
            after[rows] = np.where(listed[rows], within, below)
        return after, before, listed

    def ranks_among_targets(
        self, scorer: Scorer, training: np.ndarray, advance: Advance = lambda _: None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Ranks among the entities that answer the relation in training, and the number of rivals there.

        An answer that is not one of them is a miss, and its rank is infinite.
        """
        trained, answers = Queries.of(training)
        targets = SortedIndex(trained.directed_relation, answers)
        ranks, rivals = np.full(len(self.answers), np.inf), np.zeros(len(self.answers))
        for role in np.unique(self.queries.directed_relation):
            candidates = targets.values(np.array([role]))[1]
            rows = np.flatnonzero(self.queries.directed_relation == role)
            is_found = find_sorted(self.answers[rows], candidates)[1]
            advance(int((~is_found).sum()))
            if len(rows := rows[is_found]):
                queries = self.queries.take(rows)
                ranks[rows] = LinkQueries(queries, self.answers[rows], candidates, self.known).ranks(
                    scorer, advance
                )
                rivals[rows] = len(candidates) - np.bincount(self.known.true_cells(queries, candidates)[0])
        return ranks, rivals


def relation_ranks(
    scorer: Scorer, triples: np.ndarray, count: int, known: np.ndarray, advance: Advance = lambda _: None
) -> np.ndarray:
    """Each triple's relation among all `count`. Other relations that `known` gives its pair are no rivals."""
    between = SortedIndex(known[:, 0] << 32 | known[:, 2], known[:, 1])
    ranks = np.empty(len(triples))
    for rows in query_blocks(np.arange(len(triples)), count, advance):
        heads, gold, tails = triples[rows].T
        ranks[rows] = filtered_ranks(
            scorer.relations(heads, tails, count), gold, between.values(heads << 32 | tails)
        )
    return ranks
