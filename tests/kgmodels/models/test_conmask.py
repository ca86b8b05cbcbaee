from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.decomposition import PCA
from torch import nn

from kgmodels.data.graph import Graph, Nodes
from kgmodels.models.conmask.lists import across_relations, entity_degrees, in_batch_lists
from kgmodels.models.conmask.masking import TargetFusion, mask_weights
from kgmodels.persistence import load_model, save_model
from tests.support.graph_models import (
    FULL_GRAPH,
    NAMES,
    RELATION_NAMES,
    SEEN,
    TEXTS,
    TRAIN,
    array,
    assert_close,
    build_model,
    check_scorer,
    collate,
    corrupted,
    false_triples,
    log_softmax,
    mean_losses,
    nodes,
    perturbed,
    unit,
)


def word_weights(words, relation, kind, window):
    if kind == "code":
        products = [word @ relation.mean(axis=0) for word in words]
        return expit(
            [max(products[j] if j >= 0 else 0 for j in range(i - 6, i - 1)) for i in range(len(words))]
        )
    best = [max(unit(word) @ unit(other) for other in relation) for word in words]
    return np.array(
        best if kind == "mwrw" else [max(best[max(0, i - window) : i + 1]) for i in range(len(best))]
    )


@torch.no_grad()
def fused(fusion, texts, training=False):
    """The fusion network from stock layers, on texts [N, D] that have no padding."""
    texts = [torch.as_tensor(text).float().T for text in texts]
    for block, norm in enumerate(fusion.norms):
        for linear in fusion.convolutions[2 * block : 2 * block + 2]:
            width = linear.out_features
            convolution = nn.Conv1d(width, width, 3, padding="same")
            convolution.weight.copy_(linear.weight.view(width, 3, width).mT)
            convolution.bias.copy_(linear.bias)
            texts = [convolution(text).sigmoid() for text in texts]
        words = torch.cat(texts, dim=1)
        mean, variance = (
            (words.mean(dim=1), words.var(dim=1, correction=0))
            if training
            else (norm.running_mean, norm.running_var)
        )
        texts = [((text.T - mean) / (variance + 1e-5).sqrt() * norm.weight + norm.bias).T for text in texts]
        if block < 2:
            texts = [nn.MaxPool1d(2, ceil_mode=True)(text) for text in texts]
    return np.array([array(text.mean(dim=1)) for text in texts])


def conmask(folder, **values):
    model = perturbed(build_model("conmask", folder, **values))
    # Statistics like those of training: the first ones would fuse all texts to much the same vector.
    for norm in model.fusion.norms:
        norm.running_mean.uniform_(0.45, 0.55)
        norm.running_var.uniform_(0.002, 0.01)
    model.weights.data = torch.tensor([3.0, -2.0, 0.5, 1.5, -1.0, 2.5, 0.7])
    return model


def score_of(model):
    words, settings = array(model.encoder.words.weight), model.settings

    @cache
    def content(entity, relation):
        text = words[TEXTS[entity]]
        weights = word_weights(text, words[RELATION_NAMES[relation]], settings.masking, settings.window)
        return fused(model.fusion, [weights[:, None] * text])[0]

    def score(head, relation, tail, unfused_side=None):
        c_h, c_t = (
            content(head, relation) * (unfused_side != 1),
            content(tail, relation) * (unfused_side != 0),
        )
        lists = NAMES[head], NAMES[tail], RELATION_NAMES[relation], TEXTS[head], TEXTS[tail]
        n_h, n_t, n_r, a_h, a_t = (words[ids].mean(axis=0) for ids in lists)
        pairs = (c_h, c_t), (c_h, n_t), (c_t, n_h), (n_h, n_t), (n_r, n_t), (n_r, n_h), (a_h, a_t)
        return array(model.weights) @ [unit(left) @ unit(right) for left, right in pairs]

    return score


def lists_in(batch, term="list"):
    """Each query's side, and the triples of its list. The positives come first."""
    entities, relations = (
        [
            lists.index(ids[mask].tolist())
            for ids, mask in zip(batch[f"{p}_ids"], batch[f"{p}_mask"], strict=True)
        ]
        for p, lists in (("text", TEXTS), ("relation", RELATION_NAMES))
    )
    columns = (batch[name] for name in ("anchors", "predicts_head", f"{term}_labels", f"{term}_corrections"))
    for anchor, predicts_head, indices, corrections in zip(*columns, strict=True):
        assert term == "unfused" or {relations[index] for index in indices} == {relations[anchor]}
        usable = np.isfinite(corrections)
        query = entities[anchor], relations[anchor], entities[anchor]
        yield predicts_head, [corrupted(query, entities[index], predicts_head) for index in indices[usable]]


def test_a_cue_word_raises_the_weights_of_the_words_after_it():
    words = torch.tensor([[[0.0, 2], [3, 0], [0, 1], [-1, 0], [-3, 4], [0, 0]]])
    relation = torch.tensor([[[5.0, 0], [0, 0]]])
    texts = words, words.any(dim=-1), relation, relation.any(dim=-1)
    assert_close(mask_weights(*texts, "mwrw", 2)[0], [0, 1, 0, -1, -0.6, 0])
    assert_close(mask_weights(*texts, "mcrw", 2)[0], [0, 1, 1, 1, 0, 0])
    assert_close(mask_weights(*texts, "code", 2)[0], [0.5, 0.5, 0.5, 1, 1, 0])


def test_the_shown_mask_has_each_words_weights(tmp_path):
    model = build_model("conmask", tmp_path, window=3)
    words = array(model.encoder.words.weight)
    with torch.inference_mode():
        tokens, weights = model.mask(FULL_GRAPH, 7, 2)
    assert tokens == list(map(str, TEXTS[7]))
    for kind in ("mwrw", "mcrw", "code"):
        assert_close(weights[kind], word_weights(words[TEXTS[7]], words[RELATION_NAMES[2]], kind, 3))


@pytest.mark.parametrize("training", [False, True])
def test_fusion_is_the_stock_convolutions_and_ignores_padding(training):
    torch.manual_seed(0)
    fusion, lengths = perturbed(TargetFusion(5, dropout=0.0)).train(training), [16, 1, 7, 16, 2, 5]
    words, mask = torch.randn(6, 16, 5), torch.arange(16) < torch.tensor(lengths)[:, None]
    expected = fused(fusion, [text[:length] for text, length in zip(words, lengths, strict=True)], training)
    assert_close(array(fusion(words, mask)), expected)


@pytest.mark.parametrize(("masking", "window"), [("mcrw", 6), ("mcrw", 1), ("mwrw", 6), ("code", 6)])
def test_the_score_is_seven_weighted_cosines(tmp_path, masking, window):
    model = conmask(tmp_path, masking=masking, window=window)
    check_scorer(model, score_of(model))


@pytest.mark.parametrize("source", ["own", "shared"])
@pytest.mark.parametrize("positives", [1, 2])
def test_the_list_wise_loss(tmp_path, positives, source):
    model = conmask(tmp_path, positives=positives, negative_source=source)
    score, batch, losses = score_of(model), collate(model), []
    for _, triples in lists_in(batch):
        # A true answer counts once: it would otherwise compete with itself.
        true, false = set(triples) & set(TRAIN), [triple for triple in triples if triple not in TRAIN]
        assert 1 <= len(true) <= positives
        losses.append(-log_softmax([score(*triple) for triple in [*true, *false]])[: len(true)].mean())
    assert mean_losses(model, batch) == pytest.approx({"list": np.mean(losses)}, rel=1e-4)


def test_a_list_holds_any_true_answer_and_four_false_training_entities(tmp_path):
    triple = (0, 0, 1)
    lists = list(lists_in(collate(build_model("conmask", tmp_path), [triple] * 400)))
    assert 170 < sum(predicts_head for predicts_head, _ in lists) < 230
    assert {len(triples) for _, triples in lists} == {5}
    positives = Counter(triples[0] for _, triples in lists)
    assert positives == pytest.approx({triple: 200, (0, 0, 2): 100, (7, 0, 1): 100}, abs=30)
    negatives = {false for _, triples in lists for false in triples[1:]}
    assert negatives == {*false_triples(triple, 0), *false_triples(triple, 1)}


def test_in_a_batch_of_the_whole_graph_the_loss_is_the_full_softmax(tmp_path):
    model = conmask(tmp_path, negative_source="in_batch", negatives=SEEN)
    score = score_of(model)

    def loss(triple, side, unfused_side):
        return -log_softmax([score(*one, unfused_side) for one in [triple, *false_triples(triple, side)]])[0]

    expected = {
        "list": np.mean([loss(triple, side, None) for triple in TRAIN for side in (0, 1)]),
        "unfused": np.mean([loss(triple, side, side) for triple in TRAIN for side in (0, 1)]),
    }
    assert mean_losses(model, collate(model)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("term", ["list", "unfused"])
def test_in_batch_weights_undo_the_preference_for_frequent_entities(term):
    rng, count = np.random.default_rng(0), 100
    columns = [rng.integers(count, size=900), rng.integers(2, size=900), rng.zipf(1.4, 900) % count]
    triples = np.unique(np.stack(columns, axis=1), axis=0)
    graph = Graph(*(Nodes(nodes([[1]] * size, [[1]] * size)) for size in (count, 2)), triples)
    is_frequent = np.bincount(triples[:, 2], minlength=count) > 30
    is_false = np.ones((count, 2, count), dtype=bool)
    is_false[tuple(triples.T)] = False
    shares, estimated, actual = [], np.zeros(2), np.zeros(2)
    for _ in range(300):
        lists = in_batch_lists(graph, rng.permutation(triples)[:32], 3, rng)
        if term == "unfused":
            lists = across_relations(graph, entity_degrees(graph), lists, 32, 3)
        rows = ~lists.queries.predicts_head
        true, false = lists.entities[rows, 0], lists.entities[rows, 1:]
        shares.append([np.average(is_frequent[true], weights=w) for w in (lists.targets[rows, 0], None)])
        stands_for = (np.exp(lists.corrections) * lists.usable)[rows, 1:]
        estimated += np.bincount(is_frequent[false].ravel(), stands_for.ravel(), 2)
        wrong = is_false[lists.queries.anchor[rows], lists.queries.relation[rows]]
        actual += np.bincount(is_frequent, wrong.sum(axis=0))
    weighted, unweighted = np.mean(shares, axis=0)
    assert weighted == pytest.approx(is_frequent[triples[:, 2]].mean(), abs=0.03)
    assert unweighted > weighted + 0.15
    assert estimated == pytest.approx(actual, rel=0.06)


@pytest.mark.parametrize("term", ["list", "unfused"])
def test_the_loss_takes_the_lists_weights(tmp_path, term):
    model = conmask(tmp_path, negative_source="in_batch", negatives=2)
    score, batch, losses = score_of(model), collate(model, TRAIN[:5]), []
    assert batch["targets"].std() > 0
    assert batch[f"{term}_corrections"].max() > 0
    for (side, triples), corrections in zip(lists_in(batch, term), batch[f"{term}_corrections"], strict=True):
        scores = [score(*triple, side if term == "unfused" else None) for triple in triples]
        losses.append(-log_softmax(scores + corrections[np.isfinite(corrections)])[0])
    expected = np.average(losses, weights=batch["targets"][:, 0])
    assert mean_losses(model, batch)[term] == pytest.approx(expected, rel=1e-4)


def test_in_batch_lists_gain_training_triples_only_in_training(tmp_path):
    model = build_model("conmask", tmp_path, negative_source="in_batch", negatives=1)

    def asked(triples):
        return {listed[0] for _, listed in lists_in(collate(model, triples))}

    assert {(0, 0, 2), (7, 0, 1), (0, 0, 1)} <= asked([(0, 0, 2), (7, 0, 1)]) <= set(TRAIN)
    assert asked([(0, 0, 3), (7, 0, 2)]) == {(0, 0, 3), (7, 0, 2)}


@pytest.mark.parametrize(("source", "term"), [("own", "list"), ("in_batch", "list"), ("in_batch", "unfused")])
def test_a_self_loop_that_is_ruled_out_is_no_negative(tmp_path, source, term):
    model = build_model("conmask", tmp_path, negative_source=source, negatives=40, reflexive="learned")
    lists = [triples for _, triples in lists_in(collate(model), term)]
    assert {r for triples in lists for h, r, t in triples[1:] if h == t} == {2}  # TRAIN has (6, 2, 6)


@torch.no_grad()
def test_a_self_loop_that_is_ruled_out_scores_below_every_other_triple(tmp_path):
    model = conmask(tmp_path, scale=10)
    triples = np.array([(h, r, t) for h in range(10) for r in range(3) for t in range(10)])
    plain = model.scorer(FULL_GRAPH).triples(triples)
    model.settings = replace(model.settings, reflexive="learned")
    found = model.scorer(FULL_GRAPH).triples(triples)
    is_ruled_out = (triples[:, 0] == triples[:, 2]) & (triples[:, 1] != 2)
    assert_close(found[~is_ruled_out], plain[~is_ruled_out])
    assert found[is_ruled_out].max() < found[~is_ruled_out].min() < plain[is_ruled_out].max()


@pytest.mark.parametrize("dimension", [4, 100])
def test_word_vectors_are_reduced_and_rescaled_once(tmp_path, dimension):
    words = array(build_model("conmask", tmp_path / "plain").encoder.words.weight)
    expected = PCA(min(dimension, words.shape[1])).fit_transform(words)
    model = conmask(tmp_path, word_dimension=dimension, word_deviation=0.4)
    assert_close(abs(array(model.encoder.words.weight)), abs(0.4 * expected / expected.std()))

    model.encoder.words.weight.data += 1
    save_model(model, tmp_path / "model", tmp_path / "examples", {"model": "conmask", "calibration": None})
    check_scorer(load_model(tmp_path / "model"), score_of(model), entities=(0, 7, 9))


def test_the_seven_weights_start_at_1_and_only_their_gradient_is_clipped(tmp_path):
    model = build_model("conmask", tmp_path)
    assert model.weights.tolist() == [1] * 7
    for parameter in model.parameters():
        parameter.grad = torch.full_like(parameter, -5)
    model.clip()
    assert model.weights.grad.tolist() == [-1] * 7
    assert all((parameter.grad == -5).all() for parameter in model.fusion.parameters())


@pytest.mark.parametrize("words", [0, 1, 4])
def test_a_batch_in_which_hardly_any_word_has_a_vector_trains(tmp_path, words):
    model = build_model("conmask", tmp_path, texts=[TEXTS[7][:words]] + [[]] * SEEN, negatives=20).train()
    loss = model(model.tensors(collate(model, [(0, 1, 3)])))["list"]
    loss.backward()
    assert loss.isfinite()
    assert model.encoder.words.weight.grad.to_dense().isfinite().all()
