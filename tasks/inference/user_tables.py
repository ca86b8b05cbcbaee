"""A user's table of triples with whatever other columns it has, and tables written for them."""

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

from kgmodels.errors import BadInput
from kgmodels.runtime.durable import publish_bytes
from tasks.core.drops import Drops
from tasks.graph.records import Columns, RecordFile
from tasks.graph.settings import TRIPLE
from tasks.graph.triples import WORDS
from tasks.readers.formula_guard import guard_formula

SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")

Row = dict[str, Any]
log = logging.getLogger("kgloom")


@dataclass
class UserTable:
    rows: list[Row]
    types: dict[str, pa.DataType | None] = field(default_factory=dict)
    """Every column, in order, with its type where that is known."""

    def joined(self, more: Sequence[Row], types: Mapping[str, pa.DataType]) -> "UserTable":
        """With further columns. Those that it has already keep their names and values."""
        names = dict(zip(types, _distinct([*self.types, *types])[len(self.types) :], strict=True))
        rows = [
            row | {names[key]: new[key] for key in types} for row, new in zip(self.rows, more, strict=True)
        ]
        return UserTable(rows, self.types | {names[key]: kind for key, kind in types.items()})


def _distinct(names: Iterable[str]) -> list[str]:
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
    """The rows as they are, and each one's head, relation and tail. `columns` is as `graph.columns`."""
    if not path.is_file():
        raise BadInput(f"{path} is not a file. Name one with a head, a relation and a tail in each row.")
    order = columns if isinstance(columns, list) else list(TRIPLE)
    choices = [Columns({part: WORDS[part] for part in TRIPLE}, 3, order if order is columns else ())]
    if isinstance(columns, dict):
        choices.insert(0, Columns({part: [columns[part]] for part in TRIPLE}, 3))
    file, sheet, triples = RecordFile(path, Drops(), verbatim=True), UserTable([]), []
    layouts: dict[Any, tuple[list[str], list[Any]]] = {}
    for line, names, cells in file.rows(choices):
        if not names and any(choice.is_header(list(map(str, cells))) for choice in choices):
            raise file.error(line, "a header below other rows. Delete what stands above it.")
        if (layout := names or len(cells)) not in layouts:
            unnamed = [*order, *(f"column_{place + 1}" for place in range(len(order), len(cells)))]
            places: list[Any] = file.places(line, names, choices) if names else list(map(order.index, TRIPLE))
            layouts[layout] = _distinct(names or unnamed), places
            sheet.types |= dict.fromkeys(layouts[layout][0])
        keys, places = layouts[layout]
        cells = cells + [""] * (len(keys) - len(cells))
        sheet.rows.append(dict(zip(keys, cells, strict=True)))
        triples.append(["" if cells[place] is None else str(cells[place]).strip() for place in places])
    if file.schema:
        sheet.types = dict(zip(_distinct(file.schema.names), file.schema.types, strict=True))
    if repeats := file.drops.counts.get("repeated header"):
        log.warning("%s repeats its header in %d rows, which are left out.", path, repeats)
    return sheet, triples


def _guarded(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. An apostrophe keeps it text."""
    if isinstance(cell, bool | list | dict):
        return msgspec.json.encode(cell, enc_hook=str).decode()
    return guard_formula(cell) if isinstance(cell, str) else cell


def check_target(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise BadInput(f"--out: {path} must end in one of {', '.join(SUFFIXES)}.")
    if not path.absolute().parent.is_dir():
        raise BadInput(f"--out: the folder {path.parent} does not exist. Create it, or choose another file.")


def _encoded(sheet: UserTable, suffix: str) -> bytes:
    if suffix == ".jsonl":
        return msgspec.json.Encoder(enc_hook=str).encode_lines(sheet.rows)
    if suffix == ".parquet":
        columns = {
            name: pa.array([row.get(name) for row in sheet.rows], kind) for name, kind in sheet.types.items()
        }
        pq.write_table(pa.table(columns), content := io.BytesIO())
        return content.getvalue()
    writer = csv.writer(text := io.StringIO(), delimiter="\t" if suffix == ".tsv" else ",")
    writer.writerow(map(_guarded, sheet.types))
    writer.writerows([_guarded(row.get(name)) for name in sheet.types] for row in sheet.rows)
    # Without a byte order mark, Excel takes a CSV file for one in a local code page.
    return text.getvalue().encode(
        "utf-8-sig" if suffix == ".csv" and not text.getvalue().isascii() else "utf-8"
    )


def write_user_table(sheet: UserTable, path: Path) -> None:
    """The file may be the one that was read, so it is replaced only when the new one is whole."""
    try:
        publish_bytes(path, _encoded(sheet, path.suffix.lower()))
    except (pa.ArrowException, OverflowError) as error:
        raise BadInput(f"--out: a column does not fit Parquet ({error}). Choose .jsonl or .csv.") from error
    except OSError as error:
        raise BadInput(f"--out: {path} cannot be written: {error.strerror}. Choose another file.") from error
