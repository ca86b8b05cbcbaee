"""Random walks along given sequences of directed relations, as sparse matrix products."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from kgmodels.data.queries import Queries
from kgmodels.data.sparse import SparseMatrix, sparse_matrix

MAX_FAN_OUT = 500
"""After its first step, a walk does not leave an entity that has more edges than this of the relation."""

Body = tuple[int, ...]
"""The body of a path rule: the directed relations to follow, in order."""


def _normalise_rows(counts: SparseMatrix) -> SparseMatrix:
    probabilities = counts.copy()
    probabilities.data /= np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
    return probabilities


class RandomWalks:
    """A graph with each triple as an edge in both directions, and each relation's transition matrix."""

    def __init__(self, triples: np.ndarray, entity_count: int, undirected_relation_count: int) -> None:
        queries, answers = Queries.of(triples)
        order = np.argsort(queries.directed_relation, kind="stable")
        self.sources, self.targets = queries.anchor[order], answers[order]
        self.relations = queries.directed_relation[order]
        self.entity_count, self.relation_count = entity_count, 2 * undirected_relation_count
        self._starts = np.searchsorted(self.relations, np.arange(self.relation_count + 1))
        self._transitions: dict[tuple[int, bool], SparseMatrix] = {}
        self._empty = sparse_matrix((1, 1), dtype=np.float32)

    def matrix(self, sources: np.ndarray, targets: np.ndarray) -> SparseMatrix:
        """Return the adjacency matrix [E, E] of the given edges."""
        ends = sources.astype(np.int32), targets.astype(np.int32)
        return sparse_matrix(
            (np.ones(len(sources), np.float32), ends), (self.entity_count, self.entity_count)
        )

    def edges(self, relation: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the sources and the targets of a relation's edges."""
        rows = slice(*self._starts[relation : relation + 2])
        return self.sources[rows], self.targets[rows]

    @cached_property
    def adjacency(self) -> SparseMatrix:
        """The number of edges [E, E], of any relation, between two entities."""
        return self.matrix(self.sources, self.targets)

    @cached_property
    def any_transition(self) -> SparseMatrix:
        """The transition probabilities [E, E] of a step along any edge."""
        return _normalise_rows(self.adjacency)

    def transition(self, relation: int, is_first_step: bool = True) -> SparseMatrix:
        """Return the transition probabilities [E, E] of a relation. Only a first step may leave a hub."""
        if (relation, is_first_step) not in self._transitions:
            self.set_edges(relation, *self.edges(relation))
        return self._transitions[relation, is_first_step]

    def set_edges(self, relation: int, sources: np.ndarray, targets: np.ndarray) -> None:
        """Make a relation's transitions follow these edges alone. Rule mining hides triples this way."""
        first = later = _normalise_rows(self.matrix(sources, targets))
        if not (is_kept := np.bincount(sources)[sources] <= MAX_FAN_OUT).all():
            later = _normalise_rows(self.matrix(sources[is_kept], targets[is_kept]))
        self._transitions[relation, True], self._transitions[relation, False] = first, later

    def walk(
        self, anchors: np.ndarray, bodies: Sequence[Body]
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Follow each body from the anchors [Q]. No walk returns to its start.

        Yields:
            For each body that reaches an entity: its index, the cells that it reaches in a flattened [Q, E]
            array, and their probabilities.
        """
        # In sorted order, bodies with a common prefix share its products.
        prefix: list[tuple[int, SparseMatrix]] = []
        for index in sorted(range(len(bodies)), key=bodies.__getitem__):
            body = bodies[index]
            while [relation for relation, _ in prefix] != list(body[: len(prefix)]):
                prefix.pop()
            for relation in body[len(prefix) :]:
                prefix.append((relation, self._step(prefix[-1][1] if prefix else None, relation, anchors)))
            if (reached := prefix[-1][1]).nnz:
                rows = np.repeat(np.arange(len(anchors)) * self.entity_count, np.diff(reached.indptr))
                yield index, rows + reached.indices, reached.data

    def _step(self, reached: SparseMatrix | None, relation: int, anchors: np.ndarray) -> SparseMatrix:
        """Advance the probabilities `reached` [Q, E] by one step, or take the first step from the anchors."""
        transition = self.transition(relation, reached is None)
        current = anchors if reached is None else reached.indices
        # Most of a single query's walks end here, and even an empty product takes SciPy a while.
        if np.array_equal(transition.indptr[current], transition.indptr[current + 1]):
            return self._empty
        result = transition[anchors] if reached is None else reached @ transition
        result.data[result.indices == np.repeat(anchors, np.diff(result.indptr))] = 0
        result.eliminate_zeros()
        return result

    def grounding(self, start: int, body: Body, end: int) -> list[int]:
        """Return the entities along one path that `walk` finds, without repeating an entity if possible."""

        def successors(entity: int, relation: int, is_first_step: bool) -> list[int]:
            transition = self.transition(relation, is_first_step)
            targets = transition.indices[slice(*transition.indptr[entity : entity + 2])]
            return [target for target in targets.tolist() if target != start]

        # A backward pass comes first, so that the forward search meets no dead end.
        reaching_end = [{end}]
        for relation in body[:0:-1]:
            incoming = self.transition(relation, False)[:, sorted(reaching_end[0])]
            reaching_end.insert(0, set(np.flatnonzero(np.diff(incoming.indptr)).tolist()) - {start})
        path = [start]
        for relation, allowed in zip(body, reaching_end, strict=True):
            choices = allowed.intersection(successors(path[-1], relation, len(path) == 1))
            path.append(min(choices, key=lambda entity: (entity in path or entity == end, entity)))
        return path
