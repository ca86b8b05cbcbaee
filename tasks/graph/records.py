"""Rows of TSV, CSV, JSON Lines and Parquet files alike, always as text, with their columns identified."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from kgmodels.errors import BadInput
from tasks.core.drops import Drops
from tasks.graph.settings import Format
from tasks.readers.compressed import decode_lines, open_unpacked, plain_name
from tasks.readers.delimited import read_rows

FORMATS: dict[str, Format] = {".tsv": "tsv", ".txt": "tsv", ".csv": "csv", ".parquet": "parquet"}
FORMATS |= {".jsonl": "jsonl", ".ndjson": "jsonl"}

Names = tuple[str, ...]
Row = tuple[int, Names | None, list[Any]]
"""A line or row number, the columns' names if the file gives them, and the cells."""


@dataclass(frozen=True)
class Columns:
    """What a file may hold. A header must name the first `required` fields."""

    words: Mapping[str, Sequence[str]]
    """For each field, the names that a header may give it, the likeliest first."""
    required: int
    order: Sequence[str] = ()
    """The fields of a row without a header, if they are not in the order of `words`."""
    open_ended: bool = False
    """Whether a row may go on past its header."""

    def places(self, names: Sequence[str]) -> list[int | None] | None:
        """Each field's column under a header, or None if this is no header."""
        places: list[int | None] = []
        for words in self.words.values():
            matches = (
                place
                for word in words
                for spell in (str.lower, _plain)
                for place, name in enumerate(names)
                if spell(name) == word.lower()
            )
            places.append(next((place for place in matches if place not in places), None))
        return None if None in places[: self.required] else places

    def is_header(self, cells: Sequence[str]) -> bool:
        return sum(place is not None for place in self.places(cells) or ()) >= 2


def _plain(name: str) -> str:
    """`Head ID`, `head_id` and `# head` are all `head`."""
    return re.sub(r"(?<=.)[ _-](id|entity|node)$", "", name.lstrip("#?: ").lower())


@dataclass
class RecordFile:
    path: Path
    drops: Drops
    format: Format | None = None
    has_header: bool = False
    verbatim: bool = False
    """Whether the values of JSON and Parquet keep their types."""
    schema: pa.Schema | None = None

    def error(self, line: int, cause: str) -> BadInput:
        return BadInput(f"{self.path}, {'row' if self._format == 'parquet' else 'line'} {line}: {cause}")

    @property
    def _format(self) -> Format:
        return self.format or FORMATS.get(plain_name(self.path).suffix, "tsv")

    def records(self, *choices: Columns) -> Iterator[tuple[int, list[Any]]]:
        """(line, cells), with the cells in the order of the fields. A headerless row keeps any further ones.

        Where there are several choices of columns, the first that a header fits is taken.
        """
        first = choices[0]
        unnamed = [first.order.index(name) if name in first.order else None for name in first.words]
        resolved: dict[Names, list[int | None]] = {}
        for line, names, cells in self.rows(choices):
            if names is not None:
                if names not in resolved:
                    resolved[names] = self.places(line, names, choices)
                cells = _picked(cells, resolved[names]) + cells[len(names) :]
            elif first.order:
                if len(cells) > len(first.order):
                    raise self.error(line, f"{len(cells)} cells, but graph.columns names {len(first.order)}.")
                cells = _picked(cells, unnamed)
            yield line, cells

    def places(self, line: int, names: Names, choices: Sequence[Columns]) -> list[int | None]:
        places = next(filter(None, (columns.places(names) for columns in choices)), None)
        if places is None and choices[0].order and len(names) == len(choices[0].order):
            places = Columns({name: [name] for name in choices[0].words}, 0).places(choices[0].order)
        if places is None:
            wanted = [words[0] for words in list(choices[0].words.values())[: choices[0].required]]
            raise self.error(
                line,
                f"expected the columns {', '.join(wanted)}, but found {', '.join(names):.200}. Rename them; "
                "for triples, graph.columns can name them instead.",
            )
        self.has_header = True
        for place, name in enumerate(names):
            if place not in places and name:
                self.drops.add("column that is not read", f"{self.path.name}: {name}")
        return places

    def rows(self, choices: Sequence[Columns]) -> Iterator[Row]:
        if self._format == "parquet":
            return self._parquet_rows()
        return self._json_rows() if self._format == "jsonl" else self._delimited_rows(choices)

    def _delimited_rows(self, choices: Sequence[Columns]) -> Iterator[Row]:
        rows = read_rows(self.path, max(2, choices[0].required), "\t" if self.format == "tsv" else None)
        first = list(itertools.islice(rows, 1))
        header = first[0][1] if first else []
        if not any(columns.is_header(header) for columns in choices):
            yield from ((line, None, cells) for line, cells in itertools.chain(first, rows))
            return
        names = tuple(header)
        for line, cells in rows:
            if cells == header:
                self.drops.add("repeated header", f"{self.path.name}, line {line}")
            elif len(cells) > len(names) and not choices[0].open_ended:
                raise self.error(
                    line,
                    f"{len(cells)} cells under a header of {len(names)}: {cells!r:.120}. In a CSV file, "
                    "put a cell that holds the separator in quotes.",
                )
            else:
                yield line, names, cells

    def _cells(self, values: Iterable[Any]) -> list[Any]:
        return list(values if self.verbatim else map(_as_text, values))

    def _json_rows(self) -> Iterator[Row]:
        with open_unpacked(self.path) as (stream, _):
            for line, text in enumerate(decode_lines(self.path, stream), start=1):
                if text.isspace():
                    continue
                try:
                    value = json.loads(text) if self.verbatim else parse_json(text)
                except (ValueError, RecursionError) as error:
                    raise self.error(
                        line, "not valid JSON. Write one object or array on each line."
                    ) from error
                if isinstance(value, dict):
                    yield line, tuple(value), self._cells(value.values())
                else:
                    yield line, None, self._cells(value if isinstance(value, list) else [value])

    def _parquet_rows(self) -> Iterator[Row]:
        try:
            with open_unpacked(self.path) as (stream, _):
                file = pq.ParquetFile(stream)
                self.schema = file.schema_arrow
                names = tuple(file.schema_arrow.names)
                batches = (zip(*batch.to_pydict().values(), strict=True) for batch in file.iter_batches())
                for number, row in enumerate(itertools.chain.from_iterable(batches), start=1):
                    yield number, names, self._cells(row)
        except pa.ArrowInvalid as error:
            raise BadInput(f"{self.path} is cut off or is not Parquet ({error}). Write it again.") from error


def parse_json(text: str) -> Any:
    """Numbers stay text, as the file spells them."""
    return json.loads(text, parse_int=str, parse_float=str, parse_constant=str)


def _as_text(value: Any) -> Any:
    """Text where there is one true spelling. Lists, objects and floats are left for the caller to judge."""
    if value is None:
        return ""
    return str(value).strip() if isinstance(value, str | int) else value


def _picked(cells: list[Any], places: list[int | None]) -> list[Any]:
    picked = [cells[place] if place is not None and place < len(cells) else "" for place in places]
    while picked and picked[-1] == "":
        picked.pop()
    return picked
