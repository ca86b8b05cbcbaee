"""Reads a graph's files into Parquet tables, row by row."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, cast

import pyarrow as pa

from kgmodels.errors import BadInput
from tasks.core.drops import Drops
from tasks.core.progress import progress
from tasks.core.tables import ROW_GROUP_ROWS, write_rows
from tasks.graph import texts
from tasks.graph.layouts import TRIPLE_ROLES, Files
from tasks.graph.records import RecordFile
from tasks.graph.settings import Format, GraphSettings
from tasks.graph.triples import Statement, read_triples

TEXT = {"id": pa.string(), "name": pa.string(), "description": pa.string()}
STATEMENT = dict.fromkeys(["head", "relation", "tail", "split"], pa.string()) | {"is_true": pa.bool_()}

Reader = Callable[[RecordFile], Iterable[tuple[Any, ...]]]
# Each table's columns, and the roles that fill it. For a name or a description, the first to give one wins.
TABLES: dict[str, tuple[dict[str, pa.DataType], dict[str, Reader]]] = {
    "entities": (
        TEXT,
        {
            "entities": texts.read_names,
            "descriptions": texts.read_descriptions,
            "codex_extracts": texts.read_codex_extracts,
            "codex_entities": texts.read_codex_names,
            "kgbert_names": texts.read_kgbert_names,
            "entity_aliases": texts.read_first_names,
        },
    ),
    "relations": (
        TEXT,
        {
            "relations": texts.read_names,
            "codex_relations": texts.read_codex_names,
            "relation_names": texts.read_first_names,
        },
    ),
    "aliases": (
        {"id": pa.string(), "alias": pa.string()},
        {"aliases": texts.read_aliases, "entity_aliases": texts.read_all_names},
    ),
    "types": (
        {"id": pa.string(), "type": pa.string()},
        {"types": texts.read_types, "codex_types": texts.read_codex_types},
    ),
}


class GraphReader:
    def __init__(self, files: Files, settings: GraphSettings, drops: Drops) -> None:
        self.files, self.settings, self.drops = files, settings, drops
        self.headerless = False
        """Whether some file of triples had no header."""

    def write(self, scratch: Path) -> dict[str, Path]:
        """Writes `triples` and each of TABLES. Every row has its file's `role` and its place, `row`."""
        triples: dict[str, Reader] = {role: partial(self._triples, role) for role in TRIPLE_ROLES}
        tables = {"triples": (STATEMENT, triples)} | TABLES
        with progress("read the graph", None, "rows") as advance:
            for table, (columns, readers) in tables.items():
                self._write(scratch / table, columns, readers, advance)
        return {table: scratch / table for table in tables}

    def _triples(self, role: str, file: RecordFile) -> Iterator[Statement]:
        file.format = cast(Format | None, self.settings.format)
        split = None if role == "triples" else role.removesuffix("_negatives")
        statement = None
        for statement in read_triples(file, self.settings, split, not role.endswith("_negatives")):
            yield statement
        if statement is None and role in ("triples", "train"):
            raise BadInput(f"{file.path} holds no triples. Write one to a line: head, relation, tail.")
        self.headerless |= bool(statement) and not file.has_header

    def _write(
        self,
        folder: Path,
        columns: dict[str, Any],
        readers: dict[str, Reader],
        advance: Callable[[float], None],
    ) -> None:
        def rows() -> Iterator[tuple[Any, ...]]:
            number = 0
            for role, read in readers.items():
                if role in self.files:
                    for row in read(RecordFile(self.files[role], self.drops)):
                        number += 1
                        if not number % ROW_GROUP_ROWS:
                            advance(ROW_GROUP_ROWS)
                        yield number, role, *row

        write_rows(folder, pa.schema({"row": pa.int64(), "role": pa.string()} | columns), rows())
