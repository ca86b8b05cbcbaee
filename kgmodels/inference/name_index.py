"""Finds an entity or a relation by its id, its name or an alias."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

import pyarrow as pa

from kgmodels.errors import BadInput, close_matches

MAX_SHOWN = 5
MAX_COMPARED_LENGTH = 200


def _normalised(text: str) -> str:
    return " ".join(text.replace("_", " ").casefold().split())


def _inverted(spellings: Iterable[tuple[int, Iterable[str]]]) -> dict[str, list[int]]:
    """Map each spelling to the indices of the nodes that have it."""
    indices = defaultdict(list)
    for index, own in spellings:
        for spelling in dict.fromkeys(own):
            indices[spelling].append(index)
    return dict(indices)


class NameIndex:
    """The ids and names of a graph's entities or relations. A node's index is its integer id.

    Args:
        table: The nodes' `id` and `name`, in order.
        kind: "entity" or "relation", for messages.
        read_aliases: Returns a table of `id` and `aliases`. It is called only if no id or name matches.
    """

    def __init__(
        self, table: pa.Table, kind: str, read_aliases: Callable[[], pa.Table] | None = None
    ) -> None:
        self.ids: list[str] = table["id"].to_pylist()
        self.names: list[str] = table["name"].to_pylist()
        self.indices = {id: index for index, id in enumerate(self.ids)}
        self.kind, self._read_aliases = kind, read_aliases

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        return _inverted(enumerate(zip(self.names)))

    @cached_property
    def _by_normalised(self) -> dict[str, list[int]]:
        return _inverted(
            enumerate(zip(map(_normalised, self.ids), map(_normalised, self.names), strict=True))
        )

    @cached_property
    def _aliases(self) -> dict[int, list[str]]:
        rows = self._read_aliases().to_pylist() if self._read_aliases else []
        return {self.indices[row["id"]]: row["aliases"] for row in rows if row["id"] in self.indices}

    @cached_property
    def _by_normalised_alias(self) -> dict[str, list[int]]:
        return _inverted((index, map(_normalised, aliases)) for index, aliases in self._aliases.items())

    def _with_alias(self, text: str) -> list[int]:
        found = self._by_normalised_alias.get(_normalised(text), [])
        return [index for index in found if text in self._aliases[index]] or found

    def matches(self, text: str) -> list[int]:
        """Return the nodes that the text names.

        It is tried as an id, as a name, as either regardless of case and underscores, and last as an alias.
        """
        if text in self.indices:
            return [self.indices[text]]
        return self._by_name.get(text) or self._by_normalised.get(_normalised(text)) or self._with_alias(text)

    def find(self, text: str, hint: str = "") -> int:
        """Return the one node that the text names, or raise BadInput. `hint` ends the error for no match."""
        found = self.matches(text)
        if len(found) != 1:
            raise BadInput(self.error_message(text) + ("" if found or not hint else f" {hint}"))
        return found[0]

    def error_message(self, text: str, suggest: bool = True) -> str:
        """Say why the text names no single node. To `suggest` the nearest names, all are compared with it."""
        if found := self.matches(text):
            return f"The {self.kind} '{text}' is ambiguous. Give one of these ids: {self._listed(found)}."
        nearest = f" The nearest: {self._listed(self._nearest(text))}." if suggest else ""
        return f"There is no {self.kind} '{text}'.{nearest}"

    def _nearest(self, text: str) -> list[int]:
        wanted = _normalised(text)[:MAX_COMPARED_LENGTH]
        spellings = self._by_normalised_alias | self._by_normalised
        close = close_matches(wanted, spellings, MAX_SHOWN)
        close += sorted((spelling for spelling in spellings if wanted in spelling), key=len)[:MAX_SHOWN]
        close = close or close_matches(wanted, spellings, MAX_SHOWN, cutoff=0)
        return list(dict.fromkeys(index for spelling in close for index in spellings[spelling]))[:MAX_SHOWN]

    def _listed(self, indices: list[int]) -> str:
        shown = [
            f"'{self.ids[index]}'"
            + (f" ({self.names[index]})" if self.names[index] != self.ids[index] else "")
            for index in indices[:MAX_SHOWN]
        ]
        return ", ".join(shown) + (
            f" and {len(indices) - MAX_SHOWN} more" if len(indices) > MAX_SHOWN else ""
        )
