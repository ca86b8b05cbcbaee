"""Path rules: mining them, measuring their confidence on hidden training triples, and applying them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kgmodels.data.sorted_index import SortedIndex
from kgmodels.models.fusion.paths import Body, RandomWalks
from kgmodels.runtime import distributed

EDGES_SAMPLED = 24
"""At each end of a triple, in the search for the paths between its ends."""
FOLDS = 3
SMOOTHING = 5
"""Added to every confidence's denominator, so that a rule with few groundings is not trusted."""
MIN_CONFIDENCE = 1e-3
CELL_BATCH_SIZE = 1 << 23
# How many triples are hidden and bodies evaluated: in all, and at least and at most for one relation.
TRIPLE_BUDGET = 300_000, 300, 3000
BODY_BUDGET = 40_000, 60, 240


@dataclass(frozen=True)
class Rule:
    """A path rule: an entity that `body` leads to from the anchor may answer `relation`."""

    relation: int
    body: Body
    support: int
    """How many of the rule's predictions were hidden triples."""
    body_groundings: int
    """How many predictions it made, known triples aside."""
    walk_confidence: float
    """The confidence, with each prediction weighted by its random-walk probability."""

    @property
    def confidence(self) -> float:
        """The smoothed fraction of the rule's predictions that were right."""
        return self.support / (self.body_groundings + SMOOTHING)


class _BodySearch:
    """A bidirectional search for paths between two entities, over a bounded sample of their edges."""

    def __init__(self, walks: RandomWalks, rng: np.random.Generator) -> None:
        self.walks, self.rng = walks, rng
        self.between = SortedIndex(walks.sources << 32 | walks.targets, walks.relations)
        self.order = np.lexsort((rng.random(len(walks.sources)), walks.sources))
        self.degrees = np.bincount(walks.sources, minlength=walks.entity_count)
        self.starts = self.degrees.cumsum() - self.degrees

    def _sample_edges(self, entities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the relations and targets [N, EDGES_SAMPLED] of sampled edges, and their padding mask."""
        degrees, offsets = self.degrees[entities, None], np.arange(EDGES_SAMPLED)
        edges = self.order[self.starts[entities, None] + (self.rng.integers(degrees) + offsets) % degrees]
        return self.walks.relations[edges], self.walks.targets[edges], offsets < degrees

    def bodies(
        self, relation: int, anchors: np.ndarray, answers: np.ndarray, steps: int, count: int
    ) -> list[Body]:
        """Return up to `count` bodies, the most common of each length. Paths through hubs count less."""
        first, near, is_near = self._sample_edges(anchors)
        last, far, is_far = self._sample_edges(answers)
        is_near &= (near != anchors[:, None]) & (near != answers[:, None])
        is_far &= (far != anchors[:, None]) & (far != answers[:, None])
        weights = (1.0 + self.degrees) ** -0.5

        pair, direct = self.between.values(anchors << 32 | answers)
        is_other = direct != relation
        found = _most_common(pair[is_other], [direct[is_other]], np.ones(is_other.sum()), count // 4)
        if steps > 1:
            pair, near_slot = is_near.nonzero()
            rows, second = self.between.values(near[pair, near_slot] << 32 | answers[pair])
            at = pair[rows], near_slot[rows]
            found += _most_common(
                at[0], [first[at], second], weights[near[at]], (count - len(found)) // (steps - 1)
            )
        if steps > 2:
            pair, near_slot, far_slot = (is_near[:, :, None] & is_far[:, None]).nonzero()
            rows, second = self.between.values(near[pair, near_slot] << 32 | far[pair, far_slot])
            at, to = (pair[rows], near_slot[rows]), (pair[rows], far_slot[rows])
            relations = [first[at], second, last[to] ^ 1]
            found += _most_common(at[0], relations, weights[near[at]] * weights[far[to]], count - len(found))
        return found


def _most_common(
    pairs: np.ndarray, relations: list[np.ndarray], weights: np.ndarray, count: int
) -> list[Body]:
    """Return the `count` bodies of highest weight. A body counts once for each pair that it joins."""
    if not len(pairs):
        return []
    shape = [int(column.max()) + 1 for column in relations]
    codes, bodies = np.unique(np.ravel_multi_index(relations, shape), return_inverse=True)
    _, distinct = np.unique(bodies << 32 | pairs, return_index=True)
    best = np.argsort(-np.bincount(bodies[distinct], weights[distinct] ** 0.5), kind="stable")[:count]
    return list(map(tuple, np.stack(np.unravel_index(codes[best], shape), axis=1).tolist()))


def _evaluate_bodies(walks: RandomWalks, relation: int, hidden: np.ndarray, bodies: list[Body]) -> np.ndarray:
    """Hide some of a relation's edges, and count how well each body predicts them.

    Returns:
        For each body [bodies, 4]: its support, its groundings, and both weighted by walk probability.
    """
    sources, targets = walks.edges(relation)
    is_kept = np.ones(len(sources), dtype=bool)
    is_kept[hidden] = False
    walks.set_edges(relation, sources[is_kept], targets[is_kept])
    walks.set_edges(relation ^ 1, targets[is_kept], sources[is_kept])
    hidden_answers = walks.matrix(sources[hidden], targets[hidden])
    distinct_sources, size = np.unique(sources[hidden]), max(1, CELL_BATCH_SIZE // walks.entity_count)
    counts = np.zeros((len(bodies), 4))
    for anchors in np.split(distinct_sources, range(size, len(distinct_sources), size)):
        # 0 for a known answer, 2 for a hidden one, and 1 for any other entity.
        status = np.ones((len(anchors), walks.entity_count), dtype=np.int8)
        status[walks.transition(relation)[anchors].nonzero()] = 0
        status[hidden_answers[anchors].nonzero()] = 2
        for index, cells, probabilities in walks.walk(anchors, bodies):
            found = status.take(cells)
            is_correct, is_predicted = found == 2, found > 0
            counts[index, :2] += is_correct.sum(), is_predicted.sum()
            counts[index, 2:] += probabilities[is_correct].sum(), probabilities[is_predicted].sum()
    walks.set_edges(relation, sources, targets)
    walks.set_edges(relation ^ 1, targets, sources)
    return counts


def mine_rules(
    walks: RandomWalks, steps: int, rng: np.random.Generator, advance: Callable[[int], None]
) -> list[Rule]:
    """Return each directed relation's rules of up to `steps` steps, the most confident first.

    The processes divide the evaluation of the bodies, which is most of the work. Each makes the whole search,
    so that the random draws do not depend on their number.
    """
    max_triples, max_bodies = (
        min(max(total // walks.relation_count, low), high)
        for total, low, high in (TRIPLE_BUDGET, BODY_BUDGET)
    )
    search, rules = _BodySearch(walks, rng), []
    own = distributed.shard(range(walks.relation_count))
    for relation in range(walks.relation_count):
        sources, targets = walks.edges(relation)
        order = rng.permutation(len(sources))
        # Where there are enough triples, bodies are found on some and evaluated on others.
        searched = order[-max_triples:]
        bodies = search.bodies(relation, sources[searched], targets[searched], steps, max_bodies)
        advance(1)
        if relation not in own:
            continue
        hidden = order[:max_triples]
        folds = [hidden] if len(order) >= FOLDS * max_triples else np.array_split(hidden, FOLDS)
        counts = [_evaluate_bodies(walks, relation, fold, bodies) for fold in folds if len(fold)]
        totals = np.sum(counts, axis=0).tolist()
        found = [
            Rule(relation, body, int(support), int(groundings), correct_mass / (total_mass + SMOOTHING))
            for body, (support, groundings, correct_mass, total_mass) in zip(bodies, totals, strict=True)
        ]
        found = [rule for rule in found if rule.confidence >= MIN_CONFIDENCE]
        rules.append(sorted(found, key=lambda rule: (-rule.confidence, len(rule.body))))
    return [rule for of_relation in distributed.unshard(rules) for rule in of_relation]


def apply_rules(walks: RandomWalks, rules: list[Rule], anchors: np.ndarray) -> np.ndarray:
    """Return [4, Q, E]: the max and sum of the confidences, then of the walk scores, for each entity."""
    found = np.zeros((4, len(anchors) * walks.entity_count), dtype=np.float32)
    confidence_max, confidence_sum, walk_max, walk_sum = found
    for index, cells, probabilities in walks.walk(anchors, [rule.body for rule in rules]):
        confidence = np.float32(rules[index].confidence)
        walk_scores = np.float32(rules[index].walk_confidence) * probabilities
        np.maximum.at(confidence_max, cells, confidence)
        np.add.at(confidence_sum, cells, confidence)
        np.maximum.at(walk_max, cells, walk_scores)
        np.add.at(walk_sum, cells, walk_scores)
    return found.reshape(4, len(anchors), -1)


def rules_as_array(rules: list[Rule], steps: int) -> np.ndarray:
    """Pack rules as rows of relation, support, groundings, walk confidence and the body, padded with -1."""
    rows = np.full((len(rules), 4 + steps), -1, dtype=np.float64)
    for row, rule in zip(rows, rules, strict=True):
        row[:4] = rule.relation, rule.support, rule.body_groundings, rule.walk_confidence
        row[4 : 4 + len(rule.body)] = rule.body
    return rows


def rules_from_array(rows: np.ndarray) -> list[Rule]:
    """Unpack the rules that `rules_as_array` packed."""
    rules = []
    for relation, support, groundings, walk_confidence, *steps in rows.tolist():
        body = tuple(int(step) for step in steps if step >= 0)
        rules.append(Rule(int(relation), body, int(support), int(groundings), walk_confidence))
    return rules
