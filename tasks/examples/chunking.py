"""Cuts linked documents into passages of whole sentences, and sends them to workers in shards."""

import bisect
import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
from tokenizers import Encoding

from tasks.core.database import Database
from tasks.core.drops import Drops
from tasks.core.shards import ShardResult, run_shards, text_shards
from tasks.core.step import StepContext
from tasks.examples.tokenization import SEPARATORS, EncoderTokenizer, Tokenised

SHARD_CHARACTERS = 250_000
# The trainer shuffles row groups, so small ones mix well.
GROUP_ROWS = 512

Mention = dict[str, Any]
"""`start`, `stop` and `entity`, and whatever else the maker's query adds."""


@dataclass(frozen=True)
class Passage:
    """A span of a document, with its mentions and tokens. `number` counts the document's passages."""

    document: str
    number: int
    text: str
    mentions: list[Mention]
    tokenised: Tokenised

    def rng(self, seed: int) -> random.Random:
        """Return the passage's own random generator, so that no draw depends on the shard or the worker."""
        return random.Random(f"{seed} {self.number} {self.document}")


def run_documents(
    context: StepContext,
    database: Database,
    mentions: str,
    name: str,
    work: Callable[[pa.Table], ShardResult],
    seed: int,
) -> Path:
    """Run `work` over the documents of the table `chosen`, and return the folder of its rows.

    `mentions` names the table of their mentions.
    """
    held = held_table(context, database)
    total = database.rows("examples_passages/count_chosen")[0]["count"]
    shards = text_shards(
        database.stream("examples_passages/documents", mentions=mentions, held=held, seed=seed),
        SHARD_CHARACTERS,
    )
    return run_shards(context, name, work, shards, total, "documents") / "rows"


def held_table(context: StepContext, database: Database) -> str:
    """Return the name of the table of held-out sentences, which may be empty."""
    database.empty("no_sentences", {"document": pa.string(), "start": pa.int32(), "stop": pa.int32()})
    return "held_sentences" if "held_out" in context.inputs else "no_sentences"


def choose_documents(database: Database, split: str, seed: int, limit: int | None = None) -> None:
    """Make the table `chosen`: a split's documents, or a seeded sample of `limit` of them."""
    database.keep("chosen", "examples_passages/choose_documents", split=split, seed=seed, limit=limit)


def shard_result(rows: pa.Table, drops: Drops) -> ShardResult:
    """Wrap a worker's rows for `run_documents`."""
    return ShardResult({"rows": rows}, drops, GROUP_ROWS)


def shard_documents(shard: pa.Table) -> list[dict[str, Any]]:
    """Return a shard's documents, with their held-out sentences removed."""
    documents = shard.to_pylist()
    for document in documents:
        for start, stop in reversed(document.pop("held_out") or ()):
            gone = stop - start
            document["text"] = document["text"][:start] + document["text"][stop:]
            document["sentence_starts"] = [
                at - gone * (at > start) for at in document["sentence_starts"] if at != start
            ]
            document["mentions"] = [
                one
                if one["start"] < start
                else one | {"start": one["start"] - gone, "stop": one["stop"] - gone}
                for one in document["mentions"]
                if not start <= one["start"] < stop
            ]
    return [document for document in documents if document["sentence_starts"]]


def cut_passages(
    shard: pa.Table, tokens: EncoderTokenizer, enough: int, max_length: int, drops: Drops
) -> Iterator[Passage]:
    """Yield the passages that have a mention.

    Sentences are joined until the passage has `enough` tokens, or until the next would exceed `max_length`.
    """
    documents = shard_documents(shard)
    encodings = tokens.tokenizer.encode_batch([row["text"] for row in documents], add_special_tokens=False)
    room = max_length - 2
    for document, encoding in zip(documents, encodings, strict=True):
        mentions = document["mentions"]
        mention_starts = [mention["start"] for mention in mentions]
        whole = Tokenised(encoding.ids, encoding.offsets)
        token_starts = [start for start, _ in whole.offsets]
        cuts = _cuts(token_starts, document["sentence_starts"], mentions, encoding, min(enough, room), room)
        edges = [0, *(token_starts[cut] for cut in cuts), len(document["text"])]
        for number, (start, stop) in enumerate(itertools.pairwise(edges)):
            text = document["text"][start:stop]
            first, last = bisect.bisect_left(mention_starts, start), bisect.bisect_left(mention_starts, stop)
            start += len(text) - len(text.lstrip())
            text = text.strip()
            inside = []
            for mention in mentions[first:last]:
                if mention["stop"] > stop:
                    drops.add("mention longer than a passage", mention["entity"])
                else:
                    span = {
                        "start": max(0, mention["start"] - start),
                        "stop": min(len(text), mention["stop"] - start),
                    }
                    inside.append(mention | span)
            if not inside:
                drops.add("passage without a mention", text)
            elif tokens.stop_at_separators and is_between_separators(
                document["text"], start, start + len(text)
            ):
                yield Passage(document["id"], number, text, inside, whole.between(start, stop))
            else:
                yield Passage(document["id"], number, text, inside, tokens.encode(text))


def is_between_separators(text: str, start: int, stop: int) -> bool:
    """Return whether the characters on both sides of a span always end a token."""
    return text[max(0, start - 1) : start] in SEPARATORS and text[stop : stop + 1] in SEPARATORS


def _cuts(
    token_starts: list[int],
    sentence_starts: list[int],
    mentions: list[Mention],
    encoding: Encoding,
    enough: int,
    room: int,
) -> list[int]:
    """Return the index of the first token of each passage after the first."""
    sentences = [bisect.bisect_left(token_starts, start) for start in sentence_starts] + [len(token_starts)]
    cuts = [0]
    while cuts[-1] < len(token_starts):
        first = cuts[-1]
        wanted = sentences[min(bisect.bisect_left(sentences, first + enough), len(sentences) - 1)]
        fitting = sentences[bisect.bisect_right(sentences, first + room) - 1]
        cut = min(wanted, fitting)
        if not first < cut <= first + room:
            cut = _cut_within_sentence(token_starts, mentions, encoding, first, first + room)
        cuts.append(cut)
    return cuts[1:-1]


def _cut_within_sentence(
    token_starts: list[int], mentions: list[Mention], encoding: Encoding, first: int, last: int
) -> int:
    """Return the last token up to `last` that starts a word outside any mention."""
    for cut in range(min(last, len(token_starts) - 1), first, -1):
        offset = token_starts[cut]
        before = bisect.bisect_left(mentions, offset, key=lambda mention: mention["start"])
        in_mention = before > 0 and mentions[before - 1]["stop"] > offset
        if not in_mention and encoding.token_to_word(cut) != encoding.token_to_word(cut - 1):
            return cut
    return last


def token_spans(tokenised: Tokenised, mentions: list[Mention], limit: int) -> list[tuple[int, int] | None]:
    """Return each mention's token span, or None if it has no token of its own among the first `limit`."""
    offsets = tokenised.offsets
    spans: list[tuple[int, int] | None] = []
    taken = 0
    for mention in mentions:
        first = bisect.bisect_right(offsets, mention["start"], key=itemgetter(1))
        stop = bisect.bisect_left(offsets, mention["stop"], key=itemgetter(0))
        if taken <= first < stop <= limit:
            # RoBERTa's leading space is part of a word, but before a rare letter it is a token of no width.
            first -= first > taken and offsets[first - 1] == (mention["start"], mention["start"])
            spans.append((first, stop))
            taken = stop
        else:
            spans.append(None)
    return spans
