"""Builds the stage's tables: counts aliases in training documents, then links every document."""

import json
import threading
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from duckdb.func import PythonUDFType
from duckdb.sqltypes import UBIGINT, VARCHAR

from tasks.core.database import Database, count_drops, open_database
from tasks.core.drops import Drops
from tasks.core.shards import ShardResult, publish_parts, run_shards
from tasks.core.step import StepContext
from tasks.core.tables import table_of
from tasks.link.alias_table import open_hashes, write_index
from tasks.link.documents import Document, Mention, document_shards, shard_documents
from tasks.link.linker import ALIAS_TABLE_FOLDER, STOP_WORDS, Linker
from tasks.link.matching import find_spans, hash_texts, outermost
from tasks.link.sentences import load_pipeline, split_sentences, stop_words
from tasks.link.settings import LinkSettings

MAX_ALIAS_CHARACTERS = 100
MAX_CANDIDATES = 30
MAX_NEIGHBOURS = 50

OCCURRENCES = pa.schema([("alias", pa.string()), ("documents", pa.int64())])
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


def build_links(settings: LinkSettings, context: StepContext) -> None:
    """Write the alias table, and the mentions and sentences of every document."""
    language = context.inputs["parse"].manifest.facts["language"] or "xx"
    # A pipeline that is not installed is reported before the long work.
    load_pipeline(language, settings.spacy_model)
    with open_database(context) as database:
        database.keep("gold_spans", "link/gold_spans")
        _write_aliases(context, database)
        _write_alias_table(context.out / ALIAS_TABLE_FOLDER, database, language)
        training_text = database.rows("link/training_text")[0]
        context.facts.update(language=language, threshold=settings.threshold, training_text=training_text)

        work = partial(_link_shard, settings, context.out, context.facts)
        shards, total = document_shards(database, ["train", "valid", "test"])
        folder = run_shards(context, "link", work, shards, total, "rows")
        for table in ("mentions", "sentences"):
            publish_parts(folder / table, context.out / table)
        database.view("mentions", context.out / "mentions")
        context.facts["mentions"] = {row["source"]: row["count"] for row in database.rows("link/sources")}


def _write_aliases(context: StepContext, database: Database) -> None:
    database.connection.create_function(
        "text_hash",
        lambda texts: pa.array(hash_texts(texts.to_pylist())),
        [VARCHAR],
        UBIGINT,
        type=PythonUDFType.ARROW,
    )
    database.keep("anchors", "link/anchors")
    database.keep("candidates", "link/candidates")
    count_drops(context, database, "link/drops", longest=MAX_ALIAS_CHARACTERS)
    alias_hashes = context.scratch / "alias_hashes"
    write_index(alias_hashes, database.stream("link/alias_hashes", longest=MAX_ALIAS_CHARACTERS))
    shards, total = document_shards(database, ["train"])
    folder = run_shards(context, "count aliases", partial(_count_shard, alias_hashes), shards, total, "rows")
    database.view("occurrences", folder / "occurrences")
    database.write(context.out / "aliases", "link/aliases", longest=MAX_ALIAS_CHARACTERS)


def _write_alias_table(folder: Path, database: Database, language: str) -> None:
    folder.mkdir()
    write_index(folder / "aliases", database.stream("link/alias_index", candidates=MAX_CANDIDATES))
    write_index(folder / "entities", database.stream("link/entity_index", neighbours=MAX_NEIGHBOURS))
    (folder / STOP_WORDS).write_text("\n".join(stop_words(language)), encoding="utf-8")


def _count_shard(alias_hashes: Path, shard: pa.Table) -> ShardResult:
    texts = [document.text for document in shard_documents(shard)]
    counts: Counter[str] = Counter()
    for text, spans in zip(texts, find_spans(texts, open_hashes(alias_hashes)), strict=True):
        counts.update({text[start:stop] for start, stop in outermost(spans)})
    return ShardResult({"occurrences": table_of(sorted(counts.items()), OCCURRENCES)})


@lru_cache(maxsize=8)
def _linker(folder: Path, written: int, facts: str, thread: int) -> Linker:
    """Return a linker whose cache lasts from shard to shard. Each thread of a worker gets its own."""
    return Linker(folder, json.loads(facts))


def _link_shard(settings: LinkSettings, folder: Path, facts: dict[str, Any], shard: pa.Table) -> ShardResult:
    return link_tables(settings, folder, facts, shard_documents(shard))


def link_tables(
    settings: LinkSettings, folder: Path, facts: dict[str, Any], documents: Sequence[Document]
) -> ShardResult:
    """Return the documents' `mentions` and `sentences`."""
    written = (folder / ALIAS_TABLE_FOLDER / STOP_WORDS).stat().st_mtime_ns
    linker = _linker(folder, written, json.dumps(facts), threading.get_ident())
    linker.drops = Drops()
    pipeline = load_pipeline(facts["language"], settings.spacy_model)
    known = linker.alias_table.hashes if settings.find_unlinked else linker.alias_table.hashes[:0]
    matches = find_spans([document.text for document in documents], known)
    mention_rows: list[tuple[Any, ...]] = []
    sentence_rows: list[tuple[Any, ...]] = []
    for document, spans in zip(documents, matches, strict=True):
        mentions = sorted(usable_mentions(document, linker.drops) + linker.link(document, spans))
        mention_rows += [
            (document.id, *mention, document.text[mention.start : mention.stop]) for mention in mentions
        ]
        sentence_rows += [(document.id, *span) for span in split_sentences(pipeline, document.text, mentions)]
    tables = {"mentions": table_of(mention_rows, MENTIONS), "sentences": table_of(sentence_rows, SENTENCES)}
    return ShardResult(tables, linker.drops)


def usable_mentions(document: Document, drops: Drops) -> list[Mention]:
    """Return the gold mentions that fit in a paragraph. Of overlapping ones, the earliest is kept."""
    kept: list[Mention] = []
    for mention in document.mentions:
        text = document.text[mention.start : mention.stop]
        if "\n" in text or not text.strip():
            drops.add("mention is blank or crosses a paragraph", f"{document.id}: {text}")
        elif kept and mention.start < kept[-1].stop:
            drops.add("mention overlaps another", f"{document.id}: {text}")
        else:
            kept.append(mention)
    return kept
