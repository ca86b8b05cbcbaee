"""Headers, and the mapping from a file's columns to the fields that kgloom reads."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

MAX_NAME_CHARACTERS = 100

# Neo4j's and Gremlin's bulk formats put a column's role or data type after a colon.
_ROLE = re.compile(r".*:(START_ID|END_ID|ID|TYPE|LABEL)(\(.*\))?")
_DATA_TYPE = re.compile(r"(?<=.):(string|int|long|float|double|bool|boolean|date|datetime)(\[\])?$", re.I)
_WORD_BREAK = re.compile(r"[ _.-]+|(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=\d)|(?<=\d)(?=[A-Za-z])")
_DECIMAL = re.compile(r"[-+]?\d*+[.,]\d++([eE][-+]?\d++)?|[-+]?\d++[eE][-+]?\d++")
_NUMBER_OR_TIME = re.compile(r"[-+]?\.?\d[\d.,:/ TZeE+-]*+")

ColumnSetting = list[str] | dict[str, str] | None
"""The fields in the order of the columns, or each field's name in the header."""


class UnclearColumns(Exception):
    """The fields cannot be told from a header. The reader adds the file and line to the message."""


@dataclass(frozen=True, eq=False)
class ColumnMap:
    """Which column holds each field."""

    indices: Mapping[str, int]
    names: tuple[str, ...] | None = None
    """The header, if there is one."""
    assumption: str = ""
    """What was guessed, and the setting that overrides it."""

    def pick(self, cells: Sequence[Any], fields: Iterable[str]) -> list[Any]:
        """Return the cell of each field, or "" where the row has none."""
        return [
            cells[at] if (at := self.indices.get(field, len(cells))) < len(cells) else "" for field in fields
        ]


class Header:
    """A row that may name the columns, with a sample of the rows under it."""

    def __init__(self, names: Sequence[str], sample: Sequence[Sequence[Any]]) -> None:
        self.names, self.sample = tuple(names), sample
        self.words = [normalise(name) for name in names]

    @cached_property
    def first_index(self) -> dict[str, int]:
        """The first column under each normalised name."""
        return {word: index for index, word in reversed(list(enumerate(self.words)))}

    def index_of(self, name: str) -> int | None:
        """Return the column that a user means by `name`. `head` also finds `Head` and `head_id`."""
        if name in self.names:
            return self.names.index(name)
        spellings = (normalise(name) + suffix for suffix in ("", " id", " entity", " node"))
        return next((self.first_index[word] for word in spellings if word in self.first_index), None)

    def values(self, index: int) -> list[str]:
        """Return the column's sampled cells that are not empty."""
        return [str(row[index]) for row in self.sample if index < len(row) and row[index] not in ("", None)]

    def is_numeric(self, index: int) -> bool:
        """Return whether the column holds only numbers, dates or times."""
        values = self.values(index)
        return bool(values) and all(map(_NUMBER_OR_TIME.fullmatch, values))

    def has_decimals(self, index: int) -> bool:
        """Return whether the column holds measurements, which cannot be ids."""
        return self.is_numeric(index) and any(map(_DECIMAL.fullmatch, self.values(index)))

    def resembles_data(self) -> bool:
        """Return whether one of the names recurs in its own or another column, but for its digits."""
        stems = {name.rstrip("0123456789") for name in self.names} - {""}
        rows = (row for row in self.sample if tuple(row) != self.names)
        return any(cell.rstrip("0123456789") in stems for row in rows for cell in row)

    def repeats(self, indices: Iterable[int]) -> bool:
        """Return whether another column has the same name as one of these."""
        return any(self.words[index] and self.words.count(self.words[index]) > 1 for index in indices)

    def spelt(self, indices: Mapping[str, int]) -> str:
        """Return the mapping as a setting would give it, such as `head=company,tail=other`."""
        return ",".join(f"{field}={self.names[index][:40]}" for field, index in indices.items())

    def __str__(self) -> str:
        return f"{', '.join(self.names[:50]):.200}"


class Columns(ABC):
    """What one kind of file holds, and how to find that in its columns."""

    min_cells: int
    """How many cells a row normally has at least."""
    holds_triples = False

    @abstractmethod
    def is_header(self, header: Header, is_first_row: bool) -> bool:
        """Return whether a row of a delimited file names the columns."""

    @abstractmethod
    def with_header(self, header: Header) -> ColumnMap:
        """Find the fields under a header, or raise UnclearColumns."""

    @abstractmethod
    def without_header(self, first_row: Sequence[Any]) -> ColumnMap:
        """Return the fields' positions in a file without a header, or raise UnclearColumns."""


def normalise(name: str) -> str:
    """Return a column's name as lower-case words: `Head ID`, `head_id` and `# headId` are all `head id`."""
    name = name[:MAX_NAME_CHARACTERS]
    if role := _ROLE.fullmatch(name):
        name = role[1].replace("LABEL", "TYPE")
    name = "type" if name == "~label" else _DATA_TYPE.sub("", name).lstrip("#?:~ ")
    return _WORD_BREAK.sub(" ", name).strip().lower()


def named_columns(header: Header, names: Mapping[str, str], setting: str) -> dict[str, int]:
    """Return the index of each column that a setting names. A field with an empty name has no column."""
    indices = {}
    for field, name in names.items():
        if name and (index := header.index_of(name)) is not None:
            indices[field] = index
    if missing := [name for field, name in names.items() if name and field not in indices]:
        raise UnclearColumns(
            f"{setting} names {missing[0]}, but the header is {header}. Correct one of them."
        )
    return indices


def listed_columns(order: Sequence[str], fields: Iterable[str]) -> dict[str, int]:
    """Return the index of each field that a setting lists."""
    return {field: order.index(field) for field in fields if field in order}


def override(setting: str) -> str:
    """Return how to give a setting of the `graph` section, in a recipe and to `kgloom inspect`."""
    return f"graph.{setting} (or --{setting.replace('_', '-')})"
