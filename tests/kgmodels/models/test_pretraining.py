"""What WKLM and its control share: masked values, their own learning rates, and replay."""

import numpy as np
import pyarrow as pa
import pytest
import torch
import transformers

from kgmodels.data.example_specs import REPLAY_TABLE
from kgmodels.registry import model_class
from kgmodels.text.transformer import Encoder
from kgmodels.training.trainer import Trainer
from tasks.core.tables import write_table

ROW = {"token_ids": [2, 20, 21, 22, 23, 24, 3], "token_starts": [1, 4], "token_stops": [2, 6]}
ROW |= {"is_original": [True, True], "is_replaceable": [False, True], "masked_start": 4}
ROWS = pa.Table.from_pylist([ROW, ROW | {"masked_start": 0}])


def build(name, folder, encoder, **values):
    write_table(folder / "replacements", ROWS)
    write_table(folder / REPLAY_TABLE, pa.table({"token_ids": [[2, 30, 31, 32, 3], [2, 33, 34, 3]]}))
    kind = model_class(name)
    settings = kind.Settings(value_mask_rate=0.4, device="cpu", precision="fp32", dropout=0.0, **values)
    model = kind(settings, Encoder(encoder, 0.0), folder)
    model.initialise({"examples": folder})
    return model


def test_both_mask_a_marked_value_whole_and_wklm_does_not_classify_it(tmp_path, encoders):
    wklm, mlm = (
        build(name, tmp_path, encoders["bert"], mask_rate=1.0).collate(ROWS, np.random.default_rng(0))
        for name in ("wklm", "mlm")
    )
    assert all((wklm[name] == mlm[name]).all() for name in ("token_ids", "word_targets", "word_labels"))
    assert wklm["word_labels"].tolist() == [21, 22, 23, 24, 21, 22]
    assert wklm["token_ids"][:, 4:6].tolist() == [[4, 4], [23, 24]]
    assert list(zip(wklm["rows"], wklm["starts"], strict=True)) == [(0, 1), (1, 1), (1, 4)]


def test_each_part_moves_at_its_own_rate_and_unread_words_stay(tmp_path, encoders):
    rates = {"learning_rate": 1e-2, "layer_learning_rate": 1e-4, "word_learning_rate": 1e-3}
    model = build("wklm", tmp_path, encoders["bert"], weight_decay=0.0, max_gradient_norm=None, **rates)
    before = {name: weight.detach().clone() for name, weight in model.named_parameters()}
    Trainer(model, tmp_path, 0, lambda event: None).train(tmp_path / "checkpoint", 1e9)
    moved = {name: (weight.detach() - before[name]).abs() for name, weight in model.named_parameters()}
    words = moved["encoder.network.bert.embeddings.word_embeddings.weight"]
    layer = moved["encoder.network.bert.encoder.layer.0.output.dense.weight"]
    # Adam's first step is as long as its learning rate.
    found = [float(change.max()) for change in (moved["head.weight"], layer, words)]
    assert found == pytest.approx(list(rates.values()), rel=0.01)
    assert words[20].all() and not words[40:].any()


@torch.no_grad()
def test_replay_is_the_distance_from_the_pretrained_encoder_on_full_pairs_of_segments(tmp_path, encoders):
    model = build("mlm", tmp_path, encoders["bert"], replay=1.0, replay_weight=3.0)
    batch = model.tensors(model.collate(ROWS, np.random.default_rng(0)))
    ids, second = batch["replay_labels"], batch["replay_second"].long()
    assert ids.shape == (2, 96) and set(ids.flatten().tolist()) == {2, 3, 30, 31, 32, 33, 34}
    assert (second == ((ids == 3).cumsum(dim=1) - (ids == 3).long())).all()
    assert model(batch)["replay"] == 0

    for weight in model.encoder.parameters():
        weight += 0.05 * torch.randn_like(weight)
    pretrained = transformers.AutoModelForMaskedLM.from_pretrained(encoders["bert"]).eval()
    old, new = (
        network.base_model(ids, token_type_ids=second).last_hidden_state
        for network in (pretrained, model.encoder.network)
    )
    torch.testing.assert_close(model(batch)["replay"] / 2, 3 * torch.nn.functional.mse_loss(new, old))
    assert not any("teacher" in name for name in model.state_dict())
