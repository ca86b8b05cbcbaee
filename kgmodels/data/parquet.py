"""Reading folders of Parquet files, and turning Arrow list columns into arrays."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq


def parts(folder: Path) -> list[Path]:
    """Return a table's Parquet files, in order."""
    return sorted(folder.glob("part-*.parquet"))


def read_table(folder: Path, columns: list[str] | None = None) -> pa.Table:
    """Read all of a table's files as one Arrow table."""
    return pa.concat_tables(pq.ParquetFile(part).read(columns) for part in parts(folder))


def flat(column: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Flatten a list column. Return the row that each value is from, and the values."""
    lengths = pc.list_value_length(column).to_numpy()
    return np.repeat(np.arange(len(lengths)), lengths), pc.list_flatten(column).to_numpy().astype(np.int64)


def padded(column: pa.ChunkedArray, fill: int) -> tuple[np.ndarray, np.ndarray]:
    """Pad a list column to a matrix [rows, longest]. Also return its mask, which is false at padding."""
    lengths = pc.list_value_length(column).to_numpy()
    mask = np.arange(lengths.max()) < lengths[:, None]
    matrix = np.full(mask.shape, fill, dtype=np.int64)
    matrix[mask] = pc.list_flatten(column).to_numpy()
    return matrix, mask


def row_count(folder: Path) -> int:
    """Return a table's number of rows, from its files' metadata."""
    return sum(pq.ParquetFile(part).metadata.num_rows for part in parts(folder))


def indices_in(values: pa.ChunkedArray, column: pa.ChunkedArray) -> np.ndarray:
    """Return each value's row in a column, or -1 if it has none."""
    return pc.index_in(values, column.combine_chunks()).fill_null(-1).to_numpy().astype(np.int64)
