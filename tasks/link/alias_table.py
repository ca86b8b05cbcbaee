"""The alias table and the entities' neighbours, in memory-mapped files that are sorted by hash."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tasks.core.tables import open_shared, write_shared
from tasks.link.matching import Hashes, hash_text

CACHED_LOOKUPS = 1 << 16


class Candidate(NamedTuple):
    """An entity that an alias may mean, with its anchor count and its prior probability."""

    entity: str
    kind: str
    """What the alias is to the entity: `name`, `alias`, `short`, `surname`, or only an `anchor`."""
    anchors: int
    prior: float


class Alias(NamedTuple):
    """An alias's candidate entities, and how many training documents contain it and link it."""

    candidates: list[Candidate]
    """The most common first."""
    documents: int
    linked_documents: int
    lower_case_documents: int
    link_probability: float


def write_index(path: Path, reader: pa.RecordBatchReader) -> None:
    """Write an index from rows that are sorted by their `hash` column, which gets a flat file of its own."""
    schema = reader.schema.remove(reader.schema.get_field_index("hash"))
    with path.with_suffix(".hashes").open("wb") as hashes:

        def batches() -> Iterator[pa.RecordBatch]:
            for batch in reader:
                hashes.write(batch["hash"].to_numpy().astype("<u8").tobytes())
                yield batch.drop_columns("hash")

        write_shared(path.with_suffix(".arrow"), pa.RecordBatchReader.from_batches(schema, batches()))


def open_hashes(path: Path) -> Hashes:
    """Memory-map the sorted hashes of an index."""
    file = path.with_suffix(".hashes")
    # An empty file cannot be mapped.
    return np.asarray(np.memmap(file, "<u8", "r")) if file.stat().st_size else np.zeros(0, np.uint64)


class HashIndex:
    """Looks up the rows of `write_index` by the text in their `key` column."""

    def __init__(self, path: Path) -> None:
        self.hashes = open_hashes(path)
        self._table = open_shared(path.with_suffix(".arrow"))

    def rows(self, key: str) -> list[dict[str, Any]]:
        """Return the rows with this key."""
        hashed = hash_text(key)
        first, last = self.hashes.searchsorted(hashed), self.hashes.searchsorted(hashed, "right")
        return [row for row in self._table.slice(first, last - first).to_pylist() if row["key"] == key]


class AliasTable:
    """Looks up an alias's candidate entities, and an entity's name and neighbours."""

    def __init__(self, folder: Path) -> None:
        self._aliases, self._entities = HashIndex(folder / "aliases"), HashIndex(folder / "entities")
        self.hashes = self._aliases.hashes
        self.alias = lru_cache(CACHED_LOOKUPS)(self._alias)
        self.neighbours = lru_cache(CACHED_LOOKUPS)(self._neighbours)

    def name(self, entity: str) -> str:
        """Return the entity's name, or its id if it is unknown."""
        return next((row["name"] for row in self._entities.rows(entity)), entity)

    def _alias(self, text: str) -> Alias | None:
        rows = self._aliases.rows(text)
        if not rows:
            return None
        candidates = [Candidate(row["entity"], row["kind"], row["count"], row["prior"]) for row in rows]
        return Alias(candidates, *(rows[0][field] for field in Alias._fields[1:]))

    def _neighbours(self, entity: str) -> frozenset[str]:
        return frozenset(other for row in self._entities.rows(entity) for other in row["neighbours"])
