"""Ranks and thresholds against slow references, on scores with many ties."""

from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgmodels.data.queries import FilterIndex, Queries
from kgmodels.scoring import ranking
from kgmodels.scoring.metrics import rank_metrics
from kgmodels.scoring.ranking import LinkQueries, relation_ranks
from kgmodels.scoring.scorer import Scorer
from kgmodels.scoring.thresholds import MIN_RELATION_TRIPLES, best_threshold, fit_thresholds
from tests.support.graph_runs import answer_of, completed, entities_of, rank_of, rivals_of, slow_rank

ENTITIES, RELATIONS = 8, 3
SHAPE = ENTITIES, RELATIONS, ENTITIES
TIED = [-np.inf, -1.0, 0.0, 2.5]


class Table(Scorer):
    """Looks each triple's score up, and remembers what it was asked."""

    triple_batch_size = 7

    def __init__(self, scores):
        self.scores, self.asked, self.score = scores, [], scores.__getitem__

    def _triples(self, triples):
        self.asked += map(tuple, triples.tolist())
        return self.scores[tuple(triples.T)]


def of_tails(*scores):
    return Table(np.broadcast_to(np.float32(scores), (len(scores), 1, len(scores))))


def tail_query(gold, candidates, others=()):
    """(0, 0, ?), which the `others` answer too."""
    facts = np.array([(0, 0, tail) for tail in (gold, *others)])
    queries, answers = Queries.of(facts[:1])
    return LinkQueries(queries.take(slice(1)), answers[:1], np.arange(candidates), FilterIndex(facts))


def outcome(asked, first, second, length):
    lists = asked.shortlists(first, second, length, lambda _: None)
    return lists.ranks(), lists.before, lists.listed


def reranked(asked, first, second, length):
    return tuple(column.item() for column in outcome(asked, first, second, length))


@dataclass
class World:
    train: list
    test: list
    candidates: list

    @property
    def facts(self):
        return self.train + self.test

    @property
    def queries(self):
        return [(triple, side) for triple in self.test for side in ("tail", "head")]

    @property
    def asked(self):
        known = FilterIndex(np.array(self.facts))
        return LinkQueries(*Queries.of(np.array(self.test)), np.array(self.candidates), known)

    def ranks(self, table):
        return [slow_rank(*query, self.candidates, self.facts, table.score) for query in self.queries]


@st.composite
def worlds(draw):
    entity = st.integers(0, ENTITIES - 1)
    triple = st.tuples(entity, st.integers(0, RELATIONS - 1), entity)
    train, test = (
        draw(st.lists(triple, min_size=1, max_size=40)),
        draw(st.lists(triple, min_size=1, max_size=6)),
    )
    return World(train, test, sorted({*entities_of(test), *draw(st.sets(entity))}))


generators = st.integers(0, 1000).map(np.random.default_rng)
tied = generators.map(lambda rng: Table(rng.choice(TIED, SHAPE)))
untied = generators.map(lambda rng: Table(rng.permutation(np.prod(SHAPE)).reshape(SHAPE)))
blocks = st.sampled_from([1, 20, 1 << 22])


def test_ranks_and_metrics_by_hand():
    # 0 is ahead; 1 and 5 are true too; 2 and 4 are level.
    assert tail_query(3, 7, others=[1, 5]).ranks(of_tails(9, 9, 5, 5, 5, 5, 1)).tolist() == [3]
    for constant in (0, -np.inf, np.inf):
        assert tail_query(7, 100).ranks(of_tails(*[constant] * 100)).tolist() == [50.5]
    assert rank_metrics(np.array([1, 1.5, 3, 10.5])) == pytest.approx(
        {"mrr": (2 + 2 / 21) / 4, "mr": 4, "hits_at_1": 0.25, "hits_at_3": 0.75, "hits_at_10": 0.75}
    )


@given(worlds(), tied, blocks)
def test_filtered_ranks_whatever_the_block_size(world, table, block):
    done = []
    with patch.object(ranking, "SCORE_BATCH_SIZE", block):
        assert world.asked.ranks(table, done.append).tolist() == world.ranks(table)
    assert sum(done) == len(world.queries)
    assert max(done) * len(world.candidates) <= max(block, len(world.candidates))


@given(worlds(), tied, blocks)
def test_relation_ranks(world, table, block):
    with patch.object(ranking, "SCORE_BATCH_SIZE", block):
        ranks = relation_ranks(table, np.array(world.test), RELATIONS, np.array(world.facts))
    assert ranks.tolist() == [
        slow_rank(triple, "relation", range(RELATIONS), world.facts, table.score) for triple in world.test
    ]


@given(worlds(), tied)
def test_ranks_among_the_relations_own_targets(world, table):
    done, expected = [], []
    ranks, competitors = world.asked.ranks_among_targets(table, np.array(world.train), done.append)
    for triple, side in world.queries:
        targets = {answer_of(known, side) for known in world.train if known[1] == triple[1]}
        rank = slow_rank(triple, side, targets, world.facts, table.score)
        found = rank, len(rivals_of(triple, side, targets, world.facts))
        expected.append(found if answer_of(triple, side) in targets else (np.inf, 0))
    assert list(zip(ranks, competitors, strict=True)) == expected
    assert sum(done) == len(expected)


@given(worlds(), untied, tied, st.integers(1, ENTITIES + 2), blocks)
def test_reranking_reorders_the_list_and_leaves_the_rest(world, first, second, length, block):
    with patch.object(ranking, "SCORE_BATCH_SIZE", block):
        after, before, listed = outcome(world.asked, first, second, length)
    assert before.tolist() == world.ranks(first)
    assert listed.tolist() == (before <= length).tolist()
    for rank, earlier, (triple, side) in zip(after, before, world.queries, strict=True):
        competitors = [
            completed(triple, side, one) for one in rivals_of(triple, side, world.candidates, world.facts)
        ]
        best = sorted([triple, *competitors], key=first.score, reverse=True)[:length]
        assert rank == (
            rank_of(triple, {one: second.score(one) for one in best}) if triple in best else earlier
        )


@given(worlds(), tied, tied, st.integers(0, 3))
def test_a_list_as_long_as_the_candidates_is_a_full_ranking(world, first, second, spare):
    after, _, listed = outcome(world.asked, first, second, len(world.candidates) + spare)
    assert after.tolist() == world.ranks(second)
    assert listed.all()


@given(st.lists(st.sampled_from(TIED), min_size=2, max_size=30), st.integers(1, 8))
def test_ties_never_put_the_gold_answer_on_the_list(scores, length):
    count, lists, outcomes = len(scores), set(), []
    for gold in range(count):
        oracle = of_tails(*(np.arange(count) == gold))
        outcomes.append(reranked(tail_query(gold, count), of_tails(*scores), oracle, length))
        lists.add(frozenset(tail for _, _, tail in oracle.asked))
    [chosen] = lists
    rest = {tail: score for tail, score in enumerate(scores) if tail not in chosen}
    assert len(chosen) == min(length, count)
    assert min(scores[tail] for tail in chosen) >= max(rest.values(), default=-np.inf)
    assert [(after, listed) for after, _, listed in outcomes] == [
        (1, True) if gold in chosen else (length + rank_of(gold, rest), False) for gold in range(count)
    ]


def test_reranking_by_hand():
    first, second = of_tails(9, 8, 7, 6, 1, 1), of_tails(9, 1, 2, 2, 99, 0)
    # 0 is true too, so the list of three is 1, 2 and 3.
    assert reranked(tail_query(3, 6, others=[0]), first, second, 3) == (1.5, 3, True)
    assert reranked(tail_query(1, 6, others=[0]), first, second, 3) == (3, 1, True)
    assert reranked(tail_query(4, 6, others=[0]), first, second, 3) == (4.5, 4.5, False)


@pytest.mark.parametrize("index", range(3), ids=["gold", "filtered", "competitor"])
def test_nan_is_an_error(index):
    scores = np.where(np.arange(3) == index, np.nan, 1)
    asked, bad, good = tail_query(0, 3, others=[1]), of_tails(*scores), of_tails(3, 2, 1)
    facts = np.array([(0, 0, 0), (0, 1, 0)])
    for attempt in (
        lambda: asked.ranks(bad),
        lambda: reranked(asked, bad, good, 3),
        lambda: reranked(asked, good, bad, 3),
        lambda: asked.ranks_among_targets(bad, np.array([(1, 0, tail) for tail in range(3)])),
        lambda: relation_ranks(Table(scores.reshape(1, 3, 1)), facts[:1], 3, facts),
        lambda: fit_thresholds(scores, np.ones(3, dtype=bool), np.zeros(3, dtype=int), 1),
    ):
        with pytest.raises(ValueError, match="NaN"):
            attempt()


@pytest.mark.parametrize("lowest", [-7.0, -np.inf])
@given(data=st.data())
def test_no_threshold_is_more_accurate(lowest, data):
    values = np.float32([lowest, -1, 0, 1, np.nextafter(np.float32(1), np.float32(2))])
    pairs = data.draw(st.lists(st.tuples(st.sampled_from(list(values)), st.booleans()), min_size=1))

    def right(threshold):
        return sum((float(score) > threshold) == label for score, label in pairs)

    scores, labels = map(np.array, zip(*pairs, strict=True))
    assert right(best_threshold(scores, labels)) == max(map(right, [-np.inf, *values.tolist()]))


def test_a_rare_or_absent_relation_takes_the_overall_threshold():
    common, few = MIN_RELATION_TRIPLES, MIN_RELATION_TRIPLES - 1
    groups = [(0, 1, False, 3 * common), (0, 3, True, 3 * common), (1, 10, False, 1), (1, 20, True, few)]
    groups += [(2, 10, False, 1), (2, 20, True, few - 1)]
    *columns, counts = zip(*groups, strict=True)
    relations, scores, labels = (np.repeat(column, counts) for column in columns)
    assert fit_thresholds(scores, labels, relations, 4).tolist() == [2, 15, 2, 2]


@pytest.mark.parametrize("width", [1, 7, 49])
def test_ranking_in_chunks_gives_the_same_ranks_ties_included(width):
    rng = np.random.default_rng(width)
    table = np.where(rng.random((50, 3, 50)) < 0.1, -np.inf, rng.integers(6, size=(50, 3, 50)))

    class Table(Scorer):
        def _triples(self, triples):
            return table[tuple(triples.T)]

    facts = rng.integers([50, 3, 50], size=(900, 3))
    whole = LinkQueries(*Queries.of(facts[:200]), np.arange(50), FilterIndex(facts)).ranks(scorer := Table())
    scorer.candidate_batch_size = width
    np.testing.assert_array_equal(LinkQueries.of(facts[:200], np.arange(50), facts).ranks(scorer), whole)
