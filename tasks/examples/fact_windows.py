"""Cuts windows of text around the two mentions of each training fact, equally many for every fact."""

import bisect
import itertools
import random
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from tokenizers import Encoding

from kgmodels.data.example_specs import Replacements, WkGraphs
from tasks.core.database import Database
from tasks.core.drops import Drops
from tasks.core.shards import ShardResult
from tasks.core.step import StepContext
from tasks.examples.chunking import Mention, Passage, cut_passages, held_table, run_documents, shard_documents
from tasks.examples.tokenization import EncoderTokenizer

CONTEXT_WORDS = 4
NAME_PROBABILITY = 0.5
"""How often a value is written as its entity's name. A text says French, and a query asks for France."""
CHARACTERS_PER_TOKEN = 3
QUALIFIER = re.compile(r"(?<=.) \([^()]*\)$")

Replica = list[tuple[Passage, random.Random]]


def run_replicas(
    context: StepContext,
    database: Database,
    mentions: str,
    name: str,
    work: Callable[[pa.Table], ShardResult],
    request: Replacements | WkGraphs,
    replicas: int,
    seed: int,
) -> Path:
    """Like `run_documents`, for `work` that calls `cut_replicas`."""
    if request.windows == "facts":
        database.keep(
            "stating_mentions",
            "examples_passages/stating_mentions",
            mentions=mentions,
            held=held_table(context, database),
            replicas=replicas,
            characters=CHARACTERS_PER_TOKEN * request.max_length,
            seed=seed,
        )
        mentions = "stating_mentions"
    return run_documents(context, database, mentions, name, work, seed)


def cut_replicas(
    shard: pa.Table,
    tokens: EncoderTokenizer,
    request: Replacements | WkGraphs,
    replicas: int,
    seed: int,
    drops: Drops,
) -> list[Replica]:
    """Return each replica's passages or windows, each with its random generator."""
    if request.windows == "passages":
        enough = request.min_tokens if isinstance(request, WkGraphs) else request.max_length
        passages = cut_passages(shard, tokens, enough, request.max_length, drops)
        return [[(passage, passage.rng(seed)) for passage in passages]] * replicas
    found: list[Replica] = [[] for _ in range(replicas)]
    for document in shard_documents(shard):
        if document["mentions"]:
            for replica, window in _windows(document, tokens, request.max_length - 2, seed, drops):
                found[replica].append((window, window.rng(seed)))
    return found


def _windows(
    document: dict[str, Any], tokens: EncoderTokenizer, room: int, seed: int, drops: Drops
) -> Iterator[tuple[int, Passage]]:
    """Yield a document's windows of at most `room` tokens, each after its replica."""
    text, mentions = document["text"], document["mentions"]
    words = _word_spans(tokens.tokenizer.encode(text, add_special_tokens=False))
    edges = [*document["sentence_starts"], len(text)]
    rng, numbers = random.Random(f"{seed} windows {document['id']}"), itertools.count()
    for value in mentions:
        if not value["subjects"]:
            continue
        sentence = bisect.bisect_right(edges, value["start"])
        first, last = edges[sentence - 1], edges[sentence]
        near = [mention for mention in mentions if first <= mention["start"] and mention["stop"] <= last]
        for subject in value["subjects"]:
            pair = (
                min(
                    (mention for mention in near if mention["entity"] == subject["entity"]),
                    key=lambda mention: abs(mention["start"] - value["start"]),
                ),
                value,
            )
            start, stop = min(end["start"] for end in pair), max(end["stop"] for end in pair)
            starts = [start, *(a for a, _ in reversed(words) if first <= a < start)][: CONTEXT_WORDS + 1]
            stops = [stop, *(b for _, b in words if stop < b <= last)][: CONTEXT_WORDS + 1]
            for replica in subject["replicas"]:
                is_named = rng.random() < NAME_PROBABILITY
                for span in ((rng.choice(starts), rng.choice(stops)), (start, stop)):
                    window, inside = _cut(text[:last], span, near, value, is_named)
                    if len((tokenised := tokens.encode(window)).ids) <= room:
                        yield replica, Passage(document["id"], next(numbers), window, inside, tokenised)
                        break
                else:
                    drops.add("window of a fact whose mentions are over max_length apart", text[start:stop])


def _word_spans(encoding: Encoding) -> list[tuple[int, int]]:
    """Return the character span of each word, as the tokenizer divides them."""
    words = itertools.groupby(zip(encoding.word_ids, encoding.offsets, strict=True), lambda token: token[0])
    return [(own[0][1][0], own[-1][1][1]) for own in (list(group) for _, group in words)]


def _cut(
    text: str, span: tuple[int, int], mentions: list[Mention], value: Mention, is_named: bool
) -> tuple[str, list[Mention]]:
    """Return a span of the text's last sentence, with that sentence's closing mark, and its mentions."""
    start, stop = span
    written = QUALIFIER.sub("", value["name"]) if is_named else text[value["start"] : value["stop"]]
    mark = text[stop:].rstrip()[-1:]
    closing = mark if mark and unicodedata.category(mark) == "Po" else ""
    growth = len(written) - (value["stop"] - value["start"])

    def moved(offset: int) -> int:
        return offset - start + growth * (offset >= value["stop"])

    inside = [
        mention
        | {"start": moved(mention["start"]), "stop": moved(mention["stop"])}
        # WKLM replaces and masks only a mention that has pools.
        | ({} if mention is value else {"pools": None})
        for mention in mentions
        if start <= mention["start"] and mention["stop"] <= stop
    ]
    return text[start : value["start"]] + written + text[value["stop"] : stop] + closing, inside
