"""A passage's pairs of mentions, and padded batches of passages."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

MENTION_PAIRS_PER_ENTITY_PAIR = 3
MAX_MENTION_PAIRS = 4000
LAYOUT_COLUMNS, LAYOUT_VALUES = 9, 32
"""How many small integers describe where a pair of mentions stands, and their upper bound."""


def distance_bucket(distance: Any) -> Any:
    """Map signed distances to 0..30, finely near 0 and logarithmically beyond."""
    size = np.abs(distance)
    coarse = np.where(size <= 4, size, np.minimum(15, np.round(1.6 * np.log2(np.maximum(size, 1))) + 1))
    return (15 + np.sign(distance) * coarse).astype(np.int64)


@dataclass
class MentionPairs:
    """A passage's I ordered pairs of mentions, grouped into P pairs of entities."""

    heads: np.ndarray
    tails: np.ndarray
    entity_pair: np.ndarray
    """[I]: the row of `entities` that each belongs to."""
    layout: np.ndarray
    """[I, LAYOUT_COLUMNS]: distances, positions and counts."""
    entities: np.ndarray
    """[P, 2]: the keys of the head and the tail."""

    def of(self, is_chosen: np.ndarray) -> "MentionPairs":
        """Return those of the chosen pairs of entities."""
        kept = is_chosen[self.entity_pair]
        renumbered = (np.cumsum(is_chosen) - 1)[self.entity_pair[kept]]
        return MentionPairs(
            self.heads[kept], self.tails[kept], renumbered, self.layout[kept], self.entities[is_chosen]
        )


@dataclass
class Passage:
    """Some neighbouring sentences of one document. It has M mentions, in order."""

    document: str
    token_ids: np.ndarray
    token_sentences: np.ndarray
    """The sentence of each token, from 0."""
    sentences: np.ndarray
    """[sentences, 2]: offsets in the document."""
    offsets: np.ndarray
    """[M, 2]: the same for the mentions."""
    spans: np.ndarray
    """[M, 2]: each mention's first token, and the one after its last."""
    ids: np.ndarray
    """[M]: the entities' ids."""
    types: np.ndarray
    is_value: np.ndarray
    """[M]: numbers and dates are never heads."""

    @classmethod
    def of(cls, row: Mapping[str, Any], types: Mapping[str, int]) -> "Passage":
        """Read a row of linked passages. `types` has each typed entity's index, after those of values."""
        mentions = row["mentions"]
        kinds = [mention["value_kind"] for mention in mentions]
        return cls(
            row["document"],
            np.array(row["token_ids"]),
            np.array(row["token_sentences"]),
            np.array(row["sentences"]),
            np.array([(mention["start"], mention["stop"]) for mention in mentions]),
            np.array([(mention["first_token"], mention["stop_token"]) for mention in mentions]),
            np.array([mention["entity"] for mention in mentions], object),
            np.array(
                [kind or types.get(one["entity"], 0) for kind, one in zip(kinds, mentions, strict=True)]
            ),
            np.array(kinds) > 0,
        )

    @cached_property
    def keys(self) -> np.ndarray:
        """[M]: a hash of each entity's id."""
        return entity_keys(self.ids)

    def _closest(self, max_sentences: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the heads and tails of each two entities' closest pairs of mentions, and each one's rank."""
        starts, entities = self.spans[:, 0], np.unique(self.keys, return_inverse=True)[1]
        sentences = self.token_sentences[starts]
        apart = np.abs(sentences[None] - sentences[:, None])
        heads, tails = np.nonzero(
            (entities[:, None] != entities) & (apart < max_sentences) & ~self.is_value[:, None]
        )
        distance = apart[heads, tails] * len(self.token_ids) + np.abs(starts[heads] - starts[tails])
        pair = entities[heads] * len(entities) + entities[tails]
        order = np.lexsort((distance, pair))
        rank = np.arange(len(order)) - np.searchsorted(pair[order], pair[order])
        kept = np.flatnonzero(rank < MENTION_PAIRS_PER_ENTITY_PAIR)
        kept = np.sort(kept[np.lexsort((distance[order][kept], rank[kept]))[:MAX_MENTION_PAIRS]])
        return heads[order][kept], tails[order][kept], rank[kept]

    def _gaps(self, heads: np.ndarray, tails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how many tokens and sentences the tail comes after the head."""
        starts, stops = self.spans.T
        tokens = np.where(heads < tails, starts[tails] - stops[heads] + 1, stops[tails] - starts[heads] - 1)
        return tokens, self.token_sentences[starts[tails]] - self.token_sentences[starts[heads]]

    def pairs(self, max_sentences: int) -> MentionPairs:
        """Pair the mentions that lie within `max_sentences`."""
        heads, tails, rank = self._closest(max_sentences)
        _, first, entities, counts = np.unique(
            self.keys, return_index=True, return_inverse=True, return_counts=True
        )
        arrival, mentions = first.argsort().argsort()[entities], counts[entities]
        signed = (*self._gaps(heads, tails), tails - heads, arrival[heads], arrival[tails])
        counted = (mentions[heads], mentions[tails], rank, np.full(len(heads), len(counts)))
        layout = distance_bucket(np.column_stack([*signed, *counted]))
        ends = np.column_stack([self.keys[heads], self.keys[tails]])[rank == 0]
        return MentionPairs(heads, tails, np.cumsum(rank == 0) - 1, layout, ends)

    def described(self, pairs: MentionPairs) -> dict[str, np.ndarray]:
        """Return columns with a row for each pair of mentions: where it stands, and its entities' counts."""
        heads, tails, groups = pairs.heads, pairs.tails, pairs.entity_pair
        closest = np.searchsorted(groups, groups)
        gap, sentences = (np.abs(own)[closest] for own in self._gaps(heads, tails))
        _, entities, counts = np.unique(self.keys, return_inverse=True, return_counts=True)
        in_sentence = self.token_sentences[self.spans[:, 0]]
        numbers = {
            "start": self.sentences[in_sentence[np.minimum(heads, tails)], 0],
            "stop": self.sentences[in_sentence[np.maximum(heads, tails)], 1],
            "gap": gap,
            "sentences": sentences,
            "entities": np.full(len(heads), len(counts)),
            "mention_pairs": np.bincount(groups)[groups],
        }
        for end, mentions in (("head", heads), ("tail", tails)):
            numbers |= {f"{end}_start": self.offsets[mentions, 0], f"{end}_stop": self.offsets[mentions, 1]}
            numbers[f"{end}_mentions"] = counts[entities[mentions]]
        ids = {
            "document": np.full(len(heads), self.document, object),
            "head": self.ids[heads],
            "tail": self.ids[tails],
        }
        return ids | {name: column.astype(np.int32) for name, column in numbers.items()}


def entity_keys(ids: Iterable[str]) -> np.ndarray:
    """Return a hash of each id that is the same in every process."""
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in ids)
    return np.frombuffer(digests, "<i8")


def padded(arrays: Sequence[np.ndarray], fill: Any = 0) -> np.ndarray:
    """Stack arrays whose first dimensions differ."""
    length = max(1, *map(len, arrays))
    stacked = np.full((len(arrays), length, *arrays[0].shape[1:]), fill, arrays[0].dtype)
    for row, array in zip(stacked, arrays, strict=True):
        row[: len(array)] = array
    return stacked


def passage_batch(passages: Sequence[Passage]) -> dict[str, np.ndarray]:
    """Pad the passages' tokens and mentions into arrays."""
    names = ("token_ids", "token_sentences", "spans", "types")
    arrays = {name: padded([getattr(passage, name) for passage in passages]) for name in names}
    return arrays | {"lengths": np.array([len(passage.token_ids) for passage in passages])}


def pair_batch(pairs: Sequence[MentionPairs]) -> dict[str, np.ndarray]:
    """Pad the passages' pairs into arrays. `entity_pair` counts through the batch, and is -1 for padding."""
    offsets = np.cumsum([0, *(len(own.entities) for own in pairs)])
    arrays = {name: padded([getattr(own, name) for own in pairs]) for name in ("heads", "tails", "layout")}
    numbered = [own.entity_pair + offset for own, offset in zip(pairs, offsets, strict=False)]
    return arrays | {"entity_pair": padded(numbered, -1)}
