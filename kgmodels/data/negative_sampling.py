"""Negative sampling. Training draws from training entities, and filters by training triples alone."""

from collections.abc import Callable

import numpy as np

from kgmodels.data.graph import Graph
from kgmodels.data.queries import FilterIndex, Queries

MAX_ATTEMPTS = 20


def hashed(*keys: np.ndarray | int) -> np.ndarray:
    """Return pseudo-random integers that depend only on the keys (the mixing function of SplitMix64)."""
    state = np.zeros(1, dtype=np.uint64)
    for key in keys:
        state = state + np.asarray(key).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    return (state >> np.uint64(1)).astype(np.int64)


def false_answers(
    queries: Queries, known: FilterIndex, draw: Callable[[np.ndarray, int], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Draw a false answer to each query by rejection sampling.

    Args:
        queries: The queries [Q].
        known: The true answers, which are rejected.
        draw: Takes the rows that still need an entity and the attempt's number, and returns entities.

    Returns:
        The entities [Q], and whether each is false. Where nearly all entities are true, the search gives up.
    """
    rows = np.arange(len(queries.anchor))
    entities, usable = np.zeros_like(rows), np.ones(len(rows), dtype=bool)
    for attempt in range(MAX_ATTEMPTS):
        entities[rows] = draw(rows, attempt)
        rows = rows[known.contains(queries.take(rows), entities[rows])]
        if not len(rows):
            break
    usable[rows] = False
    return entities, usable


def corruptions(
    triples: np.ndarray, known: FilterIndex, pool: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Replace each triple's head or tail from the pool. A triple with no false corruption is dropped."""
    queries = Queries.of(triples)[0].take(2 * np.arange(len(triples)) + rng.integers(2, size=len(triples)))
    entities, usable = false_answers(queries, known, lambda rows, _: rng.choice(pool, len(rows)))
    return queries.to_triples(entities)[usable]


def per_query_negatives(
    graph: Graph, queries: Queries, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw uniform negatives [Q, count] for each query. Also return which of them are false answers."""
    repeated = queries.take(np.arange(len(queries.anchor)).repeat(count))
    entities, usable = false_answers(
        repeated, graph.filter_index, lambda rows, _: rng.integers(len(graph.entities), size=len(rows))
    )
    return entities.reshape(-1, count), usable.reshape(-1, count)


def usable_in_pool(graph: Graph, queries: Queries, answers: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Return which entities of a sorted, shared pool [P] are false answers to each query, as [Q, P]."""
    usable = pool != answers[:, None]
    usable[graph.filter_index.true_cells(queries, pool)] = False
    return usable


def random_pool(entities: np.ndarray | int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw up to `count` distinct entities, sorted."""
    available = entities if isinstance(entities, int) else len(entities)
    return np.sort(rng.choice(entities, min(count, available), replace=False))
