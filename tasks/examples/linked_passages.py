"""Cuts linked documents into the overlapping passages that the extractor reads."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from kgmodels.data.example_specs import VALUE_KINDS, LinkedPassages
from kgmodels.data.parquet import parts, read_table
from tasks.core.drops import Drops
from tasks.examples.tokenization import EncoderTokenizer
from tasks.examples.values import find_values

OVERLAP_SENTENCES = 2
MENTION = pa.struct(
    dict.fromkeys(["start", "stop", "first_token", "stop_token", "value_kind"], pa.int32())
    | {"entity": pa.string()}
)
SCHEMA = pa.schema(
    {
        "document": pa.string(),
        "passage": pa.int32(),
        "length": pa.int32(),
        "token_ids": pa.list_(pa.int32()),
        "token_sentences": pa.list_(pa.int32()),
        "sentences": pa.list_(pa.list_(pa.int32())),
        "mentions": pa.list_(MENTION),
    }
)

Row = dict[str, Any]


@lru_cache(maxsize=2)
def _values(folder: Path, written: int) -> tuple[dict[str, list[str]], set[str]]:
    """Return the entities of each value that the graph has, and the kinds among its training tails."""
    rows, entities = read_table(folder).to_pylist(), defaultdict(list)
    for row in rows:
        entities[row["value"]].append(row["entity"])
    return dict(entities), {row["kind"] for row in rows if row["is_tail"]}


@dataclass(frozen=True)
class PassageCutter:
    """Turns rows of `examples_extractor/documents` into passages. It is small enough to send to workers."""

    request: LinkedPassages
    tokens: EncoderTokenizer
    values: Path
    """The table of the graph's numbers and dates."""

    def cut(self, shard: pa.Table, drops: Drops) -> pa.Table:
        """Return the passages in which two entities are near enough to be related."""
        values = _values(self.values, parts(self.values)[0].stat().st_mtime_ns)
        rows = [
            row
            for document in shard.to_pylist()
            for row in self._passages(document, self._mentions(document, *values), drops)
        ]
        return pa.Table.from_pylist(rows, SCHEMA)

    def _mentions(self, document: Row, entities: dict[str, list[str]], kinds: set[str]) -> list[Row]:
        """Return the linked mentions, and the numbers and dates outside them, in order."""
        mentions = [mention | {"value_kind": 0} for mention in document["mentions"]]
        taken = bytearray(len(document["text"]))
        for mention in mentions:
            taken[mention["start"] : mention["stop"]] = b"\1" * (mention["stop"] - mention["start"])
        for value in find_values(document["text"]) if kinds else ():
            if (value.kind in kinds or value.value in entities) and not any(taken[value.start : value.stop]):
                spelt, options = document["text"][value.start : value.stop], entities.get(value.value)
                entity = value.value if not options else spelt if spelt in options else options[0]
                kind = 1 + VALUE_KINDS.index(value.kind)
                mentions.append(
                    {"start": value.start, "stop": value.stop, "entity": entity, "value_kind": kind}
                )
        return sorted(mentions, key=lambda mention: mention["start"])

    def _passages(self, document: Row, mentions: list[Row], drops: Drops) -> Iterator[Row]:
        if len(mentions) < 2:
            drops.add("document with no two entities", document["id"])
            return
        tokenised = self.tokens.encode(document["text"])
        room = min(self.request.max_length, self.tokens.positions) - 2
        starts, stops = np.array(tokenised.offsets, np.int64).reshape(-1, 2).T
        # A sentence too long for a passage counts as several.
        opening = stops.searchsorted(np.array(document["sentence_starts"]), "right")
        cuts = np.unique(np.r_[0, opening, len(starts)])
        cuts = np.array([*(at for a, b in pairwise(cuts) for at in range(a, b, room)), len(starts)])
        firsts = stops.searchsorted([mention["start"] for mention in mentions], "right")
        lasts = starts.searchsorted([mention["stop"] for mention in mentions])
        for number, (begin, end) in enumerate(_windows(cuts, room)):
            first, stop = cuts[begin], cuts[end]
            inside = [
                mentions[at] | {"first_token": firsts[at] - first + 1, "stop_token": lasts[at] - first + 1}
                for at in range(firsts.searchsorted(first), firsts.searchsorted(stop))
                if firsts[at] < lasts[at] <= stop
            ]
            sentences = np.repeat(np.arange(end - begin), np.diff(cuts[begin : end + 1]))
            in_sentence = [0, *sentences.tolist(), end - begin - 1]
            if self._has_pair(inside, in_sentence):
                yield {
                    "document": document["id"],
                    "passage": number,
                    "length": stop - first + 2,
                    "token_ids": self.tokens.with_special_tokens(tokenised.ids[first:stop], room + 2),
                    "token_sentences": in_sentence,
                    "sentences": [[starts[a], stops[b - 1]] for a, b in pairwise(cuts[begin : end + 1])],
                    "mentions": inside,
                }

    def _has_pair(self, mentions: list[Row], in_sentence: list[int]) -> bool:
        """Return whether a name has another entity near it. It is enough to look at adjacent mentions."""
        return any(
            head["entity"] != tail["entity"]
            and not (head["value_kind"] and tail["value_kind"])
            and in_sentence[tail["first_token"]] - in_sentence[head["first_token"]]
            < self.request.max_sentences
            for head, tail in pairwise(mentions)
        )


def _windows(cuts: np.ndarray, room: int) -> Iterator[tuple[int, int]]:
    """Yield ranges of sentences that fit in `room` tokens. `cuts` has their first tokens, and the end."""
    begin = end = 0
    while end < len(cuts) - 1:
        begin = max(begin, end - OVERLAP_SENTENCES, int(cuts.searchsorted(cuts[end + 1] - room)))
        end = int(cuts.searchsorted(cuts[begin] + room, "right")) - 1
        yield begin, end
