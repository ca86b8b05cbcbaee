"""Key-value stores that are sorted by the hash of the key, in memory-mapped files that all workers share."""

import itertools
import mmap
from collections.abc import Iterable
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from tasks.link.matching import Hashes, hash_text

Value = TypeVar("Value")


def write_hashes(path: Path, reader: pa.RecordBatchReader) -> None:
    """Write a sorted column `hash` for `open_hashes`."""
    with path.with_suffix(".hashes").open("wb") as file:
        for batch in reader:
            file.write(batch["hash"].to_numpy().astype("<u8").tobytes())


def open_hashes(path: Path, suffix: str = ".hashes") -> Hashes:
    """Memory-map an array of 64-bit numbers."""
    file = path.with_suffix(suffix)
    # An empty file cannot be mapped.
    return np.asarray(np.memmap(file, "<u8", "r")) if file.stat().st_size else np.zeros(0, np.uint64)


def write_index(path: Path, items: Iterable[tuple[int, str, object]]) -> None:
    """Write each hash, key and value for `HashIndex`. They must be sorted by hash."""
    with (
        path.with_suffix(".hashes").open("wb") as hashes,
        path.with_suffix(".ends").open("wb") as ends,
        path.with_suffix(".values").open("wb") as values,
    ):
        # The first byte is unused, so that the file is never empty.
        end = values.write(b"\0")
        ends.write(end.to_bytes(8, "little"))
        for hashed, key, value in items:
            end += values.write(msgspec.msgpack.encode((key, value)))
            hashes.write(hashed.to_bytes(8, "little"))
            ends.write(end.to_bytes(8, "little"))


class HashIndex(Generic[Value]):
    """Looks up the values of `write_index`. As MessagePack, they decode far faster than Arrow rows."""

    def __init__(self, path: Path, kind: type[Value]) -> None:
        self.hashes, self._ends = open_hashes(path), open_hashes(path, ".ends")
        with path.with_suffix(".values").open("rb") as file:
            self._values = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._decoder = msgspec.msgpack.Decoder(tuple[str, kind])  # type: ignore[valid-type]

    def get(self, key: str) -> Value | None:
        """Return the value under a key, if there is one."""
        hashed = hash_text(key)
        for place in itertools.count(int(self.hashes.searchsorted(hashed))):
            if place == len(self.hashes) or self.hashes[place] != hashed:
                break
            found: tuple[str, Value] = self._decoder.decode(
                self._values[self._ends[place] : self._ends[place + 1]]
            )
            if found[0] == key:
                return found[1]
        return None
