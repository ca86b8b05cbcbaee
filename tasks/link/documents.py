"""Reads documents with their gold spans, in shards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from tasks.core.database import Database
from tasks.core.shards import text_shards

SHARD_CHARACTERS = 1_000_000


class Mention(NamedTuple):
    """A span of a document that names an entity. `source` is `hyperlink`, `given` or `alias`."""

    start: int
    stop: int
    entity: str
    source: str
    score: float


@dataclass(frozen=True)
class Document:
    """A document to link. `subject` is the entity that it is about, if any."""

    id: str
    text: str
    subject: str | None = None
    split: str | None = None
    mentions: Sequence[Mention] = ()
    """Hyperlinks and given mentions, in order."""
    blocked: Sequence[tuple[int, int]] = ()
    """Hyperlinks that name no entity. Nothing may be linked over them."""


def document_shards(database: Database, splits: list[str]) -> tuple[Iterator[tuple[pa.Table, float]], int]:
    """Return the shards of these splits' documents, and their total rows. Needs the table `gold_spans`."""
    total = database.rows("link/document_rows", splits=splits)[0]["total"]
    return text_shards(database.stream("link/documents", splits=splits), SHARD_CHARACTERS), total


def shard_documents(shard: pa.Table) -> list[Document]:
    """Return the documents in a shard of `document_shards`."""
    documents = []
    mentions: list[Mention] = []
    blocked: list[tuple[int, int]] = []
    columns = (column.to_pylist() for column in shard.columns)
    for document, start, stop, entity, source, split, text in zip(*columns, strict=True):
        if start is None:
            documents.append(Document(document, text, entity, split, mentions, blocked))
            mentions, blocked = [], []
        elif entity is None:
            blocked.append((start, stop))
        else:
            mentions.append(Mention(start, stop, entity, source, 1.0))
    return documents
