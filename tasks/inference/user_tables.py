"""Reads a user's file of triples with all its other columns, and writes the files of `--out`."""

import csv
import io
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from kgmodels.data.graph import TRIPLE
from kgmodels.errors import BadInput
from kgmodels.runtime.durable import publish_bytes
from tasks.core.drops import Drops
from tasks.graph.records import RecordFile
from tasks.graph.triple_columns import DEFAULT_RELATION, TripleColumns
from tasks.graph.triples import triple_rows
from tasks.readers.formula_guard import guard_formula

SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")

Row = dict[str, Any]
log = logging.getLogger("kgloom")


@dataclass
class UserTable:
    """Rows that are read from a user's file or written for one."""

    rows: list[Row]
    types: dict[str, pa.DataType | None] = field(default_factory=dict)
    """Every column, in order, with its type where that is known."""

    def joined(self, more: Sequence[Row], types: Mapping[str, pa.DataType]) -> "UserTable":
        """Return the table with more columns. A new column whose name is taken gets a suffix."""
        names = dict(zip(types, _distinct([*self.types, *types])[len(self.types) :], strict=True))
        rows = [
            row | {names[key]: new[key] for key in types} for row, new in zip(self.rows, more, strict=True)
        ]
        return UserTable(rows, self.types | {names[key]: kind for key, kind in types.items()})


def _distinct(names: Iterable[str]) -> list[str]:
    """Make the names unique, by adding `_2`, `_3` and so on to repeats."""
    found: dict[str, None] = {}
    for name in names:
        free, copies = name, 1
        while free in found:
            free = f"{name}_{(copies := copies + 1)}"
        found[free] = None
    return list(found)


def read_user_table(
    path: Path, columns: list[str] | dict[str, str] | None
) -> tuple[UserTable, list[list[str]]]:
    """Return the file's rows, and each one's head, relation and tail. `columns` is as `graph.columns`."""
    if not path.is_file():
        raise BadInput(f"{path} is not a file. Name one with a head, a relation and a tail in each row.")
    file, table, triples = RecordFile(path, Drops(), verbatim=True), UserTable([]), []
    layouts: dict[Any, list[str]] = {}
    for _, found, cells in triple_rows(file, TripleColumns(columns, is_hint=True)):
        if (layout := found.names or (found, len(cells))) not in layouts:
            fields = {index: name for name, index in found.indices.items() if name in TRIPLE}
            width = max(len(cells), max(fields) + 1)
            names = found.names or [fields.get(index, f"column_{index + 1}") for index in range(width)]
            layouts[layout] = _distinct(names)
            table.types |= dict.fromkeys(layouts[layout])
        keys = layouts[layout]
        table.rows.append(dict(zip(keys, cells + [""] * (len(keys) - len(cells)), strict=True)))
        head, relation, tail = (
            "" if cell is None else str(cell).strip() for cell in found.pick(cells, TRIPLE)
        )
        triples.append([head, relation if "relation" in found.indices else DEFAULT_RELATION, tail])
    for assumption in file.assumptions:
        log.warning("%s", assumption)
    if titles := file.drops.counts.get("title row above the header"):
        log.warning("%s has %d rows above its header, which are left out.", path, titles)
    if file.schema:
        table.types = dict(zip(_distinct(file.schema.names), file.schema.types, strict=True))
    if repeats := file.drops.counts.get("repeated header"):
        log.warning("%s repeats its header in %d rows, which are left out.", path, repeats)
    return table, triples


def _csv_cell(cell: Any) -> Any:
    """Spell a value for CSV: a boolean or nested one as JSON, and text so that no spreadsheet runs it."""
    if isinstance(cell, bool | list | dict):
        return msgspec.json.encode(cell, enc_hook=str).decode()
    return guard_formula(cell) if isinstance(cell, str) else cell


def check_target(path: Path) -> None:
    """Refuse an `--out` file that cannot be written, before any work is done."""
    if path.suffix.lower() not in SUFFIXES:
        raise BadInput(f"--out: {path} must end in one of {', '.join(SUFFIXES)}.")
    if not path.absolute().parent.is_dir():
        raise BadInput(f"--out: the folder {path.parent} does not exist. Create it, or choose another file.")


def _encoded(table: UserTable, suffix: str) -> bytes:
    if suffix == ".jsonl":
        return msgspec.json.Encoder(enc_hook=str).encode_lines(table.rows)
    if suffix == ".parquet":
        columns = {
            name: pa.array([row.get(name) for row in table.rows], kind) for name, kind in table.types.items()
        }
        pq.write_table(pa.table(columns), content := io.BytesIO())
        return content.getvalue()
    if count := sum(any("\r" in str(row.get(column)) for column in TRIPLE) for row in table.rows):
        log.warning(
            "%d rows have an id with a carriage return, which reads back as a line feed. "
            "A .jsonl or .parquet file keeps it.",
            count,
        )
    writer = csv.writer(text := io.StringIO(), delimiter="\t" if suffix == ".tsv" else ",")
    writer.writerow(map(_csv_cell, table.types))
    writer.writerows([_csv_cell(row.get(name)) for name in table.types] for row in table.rows)
    # Without a byte order mark, Excel takes a CSV file for one in a local code page.
    return text.getvalue().encode(
        "utf-8-sig" if suffix == ".csv" and not text.getvalue().isascii() else "utf-8"
    )


def write_user_table(table: UserTable, path: Path) -> None:
    """Write a table in the format of the file's suffix. An existing file is replaced only by a whole one."""
    try:
        publish_bytes(path, _encoded(table, path.suffix.lower()))
    except (pa.ArrowException, OverflowError) as error:
        raise BadInput(f"--out: a column does not fit Parquet ({error}). Choose .jsonl or .csv.") from error
    except OSError as error:
        raise BadInput(f"--out: {path} cannot be written: {error.strerror}. Choose another file.") from error
