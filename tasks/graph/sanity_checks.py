"""Signs, in a graph that was read without error, that it was misread all the same."""

from typing import Any

from kgmodels.errors import BadInput
from tasks.core.database import Database
from tasks.graph.reader import GraphReader

MANY_RELATIONS = 20
# From here on, a relation that occurs only in the first row stands out.
ROWS_PER_RELATION = 3


def check_graph(database: Database, reader: GraphReader) -> list[str]:
    """Raises where the graph is surely misread, and returns warnings where it may be."""
    shape = database.rows("graph/shape")[0]
    file = reader.files.get("triples") or reader.files["train"]
    if 0 < shape["with_split"] < shape["rows"]:
        raise BadInput(f"{file}: only some rows name a split. Fill in the split column, or remove it.")
    order = _likelier_order(shape)
    if reader.headerless and order and not reader.settings.columns:
        raise BadInput(
            f'{file}, line 1: the "relations" in the second column look like entities: there are '
            f"{shape['relations']:,}, against {shape['heads']:,} heads and {shape['tails']:,} tails. "
            f"Give the order with graph.columns (or inspect's --columns), such as [{order}]."
        )
    oddities = database.rows("graph/warnings")
    warnings = [f"{row['finding']}: {row['count']:,}, such as {row['example']}." for row in oddities]
    if reader.headerless and order:
        warnings.append(f'The "relations" that graph.columns picks from {file.name} look like entities.')
    if (
        reader.headerless
        and shape["first_is_alone"]
        and shape["rows"] >= ROWS_PER_RELATION * (shape["relations"] - 1) > 0
    ):
        warnings.append(
            f"The first row of {file.name} ({shape['first']}) shares nothing with any other. If it is a "
            "header, name its columns with graph.columns."
        )
    return warnings


def _likelier_order(shape: dict[str, Any]) -> str | None:
    relations = shape["relations"]
    overlapping = shape["relations_that_are_ends"] >= max(2, 0.3 * relations)
    if relations >= max(MANY_RELATIONS, 2 * shape["tails"]) or (overlapping and relations > shape["tails"]):
        return "head, tail, relation"
    if overlapping and relations > shape["heads"]:
        return "relation, head, tail"
    return None
