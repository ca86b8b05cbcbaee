"""Fusion's paths and rules against slow references, and the whole model on small graphs."""

import itertools
import math
import random
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from kgmodels.data.cardinality import Cardinality
from kgmodels.data.queries import Queries
from kgmodels.models.fusion import paths
from kgmodels.models.fusion.features import COMPONENT_SLICES, COMPONENTS, FEATURES
from kgmodels.models.fusion.paths import RandomWalks
from kgmodels.models.fusion.ranker import Ranker
from kgmodels.models.fusion.rules import Rule, _evaluate_bodies, apply_rules, mine_rules
from tests.support.corpora import TOWNS
from tests.support.graph_runs import random_triples

SMALL = {"device": "cpu", "precision": "fp32", "max_length": 16, "dimension": 8, "max_steps": 20}
TRIPLES = st.sets(st.tuples(st.integers(0, 5), st.integers(0, 1), st.integers(0, 5)), min_size=1)
BODIES = st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=3).map(tuple), max_size=6)


def neighbours(triples, entity, relation):
    ends = [(t, h) if relation % 2 else (h, t) for h, r, t in triples if r == relation // 2]
    return [target for source, target in ends if source == entity]


def slow_walk(triples, start, body):
    probabilities = {start: 1.0}
    for relation in body:
        onward = Counter()
        for entity, probability in probabilities.items():
            for target in (targets := neighbours(triples, entity, relation)):
                if target != start:
                    onward[target] += probability / len(targets)
        probabilities = onward
    return probabilities


@given(TRIPLES, BODIES)
def test_walks_equal_a_slow_walker_and_every_grounding_is_made_of_real_edges(triples, bodies):
    walks = RandomWalks(np.array(sorted(triples)), 6, 2)
    found = {
        (index, *divmod(int(cell), 6)): probability
        for index, cells, probabilities in walks.walk(np.arange(6), bodies)
        for cell, probability in zip(cells, probabilities, strict=True)
    }
    assert found == {
        (index, start, end): pytest.approx(probability, rel=1e-5)
        for (index, body), start in itertools.product(enumerate(bodies), range(6))
        for end, probability in slow_walk(triples, start, body).items()
    }
    for index, start, end in found:
        path = walks.grounding(start, bodies[index], end)
        assert (path[0], path[-1]) == (start, end)
        steps = zip(itertools.pairwise(path), bodies[index], strict=True)
        assert all(target in neighbours(triples, source, relation) for (source, target), relation in steps)


def test_a_rule_is_evaluated_without_the_triples_that_it_should_find():
    triples = np.array([(0, 0, 1), (2, 0, 3), (0, 1, 1), (2, 1, 4), (5, 0, 3), (5, 0, 6), (2, 0, 6)])
    walks = RandomWalks(triples, 7, 2)
    # Hiding (0, 0, 1) and (2, 0, 3). The relation itself finds nothing; the other relation is right once in
    # twice; and 2 -> 6 <- 5 -> 3 is right, while its other end, 6, is known and so no prediction.
    counts = _evaluate_bodies(walks, 0, np.array([0, 1]), [(0,), (2,), (0, 1, 0)])
    assert counts[:, :2].tolist() == [[0, 0], [1, 2], [1, 1]]
    assert walks.transition(0).nnz == walks.transition(1).nnz == 5


def test_a_planted_rule_comes_first_and_a_candidate_takes_its_best_rule():
    people = range(10, 70)
    triples = [(town, 1, 8 + town % 2) for town in range(8)]
    triples += [fact for one in people for fact in ((one, 0, one % 8), (one, 2, 8 + one % 2))]
    walks = RandomWalks(np.array(triples), 70, 3)
    rules = mine_rules(walks, 3, np.random.default_rng(0), lambda _: None)
    best = next(rule for rule in rules if rule.relation == 4)
    assert (best.body, best.support, best.body_groundings) == ((0, 2), 60, 60)

    predicted = apply_rules(walks, [Rule(4, (0, 2), 10, 15, 0.5), Rule(4, (4,), 1, 5, 0.1)], np.array([11]))
    assert predicted[:, 0, 9] == pytest.approx([0.5, 0.6, 0.5, 0.6])
    assert np.count_nonzero(predicted[0]) == 1


def test_a_path_does_not_fan_out_through_a_hub(monkeypatch):
    monkeypatch.setattr(paths, "MAX_FAN_OUT", 3)
    walks = RandomWalks(np.array([*((one, 0, 0) for one in range(2, 7)), (7, 0, 1), (8, 0, 1)]), 9, 1)
    [(_, cells, _)] = walks.walk(np.array([2, 7]), [(0, 1)])
    assert cells.tolist() == [9 + 8]
    assert len(next(walks.walk(np.array([0]), [(1,)]))[1]) == 5


@torch.no_grad()
def test_the_components_attributions_are_shapley_values():
    torch.manual_seed(0)
    ranker, (features, baseline) = Ranker(2), torch.randn(2, len(FEATURES))
    ranker.last += torch.randn_like(ranker.last)
    expected = Counter()
    for order in itertools.permutations(COMPONENTS):
        shown = baseline.clone()
        for component in order:
            before = ranker.scores(shown[:, None], 0).item()
            shown[COMPONENT_SLICES[component]] = features[COMPONENT_SLICES[component]]
            expected[component] += (ranker.scores(shown[:, None], 0).item() - before) / math.factorial(
                len(COMPONENTS)
            )
    assert ranker.shapley_values(features, baseline, 0) == pytest.approx(expected, abs=1e-4)


def test_a_functional_relation_lacks_an_answer_only_where_it_has_none():
    triples = [(one, 0, 50 + one % 2) for one in range(1, 40)] + [(one, 1, 52) for one in range(40)]
    cardinality = Cardinality(np.array(triples), 53)
    assert cardinality.is_functional(np.arange(4)).tolist() == [True, False, True, False]
    queries, _, _ = cardinality.most_incomplete(100, relation=0)
    assert queries.anchor[~queries.predicts_head].tolist() == [0]
    assert cardinality.answer_counts(Queries(np.array([50]), np.array([0]), np.array([True]))).tolist() == [
        19
    ]


def fusion(graphs, encoders, tables, *assignments, **values):
    models = {"fusion": SMALL | values}
    return graphs.run(graphs.source(**tables), *assignments, encoder=str(encoders["bert"]), models=models)


def test_test_triples_change_no_weight_and_validation_triples_only_the_ranker(graphs, encoders):
    triples = random_triples(200)
    entities = [(f"e{number}", TOWNS[number % 8], f"born in {number}") for number in range(12)]

    def weights(valid, test):
        tables = {"train": triples[:120], "valid": valid, "test": test, "entities": entities}
        run = fusion(graphs, encoders, tables)
        return load_file(run.outputs["fusion", "train"].path / "heads.safetensors")

    def differing(one, other):
        # The frozen encoder's vectors of unseen entities follow those of the training entities.
        one, other = (found | {"descriptions": found["descriptions"][:12]} for found in (one, other))
        return {name.split(".")[0] for name in one if not torch.equal(one[name], other[name])}

    first = weights(triples[120:150], triples[150:160])
    assert len(first["rules"]) > 20
    assert differing(first, weights(triples[120:150], [*triples[160:], ("A", "a", "e0")])) == set()
    assert differing(first, weights(triples[160:], triples[150:160])) == {"ranker"}


def test_it_trusts_the_one_component_that_knows(graphs, encoders):
    """Pairs that are joined both ways: only a rule can find the way back."""
    pairs = [(f"a{number}", f"b{number}") for number in random.Random(0).sample(range(1000), 150)]
    back = [(tail, "twin", head) for head, tail in pairs]
    train = [(head, "twin", tail) for head, tail in pairs] + back[:90]
    tables = {"train": train, "valid": back[90:120], "test": back[120:]}
    metrics = fusion(graphs, encoders, tables).metrics("link_prediction", "fusion")
    assert metrics["text_mrr"] < 0.9 < metrics["rules_mrr"]
    assert metrics["mrr"] > 0.95
    assert not metrics.get("in_sample")
    tuned = fusion(graphs, encoders, tables, "evaluate.split=valid").metrics("link_prediction", "fusion")
    assert tuned["in_sample"]


@pytest.mark.parametrize("without", ["text", "rules", "embedding"])
def test_any_two_components_find_a_planted_pattern_without_validation_data(graphs, encoders, without):
    """Everybody works in the town where they live, which their description names too."""
    people = [(f"p{number}", TOWNS[number % 8]) for number in range(64)]
    lives, works = ([(one, relation, town) for one, town in people] for relation in ("lives in", "works in"))
    unseen = [("newcomer", "works in", TOWNS[0]), ("p0", "visits", TOWNS[1])]
    entities = [(one, one, f"born in {town}") for one, town in people]
    tables = {"train": lives + works[8:], "test": works[:8] + unseen, "entities": entities}
    run = fusion(graphs, encoders, tables, without=without, max_steps=60)
    metrics = run.metrics("link_prediction", "fusion")
    assert metrics["queries"] == 20
    kept = {"text", "rules", "embedding"} - {without}
    assert {name for name in COMPONENTS if f"{name}_mrr" in metrics} == kept
    # 16 of the 20 queries follow the pattern. Guessing among the 73 entities gives an MRR of .07.
    assert metrics["mrr"] > 0.75
    assert all(metrics[f"{name}_mrr"] > 0.5 for name in kept)


def test_it_trains_on_a_single_triple(graphs, encoders):
    tables = {"train": [("a", "r", "b")], "valid": [("b", "r", "a")], "test": [("a", "r", "a")]}
    assert fusion(graphs, encoders, tables).metrics("link_prediction", "fusion")["queries"] == 2
