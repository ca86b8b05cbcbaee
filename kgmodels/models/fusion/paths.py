"""Walking a graph along roles. Role 2r follows relation r from head to tail, and role 2r + 1 goes back."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from kgmodels.data.queries import Queries
from kgmodels.data.sparse import SparseMatrix, sparse_matrix

MAX_FAN_OUT = 500
"""After its first step, a path does not leave an entity that has more edges than this in the role."""

Body = tuple[int, ...]


def _spread(counts: SparseMatrix) -> SparseMatrix:
    """Each row's weight of 1, shared among its cells."""
    shares = counts.copy()
    shares.data /= np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
    return shares


class Paths:
    def __init__(self, triples: np.ndarray, entities: int, relations: int) -> None:
        queries, answers = Queries.of(triples)
        order = np.argsort(queries.directed_relation, kind="stable")
        self.sources, self.roles, self.targets = (
            queries.anchor[order],
            queries.directed_relation[order],
            answers[order],
        )
        self.starts = np.searchsorted(self.roles, np.arange(2 * relations + 1))
        self.entities = entities
        self.steps: dict[tuple[int, bool], SparseMatrix] = {}
        self._empty = sparse_matrix((1, 1), dtype=np.float32)

    def matrix(self, sources: np.ndarray, targets: np.ndarray) -> SparseMatrix:
        ends = sources.astype(np.int32), targets.astype(np.int32)
        return sparse_matrix((np.ones(len(sources), np.float32), ends), (self.entities, self.entities))

    def pairs(self, role: int) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(*self.starts[role : role + 2])
        return self.sources[rows], self.targets[rows]

    @cached_property
    def neighbours(self) -> SparseMatrix:
        """[E, E]: how many edges join two entities, in any role."""
        return self.matrix(self.sources, self.targets)

    @cached_property
    def any_step(self) -> SparseMatrix:
        return _spread(self.neighbours)

    def step(self, role: int, is_first: bool = True) -> SparseMatrix:
        """[E, E]: the chance that a random walker takes each edge of the role."""
        if (role, is_first) not in self.steps:
            self.set_steps(role, *self.pairs(role))
        return self.steps[role, is_first]

    def set_steps(self, role: int, sources: np.ndarray, targets: np.ndarray) -> None:
        self.steps[role, True] = self.steps[role, False] = _spread(self.matrix(sources, targets))
        if not (is_narrow := np.bincount(sources)[sources] <= MAX_FAN_OUT).all():
            self.steps[role, False] = _spread(self.matrix(sources[is_narrow], targets[is_narrow]))

    def walk(
        self, anchor: np.ndarray, bodies: Sequence[Body]
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each body that leads anywhere: its place, the cells reached of a flat [Q, E], their chances.

        No walk returns to its start. Bodies that begin alike share that work.
        """
        trail: list[tuple[int, SparseMatrix]] = []
        for place in sorted(range(len(bodies)), key=bodies.__getitem__):
            body = bodies[place]
            while [role for role, _ in trail] != list(body[: len(trail)]):
                trail.pop()
            for role in body[len(trail) :]:
                trail.append((role, self._onward(trail[-1][1] if trail else None, role, anchor)))
            if (reached := trail[-1][1]).nnz:
                rows = np.repeat(np.arange(len(anchor)) * self.entities, np.diff(reached.indptr))
                yield place, rows + reached.indices, reached.data

    def _onward(self, reached: SparseMatrix | None, role: int, anchor: np.ndarray) -> SparseMatrix:
        step, here = self.step(role, reached is None), anchor if reached is None else reached.indices
        # Most of a single query's walks end here, and even an empty product takes SciPy a while.
        if np.array_equal(step.indptr[here], step.indptr[here + 1]):
            return self._empty
        onward = step[anchor] if reached is None else reached @ step
        onward.data[onward.indices == np.repeat(anchor, np.diff(onward.indptr))] = 0
        onward.eliminate_zeros()
        return onward

    def route(self, start: int, body: Body, end: int) -> list[int]:
        """The entities along one path that `walk` finds, if possible without a repeat."""

        def onward(entity: int, role: int, is_first: bool) -> list[int]:
            step = self.step(role, is_first)
            return [
                one for one in step.indices[slice(*step.indptr[entity : entity + 2])].tolist() if one != start
            ]

        # Back from the end first, so that the search forwards meets no dead end.
        leading = [{end}]
        for role in body[:0:-1]:
            before = self.step(role, False)[:, sorted(leading[0])]
            leading.insert(0, set(np.flatnonzero(np.diff(before.indptr)).tolist()) - {start})
        route = [start]
        for role, allowed in zip(body, leading, strict=True):
            choices = allowed.intersection(onward(route[-1], role, len(route) == 1))
            route.append(min(choices, key=lambda one: (one in route or one == end, one)))
        return route
