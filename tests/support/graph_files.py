"""Writes a graph's files and reads them back: whole, as `inspect` does, or one file without DuckDB."""

import io
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq

from tasks.core.drops import Drops
from tasks.graph.records import RecordFile
from tasks.graph.settings import GraphSettings
from tasks.graph.step import inspect_graph
from tasks.graph.triples import read_triples


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return RecordFile(path, Drops())


def inspect(folder, files, **values):
    for name, content in files.items():
        write(folder / name, content)
    return inspect_graph(GraphSettings(path=str(folder), **values))


def read(path, content, columns=None):
    file = write(path, content)
    statements = list(read_triples(file, GraphSettings(columns=columns).columns, None, True))
    return SimpleNamespace(
        statements=statements,
        facts=[row[:3] for row in statements if row[4]],
        assumption=" ".join(file.assumptions),
        drops=file.drops.counts,
    )


def parquet(**columns):
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue()
