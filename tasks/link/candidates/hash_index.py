"""Tables that are sorted by the hash of a key, in memory-mapped files that all workers share."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tasks.core.tables import open_shared, write_shared
from tasks.link.matching import Hashes, hash_text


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
        if first == last:
            return []
        return [row for row in self._table.slice(first, last - first).to_pylist() if row["key"] == key]
