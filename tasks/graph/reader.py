"""Reads a graph's files into Parquet tables, in the files' order."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa

from kgmodels.errors import BadInput
from tasks.core.drops import Drops
from tasks.core.progress import progress
from tasks.core.tables import ROW_GROUP_ROWS, part_path, write_part
from tasks.graph import texts
from tasks.graph.layouts import TRIPLE_ROLES, Files
from tasks.graph.openke import read_numbered_triples, read_numbering
from tasks.graph.parquet_triples import read_parquet_triples
from tasks.graph.records import RecordFile
from tasks.graph.settings import Format, GraphSettings
from tasks.graph.text_columns import TextColumns
from tasks.graph.triples import read_triples

TEXT = {"id": pa.string(), "name": pa.string(), "description": pa.string()}
COLUMNS = {
    "triples": dict.fromkeys(["head", "relation", "tail", "split"], pa.string()) | {"is_true": pa.bool_()},
    "entities": TEXT,
    "relations": TEXT,
    "aliases": {"id": pa.string(), "alias": pa.string()},
    "types": {"id": pa.string(), "type": pa.string()},
}

Batch = list[Any]
"""Some rows of a table, as a list of columns."""
RowReader = Callable[[RecordFile], Iterable[tuple[Any, ...]]]


class GraphReader:
    """Reads the files of one graph, and remembers how it understood each."""

    def __init__(self, files: Files, settings: GraphSettings, drops: Drops) -> None:
        self.files, self.settings, self.drops = files, settings, drops
        self.headerless = False
        """Whether some file of triples had neither a header nor a publisher's fixed order."""
        self.opened: dict[str, RecordFile] = {}
        """The files that were read, by role."""
        self.empty: list[str] = []
        """The roles of the files of texts that gave no row."""

    def write(self, scratch: Path) -> dict[str, Path]:
        """Write each table of COLUMNS, with a `role` and a `row` number added. Return their folders."""
        with progress("read the graph", None, "rows") as advance:
            for table, columns in COLUMNS.items():
                schema = pa.schema({"row": pa.int64(), "role": pa.string()} | columns)
                sources = self._triples() if table == "triples" else self._texts(table)
                write_part(part_path(scratch / table), schema, _numbered(sources, schema, advance))
        return {table: scratch / table for table in COLUMNS}

    def _open(self, role: str) -> RecordFile:
        file = RecordFile(self.files[role], self.drops)
        self.opened[role] = file
        return file

    def _triples(self) -> Iterator[tuple[str, Batch]]:
        for role in filter(self.files.__contains__, TRIPLE_ROLES):
            file = self._open(role)
            file.format = cast(Format | None, self.settings.format)
            split = None if role == "triples" else role.removesuffix("_negatives")
            arguments = file, self.settings.columns, split, not role.endswith("_negatives")
            is_openke, is_empty = "entity_numbers" in self.files, True
            if is_openke:
                batches = _batched(read_numbered_triples(file.path, *self._numberings, split))
            else:
                batches = (
                    read_parquet_triples(*arguments)
                    if file.is_parquet
                    else _batched(read_triples(*arguments))
                )
            for batch in batches:
                is_empty = False
                yield role, batch
            if is_empty and role in ("triples", "train"):
                raise BadInput(f"{file.path} holds no triples. Write one to a line: head, relation, tail.")
            self.headerless |= not (is_empty or is_openke or file.has_header)

    @cached_property
    def _numberings(self) -> tuple[dict[str, str], dict[str, str]]:
        return read_numbering(self.files["entity_numbers"]), read_numbering(self.files["relation_numbers"])

    def _texts(self, table: str) -> Iterator[tuple[str, Batch]]:
        entity_columns = TextColumns("entity_columns", self.settings.entity_columns)
        relation_columns = TextColumns("relation_columns", self.settings.relation_columns)
        # The roles that fill each table. For a name or a description, the first to give one wins.
        readers: dict[str, dict[str, RowReader]] = {
            "entities": {
                "entities": partial(texts.read_names, entity_columns),
                "descriptions": texts.read_descriptions,
                "codex_extracts": texts.read_codex_extracts,
                "codex_entities": texts.read_codex_names,
                "kgbert_names": texts.read_kgbert_names,
                "entity_aliases": texts.read_first_names,
            },
            "relations": {
                "relations": partial(texts.read_names, relation_columns),
                "codex_relations": texts.read_codex_names,
                "relation_names": texts.read_first_names,
            },
            "aliases": {"aliases": texts.read_aliases, "entity_aliases": texts.read_all_names},
            "types": {"types": texts.read_types, "codex_types": texts.read_codex_types},
        }
        for role, read in readers[table].items():
            if role in self.files:
                batches = _batched(read(self._open(role)))
                if (first := next(batches, None)) is None:
                    self.empty.append(role)
                    continue
                yield from ((role, batch) for batch in itertools.chain([first], batches))
        entities = self.opened.get("entities")
        if table == "types" and entities and "type" in entities.fields:
            if "types" in self.files:
                self.drops.add(
                    "column that is not read", f"{entities.path.name}: the types file has the types"
                )
                return
            # A second pass keeps nothing in memory. What it skips has been counted already.
            pairs = texts.read_type_column(entity_columns, RecordFile(entities.path, Drops()))
            yield from (("entities", batch) for batch in _batched(pairs))


def _batched(rows: Iterable[tuple[Any, ...]]) -> Iterator[Batch]:
    rows = iter(rows)
    while group := list(itertools.islice(rows, ROW_GROUP_ROWS)):
        yield list(zip(*group, strict=True))


def _numbered(
    batches: Iterable[tuple[str, Batch]], schema: pa.Schema, advance: Callable[[float], None]
) -> Iterator[pa.RecordBatch]:
    done = 0
    for role, columns in batches:
        count = len(columns[0])
        numbers = np.arange(done + 1, done + count + 1)
        yield from pa.table([numbers, pa.repeat(role, count), *columns], schema=schema).to_batches()
        done += count
        advance(count)
