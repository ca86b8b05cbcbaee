"""The extractor's parts, against slow references and planted truths."""

import itertools

import numpy as np
import pandas as pd
import pytest

from kgmodels.models.extractor.confidence import Confidence, fit_confidence, fit_graph_weight
from kgmodels.models.extractor.features import TRIPLE, GraphFeatures
from kgmodels.models.extractor.mention_pairs import Passage
from kgmodels.models.extractor.rules import mine_rules, rule_scores


@pytest.mark.parametrize("seed", range(10))
def test_two_entities_keep_their_three_closest_pairs_of_mentions(seed):
    rng = np.random.default_rng(seed)
    starts = np.sort(rng.choice(np.arange(0, 120, 2), 25, replace=False))
    ids, is_value = rng.choice(list("abcde"), 25).astype(object), rng.random(25) < 0.2
    spans, sentences = np.column_stack([starts, starts + 1]), np.arange(120) // 12
    passage = Passage(
        "d", np.zeros(120), sentences, np.zeros((10, 2)), spans, spans, ids, np.zeros(25), is_value
    )

    def distance(head, tail):
        return abs(sentences[starts[head]] - sentences[starts[tail]]), abs(starts[head] - starts[tail])

    expected = {}
    for head, tail in itertools.permutations(range(25), 2):
        if ids[head] != ids[tail] and not is_value[head] and distance(head, tail)[0] < 2:
            expected.setdefault((ids[head], ids[tail]), []).append(distance(head, tail))
    pairs, found = passage.pairs(2), {}
    for head, tail, row in zip(pairs.heads, pairs.tails, pairs.entity_pair, strict=True):
        assert pairs.entities[row].tolist() == [passage.keys[head], passage.keys[tail]]
        found.setdefault((ids[head], ids[tail]), []).append(distance(head, tail))
    assert found == {pair: sorted(distances)[:3] for pair, distances in expected.items()}


def test_a_rule_scores_its_confidence_times_its_premises():
    # People 0-9 live (0) in towns 10-19, which lie (1) in lands 20-29. Eight are citizens (2) there.
    rows = [(n, 0, 10 + n) for n in range(10)] + [(10 + n, 1, 20 + n) for n in range(10)]
    rules = mine_rules(pd.DataFrame(rows + [(n, 2, 20 + n) for n in range(8)], columns=TRIPLE))
    read = pd.DataFrame([(50, 0, 51, 0.5), (51, 1, 52, 0.8)], columns=[*TRIPLE, "weight"])
    candidates = pd.DataFrame([(50, 2, 52), (52, 2, 50), (50, 1, 52)], columns=TRIPLE)
    expected = [[0, 0.5 * 0.8 * 8 / (10 + 5)], [0, 0], [0, 0]]
    np.testing.assert_allclose(rule_scores(candidates, read, rules), expected, rtol=1e-6)


def test_a_candidates_features_are_the_same_whether_or_not_it_is_a_fact():
    rng = np.random.default_rng(0)
    facts = pd.DataFrame({"head": rng.integers(30, size=150), "relation": rng.integers(3, size=150)})
    facts = facts.assign(tail=rng.integers(30, 60, size=150)).drop_duplicates(ignore_index=True)
    entities, relations = rng.normal(size=(60, 4)), rng.normal(size=(3, 4))
    readings = facts[["head", "tail"]].drop_duplicates().assign(document=0)
    for row in range(2):
        candidate = facts.iloc[[row]].assign(probability=0.5)
        with_it, without = (GraphFeatures(known, relations) for known in (facts, facts.drop(row)))
        without.rules = with_it.rules
        found = with_it.added_to(candidate, readings, entities)
        pd.testing.assert_frame_equal(found, without.added_to(candidate, readings, entities))
        assert found["head_as_head"].item() > 0


def planted(share, count=40_000):
    rng = np.random.default_rng(1)
    scores = rng.normal(-3, 2.5, count)
    is_true = rng.random(count) < 1 / (1 + np.exp(-1.5 * scores - 1))
    return scores, is_true, is_true & (rng.random(count) < share), rng.random(count) < 0.5


@pytest.mark.parametrize("share", [0.1, 0.3, 0.8])
def test_confidence_is_calibrated_on_all_missing_facts_though_few_are_validation_facts(share):
    scores, is_true, is_valid, is_covered = planted(share)
    fitted = fit_confidence(scores, is_valid, is_covered, is_valid.sum())
    assert (fitted.validation_share, fitted.covered_factor) == (pytest.approx(share, rel=0.15), 1)
    confidence = fitted.of(scores)
    for middle in (0.3, 0.7):
        assert is_true[abs(confidence - middle) < 0.05].mean() == pytest.approx(middle, abs=0.08)

    def f1(threshold):
        return (
            2
            * (is_true & (confidence >= threshold)).sum()
            / ((confidence >= threshold).sum() + is_true.sum())
        )

    assert f1(fitted.threshold) > max(map(f1, np.linspace(0, 1, 50))) - 0.01


def test_documents_whose_facts_are_all_known_are_held_back_but_never_the_others():
    scores, _, is_valid, is_covered = planted(0.3)
    assert fit_confidence(scores, is_valid & ~is_covered, is_covered, 500).covered_factor < 0.02
    assert fit_confidence(scores, is_valid & is_covered, is_covered, 500).covered_factor == 1


def test_too_few_validation_facts_fit_nothing():
    scores, _, is_valid, is_covered = planted(0.3, count=100)
    assert 0 < is_valid.sum() < 10
    assert fit_confidence(scores, is_valid, is_covered, 9) == Confidence()


def test_a_graph_model_gets_a_weight_only_if_it_knows_something():
    scores, is_true, is_valid, is_covered = planted(0.3)
    fitted = fit_confidence(scores, is_valid, is_covered, is_valid.sum())
    noise = np.random.default_rng(2).normal(size=len(scores))
    assert fit_graph_weight(fitted, scores, noise, is_valid, is_covered) == 0
    # Two unit normals that lie 1 apart have a log odds ratio with slope 1.
    weight = fit_graph_weight(fitted, scores, noise + is_true, is_valid, is_covered)
    assert weight * fitted.slope == pytest.approx(1, abs=0.3)
