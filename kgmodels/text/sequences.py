"""Encoder inputs made of several texts, and their first vectors."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from kgmodels.data.token_lists import Segment
from kgmodels.text.encoder_files import first_position
from kgmodels.text.transformer import Encoder, SentenceEncoder
from kgmodels.text.word_vectors import masked_mean

BUCKET_ROWS = 128


class Sequences(NamedTuple):
    """`token_ids`, `real` and `second` (the tokens of segment 1) are [B, N]."""

    token_ids: np.ndarray
    attention_mask: np.ndarray
    second: np.ndarray

    @classmethod
    def join(cls, encoder: Encoder | SentenceEncoder, pieces: Sequence[Segment]) -> "Sequences":
        """`[CLS] a [SEP] b [SEP] …`, in which the second piece and its separator are segment 1."""
        tokenizer = encoder.tokenizer
        ends = np.cumsum([piece.lengths + 1 for piece in pieces], axis=0)
        steps = np.arange(ends.max() + 1)
        attention_mask = steps <= ends[-1, :, None]
        token_ids = np.where(attention_mask, tokenizer.sep_token_id, tokenizer.pad_token_id)
        token_ids[:, 0] = tokenizer.cls_token_id
        for piece, end in zip(pieces, ends[:, :, None], strict=True):
            token_ids[(steps >= end - piece.lengths[:, None]) & (steps < end)] = piece.ids[piece.mask]
        return cls(token_ids, attention_mask, (steps > ends[0, :, None]) & (steps <= ends[:2][-1, :, None]))


def shortened(pieces: Sequence[Segment], budget: int) -> list[Segment]:
    """KG-BERT's rule: drop tokens from the strictly longest piece, or else from the last that has any."""
    lengths = np.stack([piece.lengths for piece in pieces], axis=1)
    while len(over := np.flatnonzero(lengths.sum(axis=1) > budget)):
        long = lengths[over]
        is_clear = (long == long.max(axis=1, keepdims=True)).sum(axis=1) == 1
        last = len(pieces) - 1 - (long[:, ::-1] > 0).argmax(axis=1)
        lengths[over, np.where(is_clear, long.argmax(axis=1), last)] -= 1
    return [piece.cut(limits) for piece, limits in zip(pieces, lengths.T, strict=True)]


def first_vectors(
    encoder: Encoder,
    token_ids: Tensor,
    attention_mask: Tensor,
    second: Tensor | None = None,
    shift: Tensor | None = None,
) -> Tensor:
    """The last layer's vector [B, H] at the opening symbol. `shift` [H] is added to the `second` tokens.

    It equals transformers' own, for less work: rows are read in buckets of like length, and the last layer
    is computed for that one position.
    """
    order = attention_mask.sum(dim=1).argsort(stable=True)
    buckets = [
        (rows, int(attention_mask[rows[-1]].sum()))
        for rows in order.tensor_split(-(-len(order) // BUCKET_ROWS))
    ]

    def packed(table: Tensor) -> Tensor:
        return torch.cat([table[rows, :length].flatten() for rows, length in buckets])

    # One lookup for all, since each makes a gradient as large as the whole table.
    vectors = encoder.words(packed(token_ids))
    if second is not None and shift is not None:
        vectors = vectors + packed(second)[:, None] * shift
    pieces = vectors.split([len(rows) * length for rows, length in buckets])
    found = [
        _read(encoder, piece.view(len(rows), length, -1), attention_mask[rows, :length], None)
        for piece, (rows, length) in zip(pieces, buckets, strict=True)
    ]
    return torch.cat(found).index_select(0, order.argsort())


def pooled_vectors(encoder: Encoder | SentenceEncoder, text: Segment, pooling: str) -> Tensor:
    """Encode texts as vectors [B, H]: the `first` token's, or the `mean` of all, special tokens included."""
    inputs = Sequences.join(encoder, [text])
    ids, attention_mask, _ = (torch.from_numpy(array).to(encoder.network.device) for array in inputs)
    if pooling == "first" and isinstance(encoder, Encoder):
        return first_vectors(encoder, ids, attention_mask)
    hidden = encoder.read(ids, attention_mask)
    return hidden[:, 0] if pooling == "first" else masked_mean(hidden, attention_mask)


def attention_weights(encoder: Encoder, vectors: Tensor, attention_mask: Tensor) -> Tensor:
    """[layers, B, heads, N, N] for input vectors [B, N, H]."""
    weights: list[Tensor] = []
    _read(encoder, vectors, attention_mask, weights)
    return torch.stack(weights)


def _read(encoder: Encoder, vectors: Tensor, attention_mask: Tensor, weights: list[Tensor] | None) -> Tensor:
    network = encoder.network.base_model
    is_distilled = encoder.config.model_type == "distilbert"
    positions = torch.arange(attention_mask.shape[1], device=attention_mask.device)[None] + first_position(
        encoder.config
    )
    hidden = network.embeddings(input_ids=None, inputs_embeds=vectors, position_ids=positions)
    mask = torch.where(attention_mask, 0.0, -torch.inf)[:, None, None]
    layers = network.transformer.layer if is_distilled else network.encoder.layer
    for layer in layers:
        asking = hidden[:, :1] if layer is layers[-1] and weights is None else hidden
        if is_distilled:
            own = layer.attention
            projected = own.q_lin(asking), own.k_lin(hidden), own.v_lin(hidden)
        else:
            own = layer.attention.self
            projected = own.query(asking), own.key(hidden), own.value(hidden)
        mixed = _attend(projected, encoder.config.num_attention_heads, mask, own.dropout, weights)
        if is_distilled:
            hidden = layer.sa_layer_norm(own.out_lin(mixed) + asking)
            hidden = layer.output_layer_norm(layer.ffn(hidden) + hidden)
        else:
            hidden = layer.feed_forward_chunk(layer.attention.output(mixed, asking))
    return hidden[:, 0]


def _attend(
    projected: Sequence[Tensor], heads: int, mask: Tensor, dropout: Any, weights: list[Tensor] | None
) -> Tensor:
    query, key, value = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in projected)
    mask = mask.to(query.dtype)
    # Fused attention's backward pass is ten times slower than the plain one on a CPU in bf16.
    if weights is None and not (query.requires_grad and query.is_cpu):
        rate = dropout.p if dropout.training else 0.0
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, mask, rate)
    else:
        shares = (query @ key.mT * query.shape[-1] ** -0.5 + mask).softmax(dim=-1)
        if weights is not None:
            weights.append(shares)
        mixed = dropout(shares) @ value
    return mixed.transpose(1, 2).flatten(2)
