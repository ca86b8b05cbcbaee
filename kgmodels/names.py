"""Finding an entity or a relation by its id or its name."""

import difflib

import numpy as np
import pyarrow.compute as pc

from kgmodels.errors import BadInput
from kgmodels.graph import Nodes

SHOWN = 5


def _plain(text: str) -> str:
    return text.replace("_", " ").lower().strip()


def name_of(nodes: Nodes, number: int) -> str:
    return nodes.table["name"][number].as_py()


def matches(nodes: Nodes, text: str) -> list[int]:
    """The node with this id; else those with this name; else any that differ only in case or underscores."""
    ids, names = nodes.table["id"], nodes.table["name"]
    for column in (ids, names):
        if rows := np.flatnonzero(pc.equal(column, text)).tolist():
            return rows
    wanted = _plain(text)
    pairs = zip(ids.to_pylist(), names.to_pylist(), strict=True)
    return [row for row, pair in enumerate(pairs) if wanted in map(_plain, pair)]


def find_node(nodes: Nodes, text: str, kind: str, hint: str = "") -> int:
    """The number of the one match. `kind` words the errors, and `hint` ends the one for no match."""
    rows = matches(nodes, text)
    if len(rows) == 1:
        return rows[0]
    if rows:
        raise BadInput(f"The {kind} '{text}' is ambiguous. Give one of these ids: {_listed(nodes, rows)}.")
    spellings = {
        _plain(spelling): row
        for column in ("id", "name")
        for row, spelling in enumerate(nodes.table[column].to_pylist())
    }
    wanted = _plain(text)
    close = difflib.get_close_matches(wanted, spellings, SHOWN)
    close += sorted((spelling for spelling in spellings if wanted in spelling), key=len)[:SHOWN]
    close = close or difflib.get_close_matches(wanted, spellings, SHOWN, cutoff=0)
    rows = list(dict.fromkeys(spellings[spelling] for spelling in close))[:SHOWN]
    raise BadInput(f"There is no {kind} '{text}'. The nearest: {_listed(nodes, rows)}. {hint}".rstrip())


def _listed(nodes: Nodes, rows: list[int]) -> str:
    shown = [
        f"'{node['id']}'" + (f" ({node['name']})" if node["name"] != node["id"] else "")
        for node in nodes.table.take(rows[:SHOWN]).to_pylist()
    ]
    return ", ".join(shown) + (f" and {len(rows) - SHOWN} more" if len(rows) > SHOWN else "")
