from collections import Counter
from functools import cache

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scipy.signal import correlate2d

from kgmodels.data.queries import Queries
from kgmodels.models.baselines import convkb
from kgmodels.models.baselines.piecewise import ReluSums
from kgmodels.scoring.ranking import LinkQueries
from tests.kgmodels.models.baselines.references import convkb_score, sampled_loss, seen_only
from tests.support.graph_models import (
    FULL_GRAPH,
    SEEN,
    TRAIN,
    array,
    assert_close,
    build_model,
    check_scorer,
    collate,
    corrupted,
    log_softmax,
    mean_losses,
    negatives_in,
    perturbed,
    unit,
)


def conve_score(model):
    _, on_image, _, convolution, on_maps, _, _, _, linear, _, on_query, _ = model.network

    def normalised(values, norm):
        scale = array(norm.weight) / np.sqrt(array(norm.running_var) + norm.eps)
        return ((values.T - array(norm.running_mean)) * scale + array(norm.bias)).T

    @cache
    def query(anchor, relation):
        image = np.vstack(
            [array(row).reshape(3, 4) for row in (model.entities[anchor], model.relations[relation])]
        )
        maps = [
            correlate2d(normalised(image, on_image), kernel[0], "valid") + bias
            for kernel, bias in zip(array(convolution.weight), array(convolution.bias), strict=True)
        ]
        features = np.maximum(0, normalised(np.array(maps), on_maps)).ravel()
        return np.maximum(0, normalised(array(linear.weight) @ features + array(linear.bias), on_query))

    def score(h, r, t, side):
        anchor, answer = (t, h) if side else (h, t)
        return query(anchor, 2 * r + side) @ array(model.entities[answer]) + model.biases[answer].item()

    return seen_only(score)


@pytest.mark.parametrize("loss", ["logistic", "softmax"])
def test_conve(tmp_path, loss):
    model = perturbed(build_model("conve", tmp_path, dimension=12, filters=3, loss=loss))
    batch = collate(model)
    mean_losses(model.train(), batch)  # This moves the batch statistics.
    score = conve_score(model.eval())
    check_scorer(model, lambda *triple: (score(*triple, 0) + score(*triple, 1)) / 2, score)

    def query_loss(anchor, relation, side):
        triples = [corrupted((anchor, relation, anchor), entity, side) for entity in range(SEEN)]
        logits, true = (
            np.array([score(*one, side) for one in triples]),
            np.array([t in TRAIN for t in triples]),
        )
        if loss == "softmax":
            return -(0.9 * true / true.sum() + 0.1 / SEEN) @ log_softmax(logits)
        return np.mean(np.logaddexp(0, logits) - (0.9 * true + 0.1 / SEEN) * logits)

    queries = {(h, r, 0) for h, r, _ in TRAIN} | {(t, r, 1) for _, r, t in TRAIN}
    expected = np.mean([query_loss(*query) for query in queries])
    assert mean_losses(model, batch) == pytest.approx({"entity": expected}, rel=1e-4)


def test_conve_asks_each_query_once_an_epoch_and_every_validation_query(tmp_path):
    model = build_model("conve", tmp_path, dimension=4)

    def asked(triples):
        batch = collate(model, triples)
        return Counter(zip(batch["anchors"].tolist(), batch["relations"].tolist(), strict=True))

    queries = {(h, 2 * r) for h, r, _ in TRAIN} | {(t, 2 * r + 1) for _, r, t in TRAIN}
    assert asked(TRAIN[:3]) + asked(TRAIN[3:]) == Counter(queries)
    assert asked([(0, 0, 5), (0, 0, 6)]) == {(0, 0): 2, (5, 1): 1, (6, 1): 1}


@pytest.mark.parametrize(("source", "loss"), [("own", "logistic"), ("shared", "softmax")])
def test_convkb(tmp_path, monkeypatch, source, loss):
    monkeypatch.setattr(convkb, "CPU_FEATURES", 1000)
    values = {"negatives": 3, "negative_source": source, "loss": loss}
    model = perturbed(build_model("convkb", tmp_path, dimension=11, filters=5, **values))
    score = convkb_score(model)
    check_scorer(model, score)
    batch = collate(model)
    expected = {
        "triple": sampled_loss(loss, score, negatives_in(batch)),
        "penalty": 5e-4 * (array(model.weights) ** 2).sum(),
    }
    assert mean_losses(model, batch) == pytest.approx(expected, rel=1e-4)


def test_convkb_has_the_gradients_of_its_convolution(tmp_path):
    model = perturbed(build_model("convkb", tmp_path, dimension=4, filters=5))
    inputs = torch.randn(3, 9, 4, requires_grad=True)
    maps = torch.conv2d(
        inputs.permute(1, 2, 0)[:, None], model.filters[:, None, None, :3], model.filters[:, 3]
    )
    plain = maps.relu().flatten(1) @ model.weights.T.flatten() + model.bias
    found, expected = (
        torch.autograd.grad(scores.square().sum(), [inputs, model.filters, model.weights, model.bias])
        for scores in (model.scores(*inputs), plain)
    )
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("filters", [2, 5])
def test_convkb_starts_as_transe(tmp_path, monkeypatch, filters):
    monkeypatch.setattr(convkb, "FILTER_NOISE", 0.0)
    model = build_model("convkb", tmp_path, dimension=5, filters=filters)
    start = load_file(tmp_path / "examples" / "heads.safetensors")
    entities, relations, bias = array(start["entities"]), array(start["relations"]), model.bias.item()
    score = seen_only(lambda h, r, t: bias - abs(unit(entities[h]) + relations[r] - unit(entities[t])).sum())
    check_scorer(model, score)


@pytest.mark.parametrize(("candidates", "queries"), [(1, 1), (300, 1), (300, 7)])
def test_relu_sums_are_exact_with_flat_filters_and_candidates_on_the_knots(candidates, queries):
    torch.manual_seed(0)
    points, weights = torch.randint(-9, 9, (candidates, 19)).float(), torch.randn(19, 6)
    offsets, slopes = torch.randint(-12, 12, (19, queries, 6)).float(), torch.randint(-2, 3, (queries, 6))
    slopes = -slopes.float()  # This makes negative zeros.
    outputs = (offsets + points[:, :, None, None] * slopes).relu()
    expected = torch.einsum("cdqf,df->qc", outputs.double(), weights.double())
    assert_close(ReluSums(points, weights)(offsets, slopes), expected)


@torch.no_grad()
def test_candidates_that_switch_every_filter_off_tie_and_take_their_mean_rank(tmp_path):
    model = perturbed(build_model("convkb", tmp_path, dimension=3, filters=9))
    model.filters[:, 2] = -5 - torch.rand(9)
    model.entities[1:] = 50 + torch.rand(SEEN - 1, 3)
    model.entities[0], model.weights[:] = -9, model.weights.abs()
    scorer = model.scorer(FULL_GRAPH)
    [scores] = scorer.for_candidates(np.arange(SEEN))(Queries.of(np.array([(0, 2, 3)]))[0].take(slice(1)))
    assert len(set(scores[1:])) == 1
    ranks = LinkQueries.of(np.array([(0, 2, 3)]), np.arange(SEEN), np.array(TRAIN)).ranks(scorer)
    assert ranks[0] == np.mean(range(2, SEEN + 1))
