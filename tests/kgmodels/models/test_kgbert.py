import itertools
from collections import Counter
from functools import cache

import numpy as np
import pytest
import torch
from transformers import AutoTokenizer, BertConfig, BertForPreTraining, BertForSequenceClassification

from tests.support.graph_models import (
    FULL_GRAPH,
    RELATION_NAMES,
    SEEN,
    TEXTS,
    TRAIN,
    assert_close,
    build_model,
    check_scorer,
    collate,
    false_triples,
    log_softmax,
    mean_losses,
)

CLS, SEP = 2, 3


@pytest.fixture(scope="module")
def bert(encoders, tmp_path_factory):
    """Two layers and a pooler, as BERT is published."""
    folder = tmp_path_factory.mktemp("pooled")
    torch.manual_seed(0)
    config = BertConfig.from_pretrained(encoders["bert"], num_hidden_layers=2)
    BertForPreTraining(config).save_pretrained(folder)
    AutoTokenizer.from_pretrained(encoders["bert"]).save_pretrained(folder)
    return folder


def layout(parts, max_length):
    parts = [list(part) for part in parts]
    while sum(map(len, parts)) > max_length - 1 - len(parts):
        longest = [part for part in parts if len(part) == max(map(len, parts))]
        (longest[0] if len(longest) == 1 else parts[-1]).pop()
    ids, segments = [CLS], [0]
    for part, segment in zip(parts, (0, 1, 0), strict=False):
        ids += [*part, SEP]
        segments += [segment] * (len(part) + 1)
    return ids, segments


def triple_layout(head, relation, tail, max_length=32):
    return layout([TEXTS[head], RELATION_NAMES[relation], TEXTS[tail]], max_length)


@torch.no_grad()
def stock_classifier(model, bert):
    """Transformers' classifier on the published weights, with the model's new head."""
    model.head.weight.normal_()
    model.head.bias.normal_()
    stock = BertForSequenceClassification.from_pretrained(
        bert, num_labels=len(model.head.bias), attn_implementation="eager"
    )
    stock.classifier.load_state_dict(model.head.state_dict())
    stock.requires_grad_(False).eval()
    return lambda ids, segments, **options: stock(
        torch.tensor([ids]), token_type_ids=torch.tensor([segments]), **options
    )


def triples_in(batch):
    """The triples of a batch that nothing was cut from."""
    known = {tuple(triple_layout(*t, 64)[0]): t for t in itertools.product(range(10), range(4), range(10))}
    return [
        known[tuple(ids[attention_mask])]
        for ids, attention_mask in zip(batch["token_ids"], batch["attention_mask"], strict=True)
    ]


def negatives_of(model, triples, seed=0):
    batch = collate(model, triples, seed)
    return [t for t, label in zip(triples_in(batch), batch["triple_labels"], strict=True) if not label]


def test_the_tail_is_segment_0_in_a_triple_and_segment_1_in_a_pair(tmp_path, bert):
    texts = [[10, 11, 12, 13], [20, 21, 22]]
    triple = collate(build_model("kgbert", tmp_path, bert, [(0, 0, 1)], texts, max_length=10), [(0, 0, 1)])
    assert triple["token_ids"][0].tolist() == [CLS, 10, 11, 12, SEP, *RELATION_NAMES[0], SEP, 20, 21, SEP]
    assert triple["second"][0].tolist() == [0, 0, 0, 0, 0, 1, 1, 0, 0, 0]
    pair = collate(
        build_model("kgbert-relation", tmp_path, bert, [(0, 0, 1)], texts, max_length=8), [(0, 0, 1)]
    )
    assert pair["token_ids"].tolist() == [[CLS, 10, 11, 12, SEP, 20, 21, SEP]]
    assert pair["second"].tolist() == [[0, 0, 0, 0, 0, 1, 1, 1]]


@pytest.mark.parametrize(("rank_by", "max_length"), [("paper", 16), ("code", 50)])
def test_scores_are_those_of_the_stock_classifier(tmp_path, bert, rank_by, max_length):
    model = build_model("kgbert", tmp_path, bert, rank_by=rank_by, max_length=max_length)
    stock = stock_classifier(model, bert)

    def score(*triple):
        false, true = stock(*triple_layout(*triple, max_length)).logits[0].tolist()
        return true - false if rank_by == "paper" else true

    check_scorer(model, score, entities=(0, 4, 7, 9))
    assert model.scorer(FULL_GRAPH).decision_threshold == (0 if rank_by == "paper" else None)


def test_the_loss_is_the_stock_classifiers_with_class_1_for_true(tmp_path, bert):
    model = build_model("kgbert", tmp_path, bert, max_length=64, negatives=2)
    stock, batch = stock_classifier(model, bert), collate(model)
    triples = triples_in(batch)
    assert Counter(triple in TRAIN for triple in triples) == {True: len(TRAIN), False: 2 * len(TRAIN)}
    losses = [stock(*triple_layout(*t, 64), labels=torch.tensor([int(t in TRAIN)])).loss for t in triples]
    assert mean_losses(model, batch) == pytest.approx({"triple": np.mean(losses)}, rel=1e-4)


def test_attention_is_the_stock_classifiers(tmp_path, bert):
    model = build_model("kgbert", tmp_path, bert)
    ids, segments = triple_layout(3, 1, 9)
    expected = stock_classifier(model, bert)(ids, segments, output_attentions=True).attentions
    with torch.inference_mode():
        tokens, weights = model.attention(FULL_GRAPH, (3, 1, 9))
    assert tokens == AutoTokenizer.from_pretrained(bert).convert_ids_to_tokens(ids)
    assert_close(weights, torch.cat(expected))


def test_a_fair_coin_picks_one_side_for_all_of_a_triples_negatives(tmp_path, bert):
    model = build_model("kgbert", tmp_path, bert, max_length=64, negatives=5, redraw_negatives=True)
    triple = TRAIN[0]
    tails, heads = (set(false_triples(triple, side)) for side in (0, 1))
    draws = [negatives_of(model, [triple], seed) for seed in range(200)]
    assert all(len(drawn) == 5 and (set(drawn) <= tails or set(drawn) <= heads) for drawn in draws)
    assert 75 < sum(drawn[0] in heads for drawn in draws) < 125
    counts = Counter(itertools.chain(*draws))
    assert set(counts) == tails | heads
    assert max(counts.values()) < 2 * min(counts.values())


def test_negatives_are_drawn_once_whatever_the_batch(tmp_path, bert):
    model = build_model("kgbert", tmp_path, bert, max_length=64)
    together = negatives_of(model, TRAIN)
    alone = [false for n, triple in enumerate(TRAIN) for false in negatives_of(model, [triple], seed=n + 1)]
    assert sorted(together) == sorted(alone)
    assert len(together) == 5 * len(TRAIN)
    assert np.max(together) < SEEN


@pytest.mark.parametrize("family", ["roberta", "distilbert"])
def test_an_encoder_without_segments_learns_one(tmp_path, encoders, family):
    model = build_model("kgbert", tmp_path, encoders[family])
    model(model.tensors(collate(model)))["triple"].backward()
    assert not model.second_segment.any()
    assert model.second_segment.grad.any()


def test_relations_are_named_by_the_stock_classifier_and_an_unseen_one_comes_last(tmp_path, bert):
    model = build_model("kgbert-relation", tmp_path, bert, max_length=12)
    stock = stock_classifier(model, bert)

    @cache
    def logits(head, tail):
        return stock(*layout([TEXTS[head], TEXTS[tail]], 12)).logits[0].tolist()

    pairs = list(itertools.product((0, 4, 7, 9), repeat=2))
    with torch.inference_mode():
        scores = model.scorer(FULL_GRAPH).relations(*np.array(pairs).T, 4)
    assert_close(scores, [[*logits(*pair), -np.inf] for pair in pairs])
    expected = -np.mean([log_softmax(logits(head, tail))[relation] for head, relation, tail in TRAIN])
    assert mean_losses(model, collate(model)) == pytest.approx({"relation": expected}, rel=1e-4)


def drawn_triples(model, monkeypatch):
    """Return the false triples of one batch of many copies of the training triples."""
    seen, sequences = [], model.sequences
    monkeypatch.setattr(
        model, "sequences", lambda graph, triples: seen.append(triples) or sequences(graph, triples)
    )
    labels = [collate(model, TRAIN * 20, seed)["triple_labels"] for seed in range(12)]
    return {tuple(triple) for triple in np.concatenate(seen)[np.concatenate(labels) == 0].tolist()}


def test_relation_negatives_are_every_other_relation_that_is_false(tmp_path, encoders, monkeypatch):
    model = build_model(
        "kgbert", tmp_path, encoders["bert"], negatives=0, relation_negatives=2, redraw_negatives=True
    )
    assert drawn_triples(model, monkeypatch) == {(h, r, t) for h, _, t in TRAIN for r in range(3)} - set(
        TRAIN
    )


def test_hard_negatives_are_the_shortlists_best_false_answers(tmp_path, encoders, monkeypatch):
    values = {
        "negatives": 0,
        "negatives_from": "transe",
        "hard_negatives": 1,
        "hard_negative_pool": 2,
        "redraw_negatives": True,
    }
    model = build_model("kgbert", tmp_path, encoders["bert"], **values)
    transe = build_model("transe", tmp_path / "transe")
    scorer = transe.scorer(transe.graph)
    model.draw_negatives_from(scorer)
    lists = (false_triples(triple, side) for triple in TRAIN for side in (0, 1))
    best = {one[n] for one in lists for n in np.argsort(-scorer.triples(np.array(one)))[:2]}
    assert drawn_triples(model, monkeypatch) == best
