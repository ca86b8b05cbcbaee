from collections import Counter
from functools import cache, partial

import numpy as np
import pytest
import torch
from torch import nn

from kgmodels.data.queries import Queries
from tests.support.graph_models import (
    FULL_GRAPH,
    SEEN,
    SEEN_RELATIONS,
    TEXTS,
    TRAIN,
    WORD_WIDTH,
    array,
    build_model,
    check_scorer,
    collate,
    corrupted,
    false_triples,
    log_softmax,
    margin_loss,
    mean_losses,
    negatives_in,
    perturbed,
    unit,
)


def is_unseen(head, relation, tail):
    return max(head, tail) >= SEEN or relation >= SEEN_RELATIONS


@pytest.mark.parametrize("source", ["own", "shared", "in_batch"])
@pytest.mark.parametrize(("norm", "power"), [("l1", 1), ("l2", 2)])
def test_transe(tmp_path, norm, power, source):
    model = perturbed(
        build_model("transe", tmp_path, dimension=5, norm=norm, negatives=3, negative_source=source)
    )
    entities, relations = array(model.entities), array(model.relations)

    def energy(h, r, t):
        if is_unseen(h, r, t):
            return np.inf
        return np.linalg.norm(unit(entities[h]) + relations[r] - unit(entities[t]), power)

    check_scorer(model, lambda *triple: -energy(*triple))
    batch = collate(model)
    assert mean_losses(model, batch) == pytest.approx({"triple": margin_loss(energy, negatives_in(batch), 2)})


@pytest.mark.parametrize("source", ["own", "shared"])
def test_every_corruption_that_is_no_training_triple_is_drawn_alike(tmp_path, source):
    batch = collate(build_model("transe", tmp_path, negatives=700, negative_source=source))
    for triple, sides in zip(TRAIN, negatives_in(batch), strict=True):
        for side, drawn in enumerate(map(Counter, sides)):
            assert sorted(drawn) == false_triples(triple, side)
            assert max(drawn.values()) < 1.8 * min(drawn.values())


def complex_model(folder, **values):
    model = perturbed(build_model("complex", folder, dimension=4, **values))
    entities, directed_relations = (
        array(rows[:, :4]) + 1j * array(rows[:, 4:]) for rows in (model.entities, model.roles)
    )

    def factors(head, relation, tail, inverse):
        anchor, answer = (tail, head) if inverse else (head, tail)
        return np.array(
            [entities[anchor], directed_relations[2 * relation + inverse], entities[answer].conj()]
        )

    def score(*query):
        return -np.inf if is_unseen(*query[:3]) else factors(*query).prod(axis=0).sum().real

    return model, factors, score


def test_complex_scores_a_head_by_the_inverse_relation(tmp_path):
    model, _, score = complex_model(tmp_path)
    check_scorer(model, lambda *triple: (score(*triple, False) + score(*triple, True)) / 2, score)


@pytest.mark.parametrize("values", [{}, {"negatives": 2}, {"relation_weight": 0.5}], ids=str)
def test_complex_loss_is_cross_entropy_and_cubed_moduli(tmp_path, values):
    model, factors, score = complex_model(tmp_path, penalty=0.3, **values)
    triples = [(7, 0, 1), (7, 2, 1), (4, 1, 5)]
    batch = collate(model, triples)
    pool = batch.get("pool", range(SEEN))
    assert {1, 4, 5, 7} <= set(pool)
    assert len(pool) <= 4 + values.get("negatives", SEEN)

    def losses(h, r, t, side):
        entities = [score(*corrupted((h, r, t), entity, side), side) for entity in pool]
        # The relations and their inverses compete to lead from the anchor to the answer.
        start, end = (t, h) if side else (h, t)
        directed_relations = [
            x for other in range(3) for x in (score(start, other, end, 0), score(end, other, start, 1))
        ]
        return {
            "entity": np.logaddexp.reduce(entities) - score(h, r, t, side),
            "penalty": 0.3 * (abs(factors(h, r, t, side)) ** 3).sum(),
        } | (
            {"relation": -0.5 * log_softmax(directed_relations)[2 * r + side]}
            if "relation_weight" in values
            else {}
        )

    each = [losses(*triple, side) for triple in triples for side in (0, 1)]
    expected = {name: np.mean([parts[name] for parts in each]) for name in each[0]}
    assert mean_losses(model, batch) == pytest.approx(expected, rel=1e-4)


@torch.no_grad()
def dkrl_description(model, entity):
    words = model.encoder.words.weight[TEXTS[entity]]
    if model.settings.reader == "cbow":
        return unit(array(model.projection.weight @ words.mean(dim=0)))
    first = nn.Conv1d(WORD_WIDTH, 5, 2)
    first.weight.copy_(model.first.weight.view(5, 2, WORD_WIDTH).mT)
    first.bias.copy_(model.first.bias)
    hidden = nn.MaxPool1d(4, ceil_mode=True)(first(nn.functional.pad(words.T, (0, 1)))).tanh()
    return unit(array(model.second(hidden.T).mean(dim=0).tanh()))


@pytest.mark.parametrize("reader", ["cnn", "cbow"])
def test_dkrl_has_four_energies_each_with_its_own_hinge(tmp_path, reader):
    model = perturbed(build_model("dkrl", tmp_path, dimension=5, reader=reader, negatives=2))
    margins = {"gg": 1, "dd": 1, "gd": 0.8, "dg": 0.8}

    @cache
    def vector(view, entity):
        in_graph = view == "g" and entity < SEEN
        return unit(array(model.entities[entity])) if in_graph else dkrl_description(model, entity)

    def energy(views, h, r, t):
        if r >= SEEN_RELATIONS:
            return np.inf
        return abs(vector(views[0], h) + array(model.relations[r]) - vector(views[1], t)).sum()

    def loss(negatives):
        return sum(
            margin_loss(partial(energy, views), negatives, margin) for views, margin in margins.items()
        )

    check_scorer(model, lambda *triple: -sum(energy(views, *triple) for views in margins))
    batch = collate(model)
    wrong = [
        [[] if (h, r, t) in TRAIN else [(h, r, t)] for r in drawn]
        for (h, _, t), drawn in zip(TRAIN, batch["wrong_relations"].reshape(-1, 2).tolist(), strict=True)
    ]
    expected = {"triple": loss(negatives_in(batch)), "relation": loss(wrong)}
    assert mean_losses(model, batch) == pytest.approx(expected, rel=1e-4)


def test_dkrl_can_leave_relations_uncorrupted(tmp_path):
    model = build_model("dkrl", tmp_path, corrupt_relations=False)
    assert set(mean_losses(model, collate(model))) == {"triple"}


def test_frequency_counts_a_relations_answers_on_each_side(tmp_path):
    rank = build_model("frequency", tmp_path).scorer(FULL_GRAPH).for_candidates(np.array([0, 1, 2, 4, 7, 9]))
    scores = rank(
        Queries(np.array([5, 9, 0, 0]), np.array([0, 0, 2, 3]), np.array([False, True, False, False]))
    )
    assert scores.tolist() == [[0, 2, 1, 1, 0, 0], [2, 0, 0, 0, 1, 0], [0, 1, 0, 2, 0, 0], [0] * 6]


def test_frequency_scores_a_triple_by_the_counts_of_both_ends(tmp_path):
    uses = Counter(r for _, r, _ in TRAIN)
    heads, tails = Counter((h, r) for h, r, _ in TRAIN), Counter((r, t) for _, r, t in TRAIN)

    def score(h, r, t):
        prior = (uses[r] + 1) / (len(TRAIN) + 1)
        return np.log((heads[h, r] + prior) * (tails[r, t] + prior) / prior)

    check_scorer(
        build_model("frequency", tmp_path),
        score,
        lambda h, r, t, predicts_head: heads[h, r] if predicts_head else tails[r, t],
    )
