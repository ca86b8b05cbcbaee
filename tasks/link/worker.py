"""Turns a shard of documents into rows of the stage's tables."""

import atexit
import json
import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from tasks.core.drops import Drops
from tasks.core.shards import ShardResult
from tasks.core.tables import table_of
from tasks.link.candidates.alias_table import ALIAS_TABLE_FOLDER, STOP_WORDS
from tasks.link.documents import Document, usable_mentions
from tasks.link.format1 import Format1Linker
from tasks.link.linker import Linker
from tasks.link.sentences import load_pipeline, load_recognizer, split_sentences
from tasks.link.settings import LinkSettings
from tasks.link.unknown_names import UnknownNames

SENTENCES = pa.schema([("document", pa.string()), ("start", pa.int32()), ("stop", pa.int32())])
MENTIONS = pa.schema(
    [
        *SENTENCES,
        ("entity", pa.string()),
        ("source", pa.string()),
        ("score", pa.float64()),
        ("text", pa.string()),
    ]
)


def open_linker(folder: Path, facts: Mapping[str, Any]) -> Linker:
    """Return a linker that lasts from shard to shard. Each thread of a worker gets its own."""
    written = (folder / ALIAS_TABLE_FOLDER / STOP_WORDS).stat().st_mtime_ns
    return _linker(folder, written, json.dumps(facts), threading.get_ident())


@lru_cache(maxsize=4)
def _linker(folder: Path, written: int, facts: str, thread: int) -> Linker:
    return Linker(folder, json.loads(facts))


# XGBoost prints an error if its trees outlive its library.
atexit.register(_linker.cache_clear)


def open_any_linker(folder: Path, facts: Mapping[str, Any]) -> Linker | Format1Linker:
    """Return the linker of a finished stage, whichever release wrote it."""
    return open_linker(folder, facts) if "supervision" in facts else Format1Linker(folder, facts)


def link_tables(
    settings: LinkSettings,
    folder: Path,
    facts: Mapping[str, Any],
    documents: Sequence[Document],
    count_names: bool = False,
) -> ShardResult:
    """Return the documents' `mentions` and `sentences`, and if asked the `name_counts` of unknown names."""
    linker, drops = open_any_linker(folder, facts), Drops()
    pipeline = load_pipeline(facts["language"], settings.spacy_model)
    names = (
        UnknownNames(open_linker(folder, facts).table, load_recognizer(settings.spacy_model))
        if count_names
        else None
    )
    linked = linker.link(documents, drops) if settings.find_unlinked else ([] for _ in documents)
    mention_rows: list[tuple[Any, ...]] = []
    sentence_rows: list[tuple[Any, ...]] = []
    for document, found in zip(documents, linked, strict=True):
        mentions = sorted(usable_mentions(document, drops) + found)
        sentences = list(split_sentences(pipeline, document.text, mentions))
        mention_rows += [
            (document.id, *mention, document.text[mention.start : mention.stop]) for mention in mentions
        ]
        sentence_rows += [(document.id, *span) for span in sentences]
        if names:
            names.add(document, found, sentences)
    tables = {"mentions": table_of(mention_rows, MENTIONS), "sentences": table_of(sentence_rows, SENTENCES)}
    return ShardResult(tables | ({"name_counts": names.table()} if names else {}), drops)
