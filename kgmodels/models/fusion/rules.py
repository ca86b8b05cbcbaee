"""Path rules: found between the ends of training triples, and tried on triples that are hidden from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kgmodels.data.sorted_index import SortedIndex
from kgmodels.models.fusion.paths import Body, Paths

EDGES_TRIED = 24
"""At each end of a triple, in the search for its paths."""
FOLDS = 3
DOUBT = 5
"""Wrong guesses that every rule is charged in advance, so that a rare one is not trusted."""
MIN_CONFIDENCE = 1e-3
CELL_BATCH_SIZE = 1 << 23
# Budgets for the whole graph, and the least and most that one role gets of each.
TRIPLES_HIDDEN, BODIES_TRIED = (300_000, 300, 3000), (40_000, 60, 240)


@dataclass(frozen=True)
class Rule:
    """Who follows the roles of `body` from a query's entity may reach an answer to `role`."""

    role: int
    body: Body
    hits: int
    guesses: int
    arrivals: float
    """The share of random walkers that reached a hidden answer."""

    @property
    def confidence(self) -> float:
        return self.hits / (self.guesses + DOUBT)


class _Search:
    """Finds paths between two entities by meeting in the middle, from a bounded sample of their edges."""

    def __init__(self, paths: Paths, rng: np.random.Generator) -> None:
        self.paths, self.rng = paths, rng
        self.between = SortedIndex(paths.sources << 32 | paths.targets, paths.roles)
        self.order = np.lexsort((rng.random(len(paths.sources)), paths.sources))
        self.degrees = np.bincount(paths.sources, minlength=paths.entities)
        self.starts = self.degrees.cumsum() - self.degrees

    def _edges(self, entities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Roles and far ends [N, EDGES_TRIED], and which are real."""
        degrees, turns = self.degrees[entities, None], np.arange(EDGES_TRIED)
        edges = self.order[self.starts[entities, None] + (self.rng.integers(degrees) + turns) % degrees]
        return self.paths.roles[edges], self.paths.targets[edges], turns < degrees

    def bodies(
        self, role: int, anchor: np.ndarray, answers: np.ndarray, steps: int, count: int
    ) -> list[Body]:
        """The commonest of each length. A path through hubs says little, so it counts for less."""
        first, near, is_near = self._edges(anchor)
        last, far, is_far = self._edges(answers)
        is_near &= (near != anchor[:, None]) & (near != answers[:, None])
        is_far &= (far != anchor[:, None]) & (far != answers[:, None])
        weights = (1.0 + self.degrees) ** -0.5

        pair, only = self.between.values(anchor << 32 | answers)
        found = _commonest(
            pair[only != role], [only[only != role]], np.ones(np.sum(only != role)), count // 4
        )
        if steps > 1:
            pair, turn = is_near.nonzero()
            rows, second = self.between.values(near[pair, turn] << 32 | answers[pair])
            at = pair[rows], turn[rows]
            found += _commonest(
                at[0], [first[at], second], weights[near[at]], (count - len(found)) // (steps - 1)
            )
        if steps > 2:
            pair, turn, back = (is_near[:, :, None] & is_far[:, None]).nonzero()
            rows, second = self.between.values(near[pair, turn] << 32 | far[pair, back])
            at, to = (pair[rows], turn[rows]), (pair[rows], back[rows])
            roles = [first[at], second, last[to] ^ 1]
            found += _commonest(at[0], roles, weights[near[at]] * weights[far[to]], count - len(found))
        return found


def _commonest(pairs: np.ndarray, roles: list[np.ndarray], weights: np.ndarray, count: int) -> list[Body]:
    """A body counts once for each pair that it joins."""
    if not len(pairs):
        return []
    shape = [int(column.max()) + 1 for column in roles]
    codes, bodies = np.unique(np.ravel_multi_index(roles, shape), return_inverse=True)
    _, once = np.unique(bodies << 32 | pairs, return_index=True)
    best = np.argsort(-np.bincount(bodies[once], weights[once] ** 0.5), kind="stable")[:count]
    return list(map(tuple, np.stack(np.unravel_index(codes[best], shape), axis=1).tolist()))


def _tally(paths: Paths, role: int, hidden: np.ndarray, bodies: list[Body]) -> np.ndarray:
    """[bodies, 4]: hits and guesses among the answers not known, and the same weighted by their chances."""
    sources, targets = paths.pairs(role)
    is_kept = np.ones(len(sources), dtype=bool)
    is_kept[hidden] = False
    paths.set_steps(role, sources[is_kept], targets[is_kept])
    paths.set_steps(role ^ 1, targets[is_kept], sources[is_kept])
    truths = paths.matrix(sources[hidden], targets[hidden])
    asked, size = np.unique(sources[hidden]), max(1, CELL_BATCH_SIZE // paths.entities)
    tally = np.zeros((len(bodies), 4))
    for anchor in np.split(asked, range(size, len(asked), size)):
        status = np.ones((len(anchor), paths.entities), dtype=np.int8)
        status[paths.step(role)[anchor].nonzero()] = 0
        status[truths[anchor].nonzero()] = 2
        for place, cells, chances in paths.walk(anchor, bodies):
            found = status.take(cells)
            is_hit, is_guess = found == 2, found > 0
            tally[place] += is_hit.sum(), is_guess.sum(), chances[is_hit].sum(), chances[is_guess].sum()
    paths.set_steps(role, sources, targets)
    paths.set_steps(role ^ 1, targets, sources)
    return tally


def mine_rules(
    paths: Paths, steps: int, rng: np.random.Generator, advance: Callable[[int], None]
) -> list[Rule]:
    """Each role's rules, the most confident first."""
    roles = len(paths.starts) - 1
    most, count = (min(max(total // roles, low), high) for total, low, high in (TRIPLES_HIDDEN, BODIES_TRIED))
    search, rules = _Search(paths, rng), []
    for role in range(roles):
        sources, targets = paths.pairs(role)
        order = rng.permutation(len(sources))
        # Bodies are chosen on other triples than they are tried on, where there are enough.
        sought = order[-most:]
        bodies = search.bodies(role, sources[sought], targets[sought], steps, count)
        folds = [order[:most]] if len(order) >= FOLDS * most else np.array_split(order[:most], FOLDS)
        tally = np.sum([_tally(paths, role, fold, bodies) for fold in folds if len(fold)], axis=0)
        found = [
            Rule(role, body, int(hits), int(guesses), arrived / (walked + DOUBT))
            for body, (hits, guesses, arrived, walked) in zip(bodies, tally.tolist(), strict=True)
        ]
        found = [rule for rule in found if rule.confidence >= MIN_CONFIDENCE]
        rules += sorted(found, key=lambda rule: (-rule.confidence, len(rule.body)))
        advance(1)
    return rules


def fire(paths: Paths, rules: list[Rule], anchor: np.ndarray) -> np.ndarray:
    """[4, Q, E]: the best and summed confidence of the rules that reach each entity, and of their walks."""
    found = np.zeros((4, len(anchor) * paths.entities), dtype=np.float32)
    best, total, best_walk, walks = found
    for place, cells, chances in paths.walk(anchor, [rule.body for rule in rules]):
        confidence, arrivals = (
            np.float32(rules[place].confidence),
            np.float32(rules[place].arrivals) * chances,
        )
        np.maximum.at(best, cells, confidence)
        np.add.at(total, cells, confidence)
        np.maximum.at(best_walk, cells, arrivals)
        np.add.at(walks, cells, arrivals)
    return found.reshape(4, len(anchor), -1)


def rules_as_array(rules: list[Rule], steps: int) -> np.ndarray:
    """[N, 4 + steps]: role, hits, guesses, arrivals, and the body, filled up with -1."""
    rows = [
        (rule.role, rule.hits, rule.guesses, rule.arrivals, *rule.body, *[-1] * (steps - len(rule.body)))
        for rule in rules
    ]
    return np.array(rows, dtype=np.float64).reshape(-1, 4 + steps)


def rules_from_array(rows: np.ndarray) -> list[Rule]:
    return [
        Rule(int(role), tuple(int(step) for step in body if step >= 0), int(hits), int(guesses), arrivals)
        for role, hits, guesses, arrivals, *body in rows.tolist()
    ]
