"""From Parquet parts and Arrow list columns to arrays."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq


def parts(folder: Path) -> list[Path]:
    return sorted(folder.glob("part-*.parquet"))


def read_table(folder: Path, columns: list[str] | None = None) -> pa.Table:
    return pa.concat_tables(pq.ParquetFile(part).read(columns) for part in parts(folder))


def flat(column: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """A list column's values end to end, as (the row of each, the values)."""
    lengths = pc.list_value_length(column).to_numpy()
    return np.repeat(np.arange(len(lengths)), lengths), pc.list_flatten(column).to_numpy().astype(np.int64)


def padded(column: pa.ChunkedArray, fill: int) -> tuple[np.ndarray, np.ndarray]:
    """A list column as a matrix [rows, longest], and which of its cells are real."""
    lengths = pc.list_value_length(column).to_numpy()
    mask = np.arange(lengths.max()) < lengths[:, None]
    matrix = np.full(mask.shape, fill, dtype=np.int64)
    matrix[mask] = pc.list_flatten(column).to_numpy()
    return matrix, mask


def row_count(folder: Path) -> int:
    return sum(pq.ParquetFile(part).metadata.num_rows for part in parts(folder))
