"""Reads a CSV, TSV or Parquet table, with a document in each row."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from kgmodels.errors import BadInput
from tasks.parse.documents.columns import CorpusColumns
from tasks.parse.documents.text import join_lines
from tasks.parse.records import PlainDocument
from tasks.readers.compressed import MAX_LINE_CHARACTERS
from tasks.readers.delimited import read_rows

BATCH_ROWS = 256

Row = dict[str, str | None]


def read_table(path: Path, relative: str, columns: CorpusColumns) -> Iterator[PlainDocument]:
    """Yield each row's document. Rows are numbered from 1, below the header."""
    rows = _parquet_rows if path.suffix.lower() == ".parquet" else _delimited_rows
    for number, row in enumerate(rows(path, columns), start=1):
        given_id, title = ((row.get(field) or "").strip() or None for field in ("id", "title"))
        if len(text := row.get("text") or "") > MAX_LINE_CHARACTERS:
            raise BadInput(
                f"{path}, row {number}: the text is over the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Split it into several rows."
            )
        yield PlainDocument(f"{relative}:{number}", given_id, title, join_lines(text), [], relative)


def _delimited_rows(path: Path, columns: CorpusColumns) -> Iterator[Row]:
    rows = read_rows(path, min_cells=2)
    for line, header in itertools.islice(rows, 1):
        positions = columns.find(header, f"{path}, line {line}")
        for line, cells in rows:
            if len(cells) > len(header):
                raise BadInput(
                    f"{path}, line {line}: {len(cells)} cells under a header of {len(header)}. Put a cell "
                    "that holds the separator in quotes, or name every column."
                )
            # Files joined with `cat` repeat their header.
            if cells != header:
                yield {field: cells[index] for field, index in positions.items() if index < len(cells)}


def _parquet_rows(path: Path, columns: CorpusColumns) -> Iterator[Row]:
    try:
        with path.open("rb") as stream:
            file = pq.ParquetFile(stream)
            header = file.schema_arrow.names
            names = {field: header[index] for field, index in columns.find(header, str(path)).items()}
            for batch in file.iter_batches(BATCH_ROWS, columns=sorted(set(names.values()))):
                cells = [_as_text(path, field, name, batch[name]) for field, name in names.items()]
                yield from (dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True))
    except (pa.ArrowException, OSError) as error:
        # Arrow's errors about the content carry no errno; a failing disk's do.
        if getattr(error, "errno", None):
            raise
        raise BadInput(f"{path} is cut off or is not a Parquet file ({error}). Write it again.") from error


def _as_text(path: Path, field: str, name: str, cells: pa.Array) -> list[str | None]:
    try:
        return cells.cast(pa.large_string()).to_pylist()
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
        raise BadInput(
            f"{path}: the column {name} holds {cells.type}, not text. Convert it, or name another with "
            f"--set corpus.columns.{field}=NAME."
        ) from error
