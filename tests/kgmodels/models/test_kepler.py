from functools import cache

import numpy as np
import pytest
import torch
from scipy.special import log_expit
from transformers import AutoModel, AutoModelForMaskedLM, AutoTokenizer

from kgmodels.data.queries import Queries
from kgmodels.persistence import load_model
from tests.support.corpora import ALL_FOR_TRAINING, document, write_source
from tests.support.graph_models import (
    FULL_GRAPH,
    RELATION_TEXTS,
    SEEN,
    SEEN_RELATIONS,
    TEXTS,
    TRAIN,
    array,
    build_model,
    check_scorer,
    collate,
    false_triples,
    log_softmax,
    mean_losses,
    negatives_in,
    on_cpu,
    run_recipe,
)

OPEN, CLOSE = 0, 2
MAX_LENGTH = 16


@pytest.fixture(scope="module")
def encode(encoders):
    stock = AutoModel.from_pretrained(encoders["roberta"]).eval()
    return cache(lambda *ids: array(stock(torch.tensor([[OPEN, *ids, CLOSE]])).last_hidden_state[0, 0]))


@pytest.fixture
def kepler(tmp_path, encoders):
    return lambda **values: build_model(
        "kepler", tmp_path, encoders["roberta"], max_length=MAX_LENGTH, **values
    )


def distance_of(model, encode):
    settings = model.settings

    def vector(entity, relation=None):
        if settings.variant != "cond" or relation is None:
            return encode(*TEXTS[entity][: MAX_LENGTH - 2])
        # The relation keeps up to half of the room, and the description gives way.
        after = RELATION_TEXTS[relation][: (MAX_LENGTH - 3) // 2]
        return encode(*TEXTS[entity][: MAX_LENGTH - 3 - len(after)], CLOSE, *after)

    def distance(head, relation, tail, predicts_head):
        if settings.variant == "rel":
            step = encode(*RELATION_TEXTS[relation])
        elif relation < SEEN_RELATIONS:
            step = array(model.relations[relation])
        else:
            return np.inf
        head, tail = (
            (vector(head), vector(tail, relation))
            if predicts_head
            else (vector(head, relation), vector(tail))
        )
        return settings.scale * np.linalg.norm(head + step - tail, {"l1": 1, "l2": 2}[settings.norm])

    return distance


@pytest.mark.parametrize("values", [{}, {"norm": "l2", "scale": 0.5}], ids=["l1", "scaled l2"])
@pytest.mark.parametrize("variant", ["wiki", "rel", "cond"])
def test_scores_are_distances_between_the_stock_encoders_vectors(kepler, encode, variant, values):
    model = kepler(variant=variant, **values)
    distance = distance_of(model, encode)
    check_scorer(
        model, lambda *t: -(distance(*t, False) + distance(*t, True)) / 2, lambda *query: -distance(*query)
    )


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"variant": "rel", "margin": 30.0},
        {"variant": "cond", "negatives": 3},
        {"loss": "code", "norm": "l2", "margin": 3.0},
        {"adversarial": 0.5, "negatives": 4, "scale": 0.5},
        {"negative_source": "in_batch", "negatives": 8, "variant": "cond"},
        {"negative_source": "shared", "negatives": 5, "adversarial": 1.0},
    ],
    ids=str,
)
def test_the_translation_loss(kepler, encode, values):
    model = kepler(mlm_texts=0.0, **values)
    distance, batch, settings = distance_of(model, encode), collate(model), model.settings
    losses = []
    for triple, sides in zip(TRAIN, negatives_in(batch), strict=True):
        positive = (distance(*triple, False) + distance(*triple, True)) / 2
        negative = np.array([distance(*false, side) for side in (0, 1) for false in sides[side]])
        weights = np.exp(log_softmax(-settings.adversarial * negative))
        losses.append(
            -log_expit(settings.margin - positive) - weights @ log_expit(negative - settings.margin)
        )
    expected = np.mean(losses) / (2 if settings.loss == "code" else 1)
    assert mean_losses(model, batch) == pytest.approx({"triple": expected}, rel=1e-4)


def test_in_batch_negatives_are_the_batchs_false_answers(kepler):
    triples = [(0, 0, 1), (3, 0, 4), (1, 1, 2)]
    batch = collate(kepler(negative_source="in_batch", negatives=64), triples)
    expected = [[false_triples(triple, side, range(5)) for side in (0, 1)] for triple in triples]
    assert negatives_in(batch, triples) == expected


@pytest.mark.parametrize("scale", [1.0, 0.25])
def test_relations_start_within_the_margin_plus_two_over_the_width(kepler, scale):
    rows = array(kepler(margin=6.0, scale=scale).relations) * scale
    assert 0.9 * 8 / 32 < abs(rows).max() <= 8 / 32


def unmasked(batch):
    ids = batch["masked_ids"].copy()
    ids[batch["word_targets"]] = batch["word_labels"]
    return [
        row[attention_mask].tolist()
        for row, attention_mask in zip(ids, batch["masked_attention_mask"], strict=True)
    ]


def test_without_a_corpus_mlm_texts_come_from_descriptions(kepler, encoders):
    model = kepler(mlm_texts=30.0)
    batch = collate(model)
    texts = unmasked(batch)
    assert len(texts) == 30 * len(TRAIN)
    assert set(map(tuple, texts)) == {(OPEN, *text[: MAX_LENGTH - 2], CLOSE) for text in TEXTS[:SEEN]}
    assert len(batch["word_labels"]) / sum(len(text) - 2 for text in texts) == pytest.approx(0.15, abs=0.03)
    assert not {OPEN, CLOSE} & set(batch["word_labels"])

    labels = np.full(batch["masked_ids"].shape, -100)
    labels[batch["word_targets"]] = batch["word_labels"]
    # Stock RoBERTa gives no position to a padding id, which a random replacement may be.
    batch["masked_ids"][batch["masked_attention_mask"] & (batch["masked_ids"] == 1)] = 9
    ids, attention_mask, labels = map(
        torch.tensor, (batch["masked_ids"], batch["masked_attention_mask"], labels)
    )
    stock = AutoModelForMaskedLM.from_pretrained(encoders["roberta"]).eval()
    expected = stock(ids, attention_mask=attention_mask.long(), labels=labels).loss.item()
    assert mean_losses(model, batch)["word"] == pytest.approx(expected, rel=1e-4)


def test_with_a_corpus_mlm_texts_come_from_its_passages(tmp_path, workspace, encoders):
    documents = [document("{Oslo} fights {Lima}."), document("{Riga} works in {Oslo}.")]
    source = write_source(
        tmp_path / "source", documents, train=[("Oslo", "r", "Lima"), ("Riga", "r", "Oslo")]
    )
    examples, trained = run_recipe(
        workspace,
        "kepler",
        corpus={"path": str(source / "corpus.jsonl")},
        graph={"path": str(source)},
        split=ALL_FOR_TRAINING,
        link={"find_unlinked": False},
        encoder=str(encoders["roberta"]),
        models={"kepler": on_cpu("kepler", max_steps=1, mlm_texts=20)},
    )
    model = load_model(trained.path)
    model.initialise({"examples": examples.path})
    tokenizer = AutoTokenizer.from_pretrained(encoders["roberta"])
    texts = {tokenizer.decode(ids[1:-1]).strip() for ids in unmasked(collate(model, [(1, 0, 0)]))}
    assert texts == {"Oslo fights Lima.", "Riga works in Oslo."}


@pytest.mark.parametrize(("variant", "more"), [("wiki", 0), ("rel", len(RELATION_TEXTS)), ("cond", 4)])
def test_ranking_encodes_each_entity_once(kepler, variant, more):
    model, read = kepler(variant=variant), []
    model.encoder.network.base_model.embeddings.register_forward_hook(lambda *call: read.append(len(call[2])))
    with torch.inference_mode():
        rank = model.scorer(FULL_GRAPH).for_candidates(np.arange(len(TEXTS)))
        for triple in TRAIN[:2]:
            rank(Queries.of(np.array([triple]))[0])
    assert sum(read) == len(TEXTS) + more
