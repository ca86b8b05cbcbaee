"""Finding an entity or a relation by its id or its name."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

import pyarrow as pa

from kgmodels.errors import BadInput, close_matches

SHOWN = 5
MAX_COMPARED_LENGTH = 200


def _plain(text: str) -> str:
    return " ".join(text.replace("_", " ").casefold().split())


def _rows_by(*spellings: Iterable[str]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, own in enumerate(zip(*spellings, strict=True)):
        for spelling in set(own):
            rows[spelling].append(row)
    return dict(rows)


class Names:
    def __init__(
        self, table: pa.Table, kind: str, read_aliases: Callable[[], pa.Table] | None = None
    ) -> None:
        """`kind` is "entity" or "relation", for messages."""
        self.ids: list[str] = table["id"].to_pylist()
        self.names: list[str] = table["name"].to_pylist()
        self.numbers = {id: number for number, id in enumerate(self.ids)}
        self.kind, self._read_aliases = kind, read_aliases

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        return _rows_by(self.names)

    @cached_property
    def _by_plain(self) -> dict[str, list[int]]:
        return _rows_by(map(_plain, self.ids), map(_plain, self.names))

    @cached_property
    def _aliases(self) -> dict[int, list[str]]:
        rows = self._read_aliases().to_pylist() if self._read_aliases else []
        return {self.numbers[row["id"]]: row["aliases"] for row in rows if row["id"] in self.numbers}

    @cached_property
    def _by_plain_alias(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, aliases in self._aliases.items():
            for alias in set(map(_plain, aliases)):
                rows[alias].append(row)
        return dict(rows)

    def _with_alias(self, text: str) -> list[int]:
        rows = self._by_plain_alias.get(_plain(text), [])
        return [row for row in rows if text in self._aliases[row]] or rows

    def matches(self, text: str) -> list[int]:
        """The node with this id; else those with this name; else any alike but for case or underscores."""
        if text in self.numbers:
            return [self.numbers[text]]
        return self._by_name.get(text) or self._by_plain.get(_plain(text)) or self._with_alias(text)

    def find(self, text: str, hint: str = "") -> int:
        """The number of the one match. `hint` ends the error for no match."""
        rows = self.matches(text)
        if len(rows) != 1:
            raise BadInput(self.complaint(text) + ("" if rows or not hint else f" {hint}"))
        return rows[0]

    def complaint(self, text: str, search: bool = True) -> str:
        """Why the text names no single node. The search for near names is slow on a large graph."""
        if rows := self.matches(text):
            return f"The {self.kind} '{text}' is ambiguous. Give one of these ids: {self._listed(rows)}."
        nearest = f" The nearest: {self._listed(self._nearest(text))}." if search else ""
        return f"There is no {self.kind} '{text}'.{nearest}"

    def _nearest(self, text: str) -> list[int]:
        wanted, spellings = _plain(text)[:MAX_COMPARED_LENGTH], self._by_plain_alias | self._by_plain
        close = close_matches(wanted, spellings, SHOWN)
        close += sorted((spelling for spelling in spellings if wanted in spelling), key=len)[:SHOWN]
        close = close or close_matches(wanted, spellings, SHOWN, cutoff=0)
        return list(dict.fromkeys(row for spelling in close for row in spellings[spelling]))[:SHOWN]

    def _listed(self, rows: list[int]) -> str:
        shown = [
            f"'{self.ids[row]}'" + (f" ({self.names[row]})" if self.names[row] != self.ids[row] else "")
            for row in rows[:SHOWN]
        ]
        return ", ".join(shown) + (f" and {len(rows) - SHOWN} more" if len(rows) > SHOWN else "")
