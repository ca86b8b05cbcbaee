"""Reads a graph folder's files into Parquet, row by row and always as text."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from kgmodels.errors import BadInput
from tasks.fetch import list_files
from tasks.files import plain_name, read_rows
from tasks.tables import ROW_GROUP_ROWS, part_path, write_part

SUFFIXES = (".tsv", ".csv", ".txt")
SPLITS = ("train", "valid", "test")
ROLES = {name: name for name in ("triples", *SPLITS, "entities", "relations", "aliases", "types")}
ROLES |= dict.fromkeys(("dev", "val", "validation"), "valid")

# The words that a header may use for each column.
ID = {"id", "entity", "qid"}
NAME = {"name", "label"}
TRIPLE_COLUMNS = (
    {"head", "subject", "source"},
    {"relation", "predicate", "property"},
    {"tail", "object", "target"},
)
TEXT_COLUMNS = (ID | {"relation"}, NAME, {"description", "text"})
TYPE_COLUMNS = (ID, {"type", "class"})
ALIAS_COLUMNS = (ID, NAME | {"alias", "aliases", "names"})

TABLES = {
    "triples": ("head", "relation", "tail", "split"),
    "entities": ("id", "name", "description"),
    "relations": ("id", "name", "description"),
    "aliases": ("id", "alias"),
    "types": ("id", "type"),
}

Row = tuple[str | None, ...]


def find_files(location: str) -> tuple[dict[str, Path], list[Path]]:
    """The files of a graph source by role, and those that have none."""
    folder = Path(location)
    listed = list_files(location, "graph.path")
    if folder.is_file():
        if plain_name(folder).suffix not in SUFFIXES:
            raise BadInput(f"graph.path: {folder} is not a .tsv, .csv or .txt file. Save the triples as one.")
        return {"triples": folder}, []
    files: dict[str, Path] = {}
    for file in listed:
        name = plain_name(file)
        role = ROLES.get(name.stem)
        if role and name.suffix in SUFFIXES and (file.parent == folder or not folder.is_dir()):
            if role in files:
                raise BadInput(f"graph.path: {files[role]} and {file} both hold the {role}. Keep only one.")
            files[role] = file
    if "triples" in files and any(split in files for split in SPLITS):
        raise BadInput(f"graph.path: {location} holds both triples.* and split files. Keep only one kind.")
    if "triples" not in files and "train" not in files:
        raise BadInput(
            f"graph.path: {location} holds neither triples.* nor train.* (as .tsv, .csv or .txt). "
            "Rename the file, or give its own path."
        )
    return files, [file for file in listed if file not in files.values()]


def stage_files(files: dict[str, Path], scratch: Path) -> dict[str, Path]:
    """Writes one table for each of TABLES, empty where there is no file. `row` keeps the files' order."""
    rows: dict[str, Iterable[Row]] = {
        "triples": itertools.chain.from_iterable(
            _triples(files[role], role) for role in ("triples", *SPLITS) if role in files
        )
    }
    for role, read in (("entities", _texts), ("relations", _texts), ("aliases", _aliases), ("types", _types)):
        rows[role] = read(files[role]) if role in files else ()
    for table, columns in TABLES.items():
        schema = pa.schema([("row", pa.int64()), *((column, pa.string()) for column in columns)])
        write_part(part_path(scratch / table), schema, _batches(rows[table], schema))
    return {table: scratch / table for table in TABLES}


def _batches(rows: Iterable[Row], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    numbered = ((number, *row) for number, row in enumerate(rows))
    while batch := list(itertools.islice(numbered, ROW_GROUP_ROWS)):
        yield pa.record_batch(list(zip(*batch, strict=True)), schema=schema)


def _records(path: Path, *layouts: tuple[set[str], ...]) -> Iterator[tuple[int, list[str]]]:
    """The data rows. A first row made only of column names is a header, and sets the order of the cells."""
    rows = read_rows(path)
    for line, first in itertools.islice(rows, 1):
        for columns in layouts:
            places: list[Any] = [
                next(
                    (
                        place
                        for place, words in enumerate(columns)
                        if re.sub(r"[ _]id$", "", cell.lower()) in words
                    ),
                    None,
                )
                for cell in first
            ]
            if len(first) > 1 and None not in places and len(set(places)) == len(places):
                yield from ((line, _reordered(cells, places)) for line, cells in rows)
                return
        yield line, first
    yield from rows


def _reordered(cells: list[str], places: list[int]) -> list[str]:
    by_place = dict(zip(places, cells, strict=False))
    return [by_place.get(place, "") for place in range(max(by_place) + 1)] + cells[len(places) :]


def _misshapen(path: Path, line: int, cells: list[str], expected: str) -> BadInput:
    separator = "commas" if plain_name(path).suffix == ".csv" else "tabs"
    return BadInput(
        f"{path}, line {line}: expected {expected}, separated by {separator}, but found {len(cells)} "
        f"cell{'s' * (len(cells) != 1)}: {repr(cells)[:120]}. Mend or remove the line."
    )


def _triples(path: Path, role: str) -> Iterator[Row]:
    line = 0
    for line, cells in _records(path, TRIPLE_COLUMNS):
        if len(cells) != 3 or not all(cells):
            raise _misshapen(path, line, cells, "a head, a relation and a tail")
        yield (*cells, role if role in SPLITS else None)
    if not line and role in ("triples", "train"):
        raise BadInput(f"{path} holds no triples. Write one to a line: head, relation, tail.")


def _texts(path: Path) -> Iterator[Row]:
    for line, cells in _records(path, TEXT_COLUMNS):
        if len(cells) > 3 or not cells[0] or _is_unsplit(cells):
            raise _misshapen(path, line, cells, "an id, a name and perhaps a description")
        yield tuple(cell or None for cell in [*cells, "", ""][:3])


def _is_unsplit(cells: list[str]) -> bool:
    # A lone id is a valid row, so a file with the wrong separator would otherwise pass as a list of ids.
    return len(cells) == 1 and any(separator in cells[0] for separator in "\t;|")


def _aliases(path: Path) -> Iterator[Row]:
    cells: list[str] = []
    any_named = False
    for line, cells in _records(path, ALIAS_COLUMNS):
        if not cells[0]:
            raise _misshapen(path, line, cells, "an id and its names")
        any_named |= len(cells) > 1
        yield from ((cells[0], alias) for alias in cells[1:] if alias)
    if cells and not any_named:
        raise _misshapen(path, line, cells, "an id and its names")


def _types(path: Path) -> Iterator[Row]:
    for line, cells in _records(path, TYPE_COLUMNS, TRIPLE_COLUMNS):
        if len(cells) not in (2, 3) or not all(cells):
            raise _misshapen(path, line, cells, "an id and a type, or a triple")
        yield cells[0], cells[-1]
