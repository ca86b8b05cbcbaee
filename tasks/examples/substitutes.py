"""Draws another entity of a mention's type, and writes it into the text."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kgmodels.data.example_specs import Substitutes
from tasks.core.database import Database
from tasks.core.drops import Drops
from tasks.core.step import StepContext
from tasks.core.tables import open_shared, write_shared
from tasks.examples.chunking import Mention, Passage, is_between_separators, token_spans
from tasks.examples.tokenization import EncoderTokenizer, Tokenised

# A matched draw is never repeated: only then is each string as likely to be put in as to be taken out.
ATTEMPTS = {"aliases": 10, "matched": 1, "mentions": 10}


@dataclass(frozen=True)
class Substitute:
    """An entity that replaces a mention, with the name that is written and the type that they share."""

    entity: str
    text: str
    type: str


@dataclass(frozen=True)
class Pool:
    """The possible substitutes: rows of (entity, names), grouped by type.

    A mention's `pools` give the row ranges of its types.
    """

    file: Path
    attempts: int

    def draw(self, passage: Passage, mention: Mention, rng: random.Random, drops: Drops) -> Substitute | None:
        """Draw another entity with another name, or count the failure and return None."""
        original = passage.text[mention["start"] : mention["stop"]]
        if not mention["pools"]:
            drops.add("mention not replaced: no other entity has its type", original)
            return None
        table = open_shared(self.file)
        own_names = (original.casefold(), mention["name"].casefold())
        pool = rng.choice(mention["pools"])
        for _ in range(self.attempts):
            row = pool["first"] + rng.randrange(pool["size"])
            entity, names = table["entity"][row].as_py(), table["names"][row]
            text = names[rng.randrange(len(names))].as_py()
            if entity != mention["entity"] and text.casefold() not in own_names:
                return Substitute(entity, text, pool["type"])
        drops.add("mention not replaced: drew the same entity or name", original)
        return None


def gather_substitutes(database: Database, kind: Substitutes, seed: int) -> None:
    """Make the tables `typed_mentions` and `pool` for the `chosen` documents."""
    database.keep(
        "typed_mentions", "examples_replacements/typed_mentions", one_type=kind == "matched", seed=seed
    )
    database.keep("pool", f"examples_replacements/pool_{kind}")


def open_pool(context: StepContext, database: Database, kind: Substitutes, seed: int, name: str) -> Pool:
    """Return the pool of the `chosen` documents, and make the table `pooled_mentions`."""
    gather_substitutes(database, kind, seed)
    database.keep("pooled_mentions", "examples_replacements/pooled_mentions")
    file = context.scratch / f"{name}.arrow"
    write_shared(file, database.stream("examples_replacements/pool_rows"))
    return Pool(file, ATTEMPTS[kind])


def substituted(passage: Passage, substitutes: dict[int, Substitute], tokens: EncoderTokenizer) -> Passage:
    """Return the passage with the mentions at these indices replaced, and every offset moved to match."""
    segments, mentions = [], []
    copied = shift = 0
    for number, mention in enumerate(passage.mentions):
        original = passage.text[mention["start"] : mention["stop"]]
        substitute = substitutes.get(number)
        text = substitute.text if substitute else original
        start = mention["start"] + shift
        mentions.append(
            {
                "start": start,
                "stop": start + len(text),
                "text": text,
                "entity": substitute.entity if substitute else mention["entity"],
                "replaced": substitute is not None,
                "replaceable": bool(mention["pools"]),
                "original_text": original,
                "original_entity": mention["entity"],
                "type": substitute.type if substitute else None,
            }
        )
        segments += [passage.text[copied : mention["start"]], text]
        copied = mention["stop"]
        shift += len(text) - len(original)
    text = "".join(segments) + passage.text[copied:]
    swaps = [(passage.mentions[number], mentions[number]) for number in sorted(substitutes)]
    if not swaps:
        tokenised = passage.tokenised
    elif tokens.stop_at_separators and all(
        is_between_separators(passage.text, old["start"], old["stop"]) for old, _ in swaps
    ):
        tokenised = Tokenised.joined(_spliced(passage, swaps, tokens))
    else:
        tokenised = tokens.encode(text)
    return Passage(passage.document, passage.number, text, mentions, tokenised)


def _spliced(
    passage: Passage, swaps: list[tuple[Mention, Mention]], tokens: EncoderTokenizer
) -> Iterator[Tokenised]:
    """Yield the passage's token segments, tokenising only the substitutes. These must not be adjacent."""
    copied = offset = 0
    for old, new in swaps:
        yield passage.tokenised.between(copied, old["start"], offset)
        yield tokens.encode(new["text"]).between(0, len(new["text"]), new["start"])
        copied, offset = old["stop"], new["stop"]
    yield passage.tokenised.between(copied, len(passage.text), offset)


def model_columns(
    tokenised: Tokenised, mentions: list[Mention], tokens: EncoderTokenizer, max_length: int, drops: Drops
) -> dict[str, Any]:
    """Return the columns that a model reads. A mention that was pushed past `max_length` gets no label."""
    ids = tokens.with_special_tokens(tokenised.ids, max_length)
    row: dict[str, Any] = {"token_starts": [], "token_stops": [], "is_original": [], "is_replaceable": []}
    for mention, span in zip(mentions, token_spans(tokenised, mentions, max_length - 2), strict=True):
        if span:
            row["token_starts"].append(span[0] + 1)
            row["token_stops"].append(span[1] + 1)
            row["is_original"].append(not mention["replaced"])
            row["is_replaceable"].append(mention["replaceable"])
        else:
            drops.add("mention not labelled: past max_length, or without a token of its own", mention["text"])
    return row | {"length": len(ids), "token_ids": ids}
