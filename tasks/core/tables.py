"""Tables on disk. Each is a folder of Parquet parts whose bytes depend on the rows alone."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

ROW_GROUP_ROWS = 16_384


def part_path(folder: Path, number: int = 0) -> Path:
    """Return the path of a table's part, and create the table's folder."""
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"part-{number:06d}.parquet"


def regroup(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    """Yield the same rows in tables of a fixed length, however the batches were cut."""
    pending: list[pa.RecordBatch] = []
    held = 0
    for batch in batches:
        pending.append(batch)
        held += batch.num_rows
        while held >= rows:
            table = pa.Table.from_batches(pending)
            yield table.slice(0, rows).combine_chunks()
            pending, held = table.slice(rows).to_batches(), held - rows
    if held:
        yield pa.Table.from_batches(pending).combine_chunks()


def write_part(
    path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch], group_rows: int = ROW_GROUP_ROWS
) -> None:
    """Write batches as one Parquet file, in row groups of a fixed length."""
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for group in regroup(batches, group_rows):
            writer.write_table(group)


def write_table(folder: Path, table: pa.Table) -> None:
    """Write a table that fits in memory as one part."""
    write_part(part_path(folder), table.schema, table.to_batches())


def table_of(rows: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.Table:
    """Build an Arrow table from rows."""
    return pa.table(list(zip(*rows, strict=True)), schema=schema) if rows else schema.empty_table()


def write_rows(folder: Path, schema: pa.Schema, rows: Iterable[Sequence[Any]]) -> None:
    """Write any number of rows as one part, holding one row group at a time."""
    rows = iter(rows)
    groups = iter(lambda: list(itertools.islice(rows, ROW_GROUP_ROWS)), [])
    batches = (batch for group in groups for batch in table_of(group, schema).to_batches())
    write_part(part_path(folder), schema, batches)


def write_shared(path: Path, reader: pa.RecordBatchReader) -> None:
    """Write a table that every worker needs, for `open_shared`."""
    with pa.ipc.new_file(str(path), reader.schema) as writer:
        for group in regroup(reader, 1 << 20):
            writer.write_table(group)


def open_shared(path: Path) -> pa.Table:
    """Memory-map a table, so that workers share one copy."""
    return _mapped(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _mapped(path: Path, written: int) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()
