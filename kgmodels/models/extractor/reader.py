"""The network that scores a passage's pairs of entities, given a frozen encoder's token states.

B passages have T tokens, M mentions and I pairs of mentions each, and P pairs of entities in all. There are
R relations.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from kgmodels.models.extractor.mention_pairs import LAYOUT_COLUMNS, LAYOUT_VALUES, distance_bucket

HEADS = 4
MAX_DISTANCE = 512
OFFSET_KINDS = 3


class Context(NamedTuple):
    """What all readers of an ensemble need of a batch."""

    states: Tensor
    """[B, T, D]"""
    is_token: Tensor
    """[B, T]"""
    inside: Tensor
    """[B, M, T]: 1 at each mention's own tokens."""
    offsets: Tensor
    """[B, M, T, 3]: how many tokens, mentions and sentences lie between a mention and a token, as buckets."""
    name_match: Tensor
    """[B, T, R]: how like each token is to a word of each relation's name."""


class PairScores(NamedTuple):
    """The reader's logits for pairs of entities."""

    related: Tensor
    """[P]: that the passage relates the two at all."""
    relations: Tensor
    """[P, R]: for each relation, given that it does."""
    name_match: Tensor
    """[P, R]: the part of those that comes from words like the relation's name."""
    mention_pairs: Tensor
    """[number of mention pairs]: `related` for each pair of mentions, in the batch's order."""


def context_of(batch: Mapping[str, Tensor], name_match: Tensor) -> Context:
    """Prepare a batch that has `states`. `name_match` is [vocabulary, R]."""
    positions = torch.arange(batch["token_ids"].shape[1], device=name_match.device)
    starts, stops = batch["spans"][..., :1], batch["spans"][..., 1:]
    inside = (positions >= starts) & (positions < stops)
    tokens = (positions - stops + 1).clamp(min=0) - (starts - positions).clamp(min=0)
    # This rises by 1 at each mention's start and again at its end.
    edges = (
        ((positions >= starts) & (stops > 0)).sum(1) + ((positions >= stops) & (stops > 0)).sum(1)
    ).long()
    mentions, sentences = (
        counts[:, None] - counts.gather(1, starts[..., 0])[..., None]
        for counts in (edges, batch["token_sentences"])
    )
    buckets = torch.from_numpy(distance_bucket(np.arange(-MAX_DISTANCE, MAX_DISTANCE + 1))).to(tokens.device)
    offsets = torch.stack([tokens, mentions, sentences], -1).clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE
    return Context(
        batch["states"].float(),
        positions < batch["lengths"][:, None],
        inside.float(),
        buckets[offsets] + LAYOUT_VALUES * torch.arange(OFFSET_KINDS, device=tokens.device),
        name_match[batch["token_ids"]].float(),
    )


class Reader(nn.Module):
    """Scores each pair of mentions from the two, their layout, and the tokens that both attend to.

    The attention follows ATLOP's localised context pooling (Zhou et al. 2021), but is learned here. A
    relation's vector is made from its name's, so that a relation with few facts borrows from similar ones.
    """

    def __init__(self, inputs: int, relations: int, types: int, width: int, dropout: float) -> None:
        super().__init__()
        width = HEADS * math.ceil(width / HEADS)
        self.dropout = nn.Dropout(dropout)
        self.tokens = nn.Linear(inputs, width)
        self.types = nn.Embedding(types, width)
        self.neighbours = nn.Conv1d(width, width, 3, padding=1)
        self.norm = nn.LayerNorm(width)
        self.ends = nn.Linear(width, 4 * width)
        self.queries = nn.Linear(width, 2 * width)
        self.offsets = nn.Embedding(OFFSET_KINDS * LAYOUT_VALUES, 2 * HEADS)
        self.between = nn.Parameter(torch.tensor([3.0, 1.0, 0.0, 0.0]))
        self.layout = nn.EmbeddingBag(LAYOUT_COLUMNS * LAYOUT_VALUES, width, mode="sum")
        self.context = nn.Linear(width, width)
        self.hidden = nn.Linear(width, width)
        self.related = nn.Linear(width, 1)
        self.names = nn.Linear(inputs, width, bias=False)
        self.relations = nn.Parameter(torch.zeros(relations, width))
        self.name_weights = nn.Parameter(torch.ones(HEADS))
        for table in (self.types, self.layout):
            nn.init.normal_(table.weight, std=0.1)
        with torch.no_grad():
            # Attention starts near the two mentions.
            distance = (torch.arange(LAYOUT_VALUES) - 15).abs()[:, None] / 15
            self.offsets.weight.copy_(
                -distance.repeat(OFFSET_KINDS, 1) * torch.tensor([1, 0, 2, 0, 1, 2, 0, 0.5])
            )
            self.related.bias.fill_(-2)

    def forward(self, batch: Mapping[str, Tensor], context: Context, names: Tensor, pairs: int) -> PairScores:
        """Score a batch's pairs of entities. `names` [R, D] holds the vectors of the relations' names."""
        inside = context.inside
        tokens = self.tokens(context.states) + inside.mT @ self.types(batch["types"])
        tokens = self.dropout(tokens) * context.is_token[..., None]
        tokens = self.norm(tokens + self.neighbours(tokens.mT).mT.relu())
        mentions = self.dropout(inside @ tokens / inside.sum(-1, keepdim=True).clamp(min=1))

        is_pair = batch["entity_pair"] >= 0
        rows = torch.arange(len(tokens), device=tokens.device)[:, None] * inside.shape[1]
        heads, tails = batch["heads"] + rows, batch["tails"] + rows
        by_head = tokens.unflatten(-1, (HEADS, -1)).transpose(1, 2)
        attention = self._attention(batch, context, mentions, by_head)
        attended = (attention @ by_head).transpose(1, 2).flatten(2)[is_pair]
        weights = torch.einsum("a,bait->bit", 4 * self.name_weights, attention)
        name_match = (weights @ context.name_match)[is_pair]

        as_head, as_tail = self.ends(mentions).flatten(0, 1).chunk(2, -1)
        head, head_factor = as_head.index_select(0, heads[is_pair]).chunk(2, -1)
        tail, tail_factor = as_tail.index_select(0, tails[is_pair]).chunk(2, -1)
        columns = LAYOUT_VALUES * torch.arange(LAYOUT_COLUMNS, device=tokens.device)
        hidden = head + tail + head_factor * tail_factor + self.context(attended)
        hidden = self.dropout((hidden + self.layout(batch["layout"][is_pair] + columns)).relu())
        hidden = hidden + self.hidden(hidden).relu()
        related = self.related(hidden)[:, 0]
        relations = hidden @ (self.names(names) + self.relations).T + name_match
        return _pooled(related, torch.cat([relations, name_match], -1), batch["entity_pair"][is_pair], pairs)

    def _attention(
        self, batch: Mapping[str, Tensor], context: Context, mentions: Tensor, keys: Tensor
    ) -> Tensor:
        """Return each pair's attention [B, HEADS, I, T]: the product of its two mentions', normalised."""
        queries = self.queries(mentions).unflatten(-1, (2, HEADS, -1)).permute(2, 0, 3, 1, 4)
        counts = torch.zeros(*context.offsets.shape[:3], len(self.offsets.weight), device=keys.device)
        offsets = counts.scatter_(-1, context.offsets, 1.0) @ (4 * self.offsets.weight)
        logits = queries @ keys.mT / keys.shape[-1] + offsets.unflatten(-1, (2, HEADS)).permute(3, 0, 4, 1, 2)
        logits = logits.masked_fill(~context.is_token[:, None, None], -1e4)
        head, tail = (
            nn.functional.one_hot(batch[end], mentions.shape[1]).to(logits.dtype)
            for end in ("heads", "tails")
        )
        is_after = (context.inside.cumsum(-1) > 0).to(logits.dtype)
        between = ((head - tail) @ is_after).abs()
        both = torch.cat([head, tail], -1)[:, None] @ torch.cat([logits[0], logits[1]], -2)
        return torch.addcmul(both, between[:, None], self.between[:, None, None]).softmax(-1)


def _pooled(related: Tensor, relations: Tensor, groups: Tensor, pairs: int) -> PairScores:
    """Pool mention pairs into entity pairs. One that states the fact is enough, so the surest counts most."""
    related, relations = related.float(), relations.float()
    top = related.new_full((pairs,), -1e4).scatter_reduce(0, groups, related.detach(), "amax")
    weights = (related - top[groups]).exp()
    totals = related.new_zeros(pairs).index_add(0, groups, weights).clamp(min=1e-9)
    summed = relations.new_zeros(pairs, relations.shape[1]).index_add(0, groups, weights[:, None] * relations)
    logits, name_match = (summed / totals[:, None]).chunk(2, -1)
    return PairScores(top + totals.log(), logits, name_match, related)
