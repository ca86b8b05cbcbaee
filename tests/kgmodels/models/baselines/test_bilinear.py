from unittest import mock

import numpy as np
import pytest
import torch
from scipy.linalg import block_diag

from tests.kgmodels.models.baselines.references import sampled_loss, seen_only
from tests.support.graph_models import (
    SEEN,
    TRAIN,
    array,
    assert_close,
    build_model,
    check_scorer,
    collate,
    mean_losses,
    negatives_in,
    perturbed,
    unit,
)


@pytest.mark.parametrize(("source", "inverse"), [("own", False), ("shared", True)])
@pytest.mark.parametrize("loss", ["margin", "logistic", "softmax"])
def test_distmult(tmp_path, loss, source, inverse):
    values = {"loss": loss, "negative_source": source, "inverse_relations": inverse}
    model = perturbed(build_model("distmult", tmp_path, dimension=5, negatives=3, penalty=0.3, **values))
    entities, relations = array(model.entities), array(model.relations)

    def row(r, side):
        return relations[2 * r + side if inverse else r]

    @seen_only
    def score(h, r, t, side):
        return unit(entities[h]) @ np.diag(row(r, side)) @ unit(entities[t])

    check_scorer(model, lambda *triple: (score(*triple, 0) + score(*triple, 1)) / 2, score)
    batch = collate(model)
    penalty = 0.3 * np.mean([(row(r, side) ** 2).sum() for _, r, _ in TRAIN for side in (0, 1)])
    expected = {"triple": sampled_loss(loss, score, negatives_in(batch)), "penalty": penalty}
    assert mean_losses(model, batch) == pytest.approx(expected, rel=1e-4)


def rgcn_vectors(model, triples=TRAIN):
    hidden = array(model.entities)
    for layer, (convolution, self_loop) in enumerate(zip(model.convolutions, model.self_loops, strict=True)):
        if model.settings.decomposition == "basis":
            matrices = np.einsum("rb,bio->rio", array(convolution.mixtures), array(convolution.bases))
        else:
            matrices = [block_diag(*blocks)[:5, :5] for blocks in array(convolution.blocks)]
        hidden = np.maximum(hidden, 0) if layer else hidden
        received = [[] for _ in range(SEEN)]
        for h, r, t in triples:
            received[t].append(hidden[h] @ matrices[2 * r])
            received[h].append(hidden[t] @ matrices[2 * r + 1])
        means = [np.mean(messages or [np.zeros(5)], axis=0) for messages in received]
        hidden = means + hidden @ array(self_loop.weight).T
    return hidden


@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize("decomposition", ["basis", "block"])
def test_rgcn(tmp_path, decomposition, layers):
    values = {"decomposition": decomposition, "layers": layers, "block_size": 2}
    model = perturbed(build_model("rgcn", tmp_path, dimension=5, negatives=3, **values))
    entities, relations = rgcn_vectors(model), array(model.relations)
    score = seen_only(lambda h, r, t, *_: (entities[h] * relations[r] * entities[t]).sum())
    check_scorer(model, score)
    batch = collate(model)
    penalty = 0.01 * np.mean([entities[h] ** 2 + relations[r] ** 2 + entities[t] ** 2 for h, r, t in TRAIN])
    expected = {"triple": sampled_loss("logistic", score, negatives_in(batch)), "penalty": penalty}
    assert mean_losses(model, batch) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("decomposition", ["basis", "block"])
@pytest.mark.parametrize("kept", [[], [0, 3, 4, 9]])
def test_rgcn_drops_a_triples_two_edges_before_it_normalises(tmp_path, decomposition, kept):
    values = {"decomposition": decomposition, "self_loop_dropout": 0.0}
    model = perturbed(build_model("rgcn", tmp_path, dimension=5, **values)).train()
    draws = torch.tensor([0.41 if n in kept else 0.39 for n in range(len(TRAIN))])
    with mock.patch("torch.rand", return_value=draws):
        found = model.embeddings()
    assert_close(array(found), rgcn_vectors(model, [TRAIN[n] for n in kept]))
    found.sum().backward()
    assert model.entities.grad.isfinite().all()
