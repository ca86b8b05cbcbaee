"""Reads documents with their gold spans, in shards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from tasks.core.database import Database
from tasks.core.drops import Drops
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

    def covered(self, found: Sequence[Mention] = ()) -> bytearray:
        """Return a 1 for each character in a hyperlink, a given mention or one of `found`, else a 0."""
        covered = bytearray(len(self.text))
        for start, stop in [*(mention[:2] for mention in (*self.mentions, *found)), *self.blocked]:
            covered[start:stop] = b"\1" * (stop - start)
        return covered


def document_shards(
    database: Database, splits: list[str], among: str = "document_splits"
) -> tuple[Iterator[tuple[pa.Table, float]], int]:
    """Return the shards of these splits' documents, and their total rows. Needs the table `gold_spans`.

    `among` names the table of the documents' ids and splits.
    """
    total = database.rows("link/document_rows", splits=splits, among=among)[0]["total"]
    return text_shards(database.stream("link/documents", splits=splits, among=among), SHARD_CHARACTERS), total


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
