"""The lists of true and false answers that ConMask's list-wise loss ranks.

Content depends on the relation, so the unit of work is a pair of a relation and an entity. A pair is one
integer, `relation << 32 | entity`.
"""

from typing import NamedTuple

import numpy as np

from kgmodels.data.graph import Graph
from kgmodels.data.negative_sampling import per_query_negatives, random_pool, usable_in_pool
from kgmodels.data.queries import Queries
from kgmodels.data.sorted_index import find_sorted

SHARED_NEGATIVES_PER_QUERY = 4


class Lists(NamedTuple):
    """For each of Q queries, P true answers and then some false ones.

    Attributes:
        queries: The queries [Q].
        entities: The answers [Q, L].
        usable: Which answers [Q, L] take part in the softmax.
        corrections: What is added to each score [Q, L]: the log of how many entities an answer stands for.
        targets: The weights [Q, P] of the true answers in the loss. They sum to Q.
    """

    queries: Queries
    entities: np.ndarray
    usable: np.ndarray
    corrections: np.ndarray
    targets: np.ndarray


def join_pairs(relations: np.ndarray, entities: np.ndarray) -> np.ndarray:
    """Return the pairs of relations and entities."""
    return relations.astype(np.int64) << 32 | entities


def split_pairs(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs' entities and relations."""
    return pairs & 0xFFFFFFFF, pairs >> 32


def sampled_lists(
    graph: Graph, triples: np.ndarray, positives: int, negatives: int, shared: bool, rng: np.random.Generator
) -> Lists:
    """Return the paper's lists: each triple's head or tail query, with random true and false answers."""
    queries, answers = Queries.of(triples)
    chosen = 2 * np.arange(len(triples)) + (rng.random(len(triples)) > 0.5)
    queries, answers = queries.take(chosen), answers[chosen]
    # Positives are redrawn among the training answers. A validation triple keeps its own answer.
    trained = np.flatnonzero(graph.filter_index.contains(queries, answers))
    true = np.tile(answers[:, None], positives)
    for column in true.T:
        column[trained] = graph.filter_index.sample(queries.take(trained), rng)
    false, usable = (
        _shared_negatives(graph, queries, answers, negatives, rng)
        if shared
        else per_query_negatives(graph, queries, negatives, rng)
    )
    # An answer that is drawn twice would compete with itself.
    is_first = ~np.tril(true[:, :, None] == true[:, None], -1).any(axis=2)
    entities, targets = np.hstack([true, false]), is_first / is_first.sum(axis=1, keepdims=True)
    return Lists(queries, entities, np.hstack([is_first, usable]), np.zeros(entities.shape), targets)


def _shared_negatives(
    graph: Graph, queries: Queries, answers: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    negatives = np.tile(answers[:, None], count)
    usable = np.zeros(negatives.shape, dtype=bool)
    for relation in np.unique(queries.relation):
        rows = np.flatnonzero(queries.relation == relation)
        pool = random_pool(len(graph.entities), min(count, SHARED_NEGATIVES_PER_QUERY * len(rows)), rng)
        negatives[rows, : len(pool)] = pool
        usable[rows, : len(pool)] = usable_in_pool(graph, queries.take(rows), answers[rows], pool)
    return negatives, usable


def in_batch_lists(graph: Graph, triples: np.ndarray, negatives: int, rng: np.random.Generator) -> Lists:
    """Return all the lists that the triples' own pairs, and a few random ones, can fill.

    Every training triple between two of the pairs gives both of its queries, and the relation's other pairs
    are their false answers. Frequent entities are in a batch more often, so answers and triples are weighted
    by the inverse of that chance. The loss then estimates a softmax over all entities, for uniform triples.

    Args:
        graph: The training graph.
        triples: A uniform sample [B, 3] of training triples, or validation triples.
        negatives: How many random entities each relation of the batch gains.
        rng: Draws them.
    """
    drawn, relations = len(triples), np.unique(triples[:, 1])
    pools = np.stack([random_pool(len(graph.entities), negatives, rng) for _ in relations])
    pairs = np.union1d(join_pairs(triples[:, [1]], triples[:, [0, 2]]), join_pairs(relations[:, None], pools))
    pair_entities, pair_relations = split_pairs(pairs)
    degrees = _pair_degrees(graph, pair_entities, pair_relations)

    def chance(degrees: np.ndarray) -> np.ndarray:
        """Return the probability that a pair with this many triples is in a batch."""
        missed = (1 - degrees / len(graph.triples)) ** drawn
        return 1 - missed * (1 - pools.shape[1] / len(graph.entities))

    weights = np.ones(drawn)
    if graph.filter_index.contains(*Queries.of(triples)).all():
        heads, tails = _edges(graph, pairs)
        triples = np.stack([pair_entities[heads], pair_relations[heads], pair_entities[tails]], axis=1)
        # A triple is here if it was drawn, or if other draws brought both of its ends.
        itself, others = min(1.0, drawn / len(graph.triples)), chance(degrees - 1)
        weights = 1 / (itself + (1 - itself) * others[heads] * np.where(heads == tails, 1, others[tails]))

    queries, answers = Queries.of(triples)
    starts, stops = (np.searchsorted(pair_relations, queries.relation, side) for side in ("left", "right"))
    columns = starts[:, None] + np.arange((stops - starts).max())
    usable = columns < stops[:, None]
    columns = np.where(usable, columns, starts[:, None])
    false = pair_entities[columns]
    usable &= false != answers[:, None]
    rows, known = graph.filter_index.index.values(queries.keys)
    places, found = find_sorted(join_pairs(queries.relation[rows], known), pairs)
    usable[rows[found], (places - starts[rows])[found]] = False
    # A query's own entity is always in its batch.
    corrections = np.where(false == queries.anchor[:, None], 0, -np.log(chance(degrees))[columns])
    targets = (weights / weights.mean()).repeat(2)[:, None]
    return _answer_first(queries, answers, false, usable, corrections, targets)


def entity_degrees(graph: Graph) -> np.ndarray:
    """Count the training triples [E] that each entity is in."""
    heads, _, tails = graph.triples.T
    return np.bincount(np.concatenate([heads, tails[heads != tails]]), minlength=len(graph.entities))


def across_relations(graph: Graph, degrees: np.ndarray, lists: Lists, drawn: int, negatives: int) -> Lists:
    """Return `in_batch_lists` with every entity of the batch as a false answer, whatever its relation.

    Args:
        graph: The training graph.
        degrees: Its `entity_degrees`.
        lists: What `in_batch_lists` returned.
        drawn: How many triples it was given.
        negatives: How many random entities it added to each relation.
    """
    answers, pool = lists.entities[:, 0], np.unique(lists.entities)
    random_share, relations = min(1, negatives / len(graph.entities)), np.unique(lists.queries.relation)
    missed = (1 - degrees[pool] / len(graph.triples)) ** drawn * (1 - random_share) ** len(relations)
    corrections = np.where(pool == lists.queries.anchor[:, None], 0, -np.log1p(-missed))
    false = np.broadcast_to(pool, corrections.shape)
    usable = usable_in_pool(graph, lists.queries, answers, pool)
    return _answer_first(lists.queries, answers, false, usable, corrections, lists.targets)


def _answer_first(
    queries: Queries,
    answers: np.ndarray,
    false: np.ndarray,
    usable: np.ndarray,
    corrections: np.ndarray,
    targets: np.ndarray,
) -> Lists:
    """Return the lists of one true answer each, given the false answers and their other fields."""
    entities, column = np.hstack([answers[:, None], false]), [(0, 0), (1, 0)]
    usable = np.pad(usable, column, constant_values=True)
    return Lists(queries, entities, usable, np.pad(corrections, column), targets)


def without_self_loops(graph: Graph, lists: Lists) -> Lists:
    """Return the lists without a query's own entity as a false answer, unless its relation is reflexive."""
    anchors, relations, _ = lists.queries
    is_kept = (lists.entities != anchors[:, None]) | graph.reflexive[relations, None]
    is_kept[:, : lists.targets.shape[1]] = True
    return lists._replace(usable=lists.usable & is_kept)


def _pair_degrees(graph: Graph, entities: np.ndarray, relations: np.ndarray) -> np.ndarray:
    """Count each entity's training triples in its relation."""
    sides = [Queries(entities, relations, np.full(len(entities), side)) for side in (False, True)]
    spans = [graph.filter_index.index.spans(side.keys) for side in sides]
    return sum(stops - starts for starts, stops in spans) - graph.filter_index.contains(sides[0], entities)


def _edges(graph: Graph, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the head and the tail of each training triple between the sorted pairs."""
    queries = Queries(*split_pairs(pairs), np.zeros(len(pairs), dtype=bool))
    heads, entities = graph.filter_index.index.values(queries.keys)
    tails, found = find_sorted(join_pairs(queries.relation[heads], entities), pairs)
    return heads[found], tails[found]
