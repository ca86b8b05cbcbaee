"""WKLM, and its control `mlm`."""

import numpy as np
import pyarrow as pa
import pytest
import torch

from kgmodels.models.mlm import Mlm, MlmSettings
from kgmodels.models.wklm import Wklm, WklmSettings
from kgmodels.text.transformer import Encoder

SHORT = {"token_ids": [2, 20, 21, 22, 23, 3], "token_starts": [1, 4], "token_stops": [3, 5]}
SHORT |= {"is_original": [True, False]}
LONG = {"token_ids": [2, *range(10, 60), 3], "token_starts": [11], "token_stops": [21], "is_original": [True]}


def stock(model, token_ids):
    return model.encoder.network(torch.tensor([token_ids]), output_hidden_states=True)


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_the_head_reads_the_vectors_just_outside_each_span(encoders, family):
    model = Wklm(WklmSettings(mask_rate=0), Encoder(encoders[family]), None).eval()
    rows = pa.Table.from_pylist([SHORT, LONG])
    short, long = (stock(model, row["token_ids"]).hidden_states[-1][0] for row in (SHORT, LONG))
    boundaries = torch.stack([short[[0, 3]].flatten(), short[[3, 5]].flatten(), long[[10, 21]].flatten()])
    logits = boundaries @ model.head.weight[0] + model.head.bias
    torch.testing.assert_close(model.score(rows), logits)

    p = logits.sigmoid()
    losses = model(model.tensors(model.collate(rows, np.random.default_rng(0))))
    torch.testing.assert_close(losses, {"replacement": -(p[0].log() + (1 - p[1]).log() + p[2].log())})


def test_five_percent_of_tokens_are_masked_and_none_in_a_mention(encoders):
    model = Wklm(WklmSettings(), Encoder(encoders["bert"]), None)
    batch = model.collate(pa.Table.from_pylist([LONG, SHORT] * 1000), np.random.default_rng(0))
    assert set(batch["word_targets"][::2].nonzero()[1]) == {*range(1, 11), *range(21, 51)}
    assert set(batch["word_targets"][1::2].nonzero()[1]) == {3}
    assert len(batch["word_labels"]) / 41_000 == pytest.approx(0.05, abs=0.005)
    assert (batch["token_ids"][::2, 11:21] == LONG["token_ids"][11:21]).all()


def test_the_controls_loss_is_that_of_transformers(encoders):
    model = Mlm(MlmSettings(), Encoder(encoders["bert"]), None).eval()
    batch = model.tensors(model.collate(pa.Table.from_pylist([SHORT, LONG]), np.random.default_rng(0)))
    labels = torch.full_like(batch["token_ids"], -100).masked_scatter(
        batch["word_targets"], batch["word_labels"]
    )
    expected = model.encoder.network(batch["token_ids"], batch["attention_mask"].long(), labels=labels).loss
    torch.testing.assert_close(model(batch)["word"] / len(batch["word_labels"]), expected)


def test_the_control_scores_a_mention_by_its_masked_tokens(encoders):
    model = Mlm(MlmSettings(), Encoder(encoders["bert"]), None).eval()
    rows = pa.Table.from_pylist([SHORT | {"token_starts": [1], "token_stops": [3]}, LONG])
    log_p = stock(model, [2, 4, 4, 22, 23, 3]).logits[0].log_softmax(-1)
    torch.testing.assert_close(model.score(rows)[0], (log_p[1, 20] + log_p[2, 21]) / 2)


def test_a_mention_without_substitutes_can_go_unclassified_and_stays_unmasked(encoders):
    model = Wklm(WklmSettings(classify="replaceable", mask_rate=1), Encoder(encoders["bert"]), None)
    batch = model.collate(
        pa.Table.from_pylist([SHORT | {"is_replaceable": [False, True]}]), np.random.default_rng(0)
    )
    assert [list(batch[name]) for name in ("starts", "replacement_labels", "word_labels")] == [[4], [0], [22]]
