import itertools
from collections import Counter

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel

from kgmodels.models.bagat import attention
from kgmodels.models.bagat.attention import neighbourhood
from tests.support.graph_models import (
    SEEN,
    SEEN_RELATIONS,
    TEXTS,
    TRAIN,
    array,
    assert_close,
    build_model,
    check_scorer,
    collate,
    log_softmax,
    margin_loss,
    mean_losses,
    negatives_in,
    perturbed,
    unit,
)

CLS, SEP = 2, 3
MAX_LENGTH = 12
# The pairs of TRAIN at distance 2. Each is joined by the first of its paths.
TWO_HOPS = [(0, (0, 2), 4), (1, (1, 2), 4), (2, (2, 1), 5), (3, (0, 1), 5), (7, (0, 1), 2)]
CASES = [
    {},
    {"halves": "graph", "rho": 0.8},
    {"halves": "text", "pooling": "mean"},
    {"two_hop": 0, "norm": "l2", "margin": 0.3, "negatives": 3, "negative_source": "shared"},
]


@pytest.fixture
def bagat(tmp_path, encoders):
    return lambda **values: build_model(
        "bagat", tmp_path, encoders["bert"], **{"max_length": MAX_LENGTH, "dimension": 8} | values
    )


def elu(values):
    return np.where(values > 0, values, np.expm1(values))


def attend(head, entities, relations, paths, rho):
    """One attention head, edge by edge."""
    matrix, z = array(head.projection.weight), array(head.attention).ravel()
    heard = np.zeros((len(entities), len(matrix)))
    for target, vector in enumerate(entities):
        messages = [
            matrix @ (rho * entities[source] + (1 - rho) * relations[list(steps)].mean(axis=0))
            for source, steps, tail in paths
            if tail == target
        ]
        logits = np.array([z @ np.concatenate([matrix @ vector, message]) for message in messages])
        if messages:
            heard[target] = np.exp(log_softmax(np.maximum(logits, 0.2 * logits))) @ messages
    return heard


def graph_vectors(model, relations):
    paths = [(h, (r,), t) for h, r, t in TRAIN] + (TWO_HOPS if model.settings.two_hop is None else [])
    entities, rho = np.array([unit(row) for row in array(model.entities)]), model.settings.rho
    hidden = np.hstack(
        [elu(attend(head, entities, array(model.relations), paths, rho)) for head in model.inner]
    )
    last = elu(np.mean([attend(head, hidden, relations, paths, rho) for head in model.last], axis=0))
    return [unit(array(model.entity_projection) @ e + x) for e, x in zip(entities, last, strict=True)]


def text_vectors(model, folder):
    stock = AutoModel.from_pretrained(folder).eval()
    for text in TEXTS:
        vectors = array(stock(torch.tensor([[CLS, *text[: MAX_LENGTH - 2], SEP]])).last_hidden_state[0])
        vector = vectors[0] if model.settings.pooling == "first" else vectors.mean(axis=0)
        yield unit(array(model.text_projection.weight) @ vector + array(model.text_projection.bias))


def energy_of(model, folder):
    settings = model.settings
    relations = array(model.relations) @ array(model.relation_projection).T
    described = list(text_vectors(model, folder)) if settings.halves != "graph" else []
    views = [described] if described else []
    if settings.halves != "text":
        views.append(graph_vectors(model, relations) + described[SEEN:])

    def energy(head, relation, tail):
        if relation >= SEEN_RELATIONS or max(head, tail) >= len(views[0]):
            return np.inf
        gaps = [left[head] + relations[relation] - right[tail] for left in views for right in views]
        *with_text, last = (np.linalg.norm(gap, {"l1": 1, "l2": 2}[settings.norm]) for gap in gaps)
        return last + settings.text_weight * sum(with_text)

    return energy


@pytest.mark.parametrize("values", [*CASES, {"text_weight": 0.2}], ids=str)
def test_scores_and_loss_follow_the_equations(bagat, encoders, values):
    model = perturbed(bagat(**values))
    energy = energy_of(model, encoders["bert"])
    check_scorer(model, lambda *triple: -energy(*triple))
    batch = collate(model)
    expected = margin_loss(energy, negatives_in(batch), model.settings.margin)
    assert mean_losses(model, batch) == pytest.approx({"triple": expected}, rel=1e-4)


def test_a_batch_of_few_entities_still_attends_to_the_whole_graph(bagat, encoders):
    model, triple = perturbed(bagat(margin=50.0)), (4, 1, 5)
    energy, batch = energy_of(model, encoders["bert"]), collate(model, [triple])
    [([tail], [head])] = negatives_in(batch, [triple])
    expected = 50 + energy(*triple) - (energy(*tail) + energy(*head)) / 2
    assert mean_losses(model, batch)["triple"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("paths_at_once", [1 << 21, 5])
@pytest.mark.parametrize("limit", [None, 0, 2])
@pytest.mark.parametrize("count", [1, 8, 60])
def test_two_hop_edges_join_pairs_at_distance_two_by_one_path(monkeypatch, count, limit, paths_at_once):
    monkeypatch.setattr(attention, "PATH_BATCH_SIZE", paths_at_once)
    rng = np.random.default_rng(count)
    triples = rng.permutation(np.unique(rng.integers([15, 3, 15], size=(count, 3)), axis=0))
    near = {(h, t) for h, _, t in triples}
    paths = {
        (h, r, s, t)
        for (h, r, middle), (start, s, t) in itertools.product(triples, triples)
        if middle == start and h != t and (h, t) not in near
    }
    edges = list(map(tuple, neighbourhood(triples, 15, limit).T))
    assert sorted(e for e in edges if (e[0], e[3]) in near) == sorted((h, r, r, t) for h, r, t in triples)
    longer = [edge for edge in edges if (edge[0], edge[3]) not in near]
    assert set(longer) <= paths
    assert len({(h, t) for h, _, _, t in longer}) == len(longer)
    reached = Counter(h for h, _ in {(h, t) for h, _, _, t in paths})
    allowed = {h: n if limit is None else min(n, limit) for h, n in reached.items()}
    assert Counter(edge[0] for edge in longer) == Counter(allowed)


def test_it_starts_from_transes_vectors(bagat, tmp_path):
    model = bagat()
    start = load_file(tmp_path / "examples" / "heads.safetensors")
    assert_close(array(model.entities), [unit(row) for row in array(start["entities"])])
    assert_close(array(model.relations), start["relations"])


def test_everything_learns_but_the_encoder_which_training_never_runs(bagat):
    # At the very first step, the last layer's zeros keep gradients from the layer before.
    model, calls = perturbed(bagat()).train(), []
    model.encoder.network.base_model.embeddings.register_forward_hook(lambda *call: calls.append(call))
    model(model.tensors(collate(model)))["triple"].backward()
    for name, parameter in model.named_parameters():
        learns = parameter.grad is not None and bool(parameter.grad.any())
        assert learns == parameter.requires_grad == (not name.startswith("encoder.")), name
    assert not calls


def test_hidden_targets_give_the_loss_of_a_graph_without_the_batchs_triples(bagat):
    model, asked = perturbed(bagat(halves="graph", two_hop=0, hide_targets=True)), TRAIN[:3]
    batch = collate(model, asked)
    hidden = mean_losses(model, batch)
    del batch["kept_edges"]
    assert mean_losses(model, batch) != pytest.approx(hidden)
    model.edges = torch.from_numpy(neighbourhood(np.array(TRAIN[3:]), SEEN, 0))
    assert mean_losses(model, batch) == pytest.approx(hidden)
