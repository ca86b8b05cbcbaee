import itertools

import numpy as np
import pytest
import torch
from transformers import AutoModel

from kgmodels.data.token_lists import Segment
from kgmodels.text.sequences import BUCKET_ROWS, attention_weights, cls_vectors, truncate_to_budget
from kgmodels.text.transformer import Encoder
from tests.support.encoders import FAMILIES, build_encoder


@pytest.fixture(scope="module", params=FAMILIES)
def folder(request, tmp_path_factory):
    return build_encoder(tmp_path_factory.mktemp(request.param), request.param, layers=2)


def padded_batch(encoder, rows):
    torch.manual_seed(0)
    attention_mask = torch.arange(14) < torch.randint(1, 15, (rows, 1))
    return torch.randint(9, 80, attention_mask.shape).masked_fill(
        ~attention_mask, encoder.tokenizer.pad_token_id
    ), attention_mask


@pytest.mark.parametrize("rows", [1, 2 * BUCKET_ROWS + 3])
def test_cls_vectors_and_their_gradients_are_transformers_own(folder, rows):
    encoder, stock = Encoder(folder).eval(), AutoModel.from_pretrained(folder).eval()
    ids, attention_mask = padded_batch(encoder, rows)
    expected = stock(ids, attention_mask=attention_mask.long()).last_hidden_state[:, 0]
    with torch.no_grad():
        torch.testing.assert_close(cls_vectors(encoder, ids, attention_mask), expected, atol=1e-4, rtol=1e-4)
    found, direction = cls_vectors(encoder, ids, attention_mask), torch.randn_like(expected)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)

    for vectors in (found, expected):
        (vectors * direction).sum().backward()
    for name, parameter in encoder.network.base_model.named_parameters():
        torch.testing.assert_close(parameter.grad, stock.get_parameter(name).grad, atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_attention_weights_are_transformers_own(folder):
    encoder = Encoder(folder).eval()
    stock = AutoModel.from_pretrained(folder, attn_implementation="eager").eval()
    ids, attention_mask = padded_batch(encoder, 9)
    expected = torch.stack(
        stock(ids, attention_mask=attention_mask.long(), output_attentions=True).attentions
    )
    asking = attention_mask[:, None, :, None]
    found = attention_weights(encoder, encoder.words(ids), attention_mask)
    torch.testing.assert_close(found * asking, expected * asking)


@pytest.mark.parametrize(
    ("lengths", "budget", "expected"),
    [
        ((3, 1, 2), 6, [3, 1, 2]),
        ((9, 1, 2), 6, [3, 1, 2]),
        ((9, 1, 9), 6, [3, 1, 2]),
        ((2, 9, 3), 8, [2, 3, 3]),
        # Head and relation tie, so the tail pays, although it is the shortest.
        ((4, 4, 2), 9, [4, 4, 1]),
        # With no tail left, the relation is next.
        ((4, 4, 1), 6, [3, 3, 0]),
        ((9, 9), 5, [3, 2]),
    ],
)
def test_the_strictly_longest_segment_is_truncated_or_else_the_last(lengths, budget, expected):
    segments = [Segment(np.zeros((1, 9)), np.array([length])) for length in lengths]
    assert [segment.lengths[0] for segment in truncate_to_budget(segments, budget)] == expected


def test_rows_are_truncated_each_by_itself():
    def lengths_of(rows):
        return np.array(
            [segment.lengths for segment in truncate_to_budget([Segment(None, row) for row in rows.T], 7)]
        ).T

    rows = np.array(list(itertools.product(range(6), repeat=3)))
    together = lengths_of(rows)
    assert together.tolist() == [lengths_of(row[None])[0].tolist() for row in rows]
    assert (together.sum(axis=1) == np.minimum(rows.sum(axis=1), 7)).all()


def test_an_encoder_never_asks_the_hub_for_native_kernels(encoders):
    encoder = Encoder(encoders["bert"])
    assert not encoder.train().network.use_kernels
    assert not encoder.eval().network.use_kernels
