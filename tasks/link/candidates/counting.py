"""Writes the alias table: the graph's names, with the counts of the training documents."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
from duckdb.func import PythonUDFType
from duckdb.sqltypes import UBIGINT, VARCHAR

from tasks.core.database import Database, count_drops
from tasks.core.shards import ShardResult, run_shards
from tasks.core.step import StepContext
from tasks.core.tables import table_of
from tasks.link.candidates.alias_table import ALIAS_TABLE_FOLDER, STOP_WORDS, Alias, content_words
from tasks.link.candidates.finder import counted_wordings, find_keys
from tasks.link.candidates.folding import PUNCTUATION, fold, normalize
from tasks.link.candidates.hash_index import open_hashes, write_hashes, write_index
from tasks.link.documents import document_shards, shard_documents
from tasks.link.matching import hash_texts
from tasks.link.scoring.context import CO_MENTION_WINDOW
from tasks.link.sentences import is_english, stop_words

MAX_ALIAS_CHARACTERS = 100
MAX_CANDIDATES = 30
MAX_NEIGHBOURS = 50
OCCURRENCES = pa.schema([("key", pa.string()), ("wording", pa.string()), ("documents", pa.int64())])


def write_alias_table(context: StepContext, database: Database, language: str, from_infoboxes: bool) -> None:
    """Write the table `aliases`, and the indexes that `AliasTable` opens. Needs the table `gold_spans`."""
    _define(database, "text_hash", hash_texts, UBIGINT)
    _define(database, "fold", lambda texts: [*map(fold, texts)], VARCHAR)
    _define(
        database, "wording_of", lambda texts: [normalize(one).strip(PUNCTUATION) for one in texts], VARCHAR
    )
    database.keep("anchors", "link/anchors")
    database.keep("linkable", "link/linkable")
    database.keep("candidates", "link/candidates")
    count_drops(context, database, "link/drops", longest=MAX_ALIAS_CHARACTERS)
    database.keep("variants", "link/variants", longest=MAX_ALIAS_CHARACTERS, english=is_english(language))

    keys = context.scratch / "alias_hashes"
    write_hashes(keys, database.stream("link/alias_hashes", longest=MAX_ALIAS_CHARACTERS))
    shards, total = document_shards(database, ["train"])
    counted = run_shards(context, "count aliases", partial(_count_shard, keys), shards, total, "rows")
    database.view("occurrences", counted / "occurrences")
    database.keep("wordings", "link/wordings")
    database.write(context.out / "aliases", "link/aliases", longest=MAX_ALIAS_CHARACTERS)

    database.keep("edges", "link/edges", from_infoboxes=from_infoboxes, neighbours=MAX_NEIGHBOURS)
    database.keep("co_mentions", "link/co_mentions", window=CO_MENTION_WINDOW, neighbours=MAX_NEIGHBOURS)
    folder = context.out / ALIAS_TABLE_FOLDER
    folder.mkdir()
    write_index(folder / "aliases", _entries(database.stream("link/alias_index", candidates=MAX_CANDIDATES)))
    write_index(folder / "entities", _entities(database.stream("link/entity_index"), language))
    (folder / STOP_WORDS).write_text("\n".join(stop_words(language)), encoding="utf-8")


def _rows(reader: pa.RecordBatchReader) -> Iterator[tuple[Any, ...]]:
    for batch in reader:
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _entries(reader: pa.RecordBatchReader) -> Iterator[tuple[int, str, object]]:
    """Yield the fields of each key's `Entry`. Its sets are sorted, so that the bytes never vary."""
    for (hashed, key), rows in groupby(_rows(reader), lambda row: row[:2]):
        aliases, documents = [], {}
        for _, _, wording_documents, text, *fields in rows:
            if wording_documents is None:
                aliases.append(Alias(normalize(text), text, *fields))
            else:
                documents[text] = wording_documents
        affixes = sorted({_affixes(alias.text) for alias in aliases} - {("", "")})
        only_documents = sorted({alias.only_document for alias in aliases if alias.only_document is not None})
        yield hashed, key, (aliases, documents, affixes, only_documents)


def _affixes(text: str) -> tuple[str, str]:
    return text[: len(text) - len(text.lstrip(PUNCTUATION))], text[len(text.rstrip(PUNCTUATION)) :]


def _entities(reader: pa.RecordBatchReader, language: str) -> Iterator[tuple[int, str, object]]:
    """Yield the fields of each `Entity`."""
    ignored = frozenset(stop_words(language))
    for hashed, key, *fields, others, counts, description in _rows(reader):
        words = sorted(content_words(description, ignored))
        yield hashed, key, (*fields, dict(zip(others, counts, strict=True)), words)


def _define(database: Database, name: str, function: Callable[[list[str]], Any], returns: Any) -> None:
    """Make a function of a list of texts a SQL function of one text."""
    database.connection.create_function(
        name,
        lambda texts: pa.array(function(texts.to_pylist())),
        [VARCHAR],
        returns,
        type=PythonUDFType.ARROW,
    )


def _count_shard(keys: Path, shard: pa.Table) -> ShardResult:
    documents = shard_documents(shard)
    counts: Counter[tuple[str, str]] = Counter()
    for document, spans in zip(documents, find_keys(documents, open_hashes(keys)), strict=True):
        counts.update(counted_wordings(document.text, spans))
    rows = [(*wording, count) for wording, count in sorted(counts.items())]
    return ShardResult({"occurrences": table_of(rows, OCCURRENCES)})
