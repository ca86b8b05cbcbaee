"""Corrupted triples. Training draws them from training entities, and checks them against training triples."""

from collections.abc import Callable

import numpy as np

from kgmodels.data.graph import Graph
from kgmodels.data.queries import FilterIndex, Queries

REDRAWS = 20


def hashed(*parts: np.ndarray | int) -> np.ndarray:
    """Random-looking numbers that depend on the parts alone (the mixing function of SplitMix64)."""
    state = np.zeros(1, dtype=np.uint64)
    for part in parts:
        state = state + np.asarray(part).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    return (state >> np.uint64(1)).astype(np.int64)


def false_answers(
    queries: Queries, true: FilterIndex, draw: Callable[[np.ndarray, int], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """An entity for each query, and whether it is false: where nearly all are true, the search gives up.

    `draw` takes the rows that still need one, and the number of the attempt.
    """
    rows = np.arange(len(queries.anchor))
    entities, usable = np.zeros_like(rows), np.ones(len(rows), dtype=bool)
    for attempt in range(REDRAWS):
        entities[rows] = draw(rows, attempt)
        rows = rows[true.contains(queries.take(rows), entities[rows])]
        if not len(rows):
            break
    usable[rows] = False
    return entities, usable


def corruptions(
    triples: np.ndarray, true: FilterIndex, pool: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each triple with its head or its tail drawn from the pool, unless no false one is found."""
    queries = Queries.of(triples)[0].take(2 * np.arange(len(triples)) + rng.integers(2, size=len(triples)))
    entities, usable = false_answers(queries, true, lambda rows, _: rng.choice(pool, len(rows)))
    return queries.to_triples(entities)[usable]


def own_negatives(
    graph: Graph, queries: Queries, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Uniform entities [Q, count] for each query, and which are usable."""
    repeated = queries.take(np.arange(len(queries.anchor)).repeat(count))
    entities, usable = false_answers(
        repeated, graph.filter_index, lambda rows, _: rng.integers(len(graph.entities), size=len(rows))
    )
    return entities.reshape(-1, count), usable.reshape(-1, count)


def usable_in_pool(graph: Graph, queries: Queries, answers: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """[Q, P]: which of a sorted pool of entities are false answers to each query."""
    usable = pool != answers[:, None]
    usable[graph.filter_index.true_cells(queries, pool)] = False
    return usable


def random_pool(entities: np.ndarray | int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` distinct entities, sorted."""
    available = entities if isinstance(entities, int) else len(entities)
    return np.sort(rng.choice(entities, min(count, available), replace=False))
