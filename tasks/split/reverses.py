"""Finds the facts that a graph stores both ways.

The reverse of (h, r, t) is its mirror (t, r, h), or (t, s, h) where s is an inverse relation of r. A test
triple whose reverse is in training can be answered by looking it up, which inflates every metric.
"""

from collections.abc import Sequence

import pyarrow as pa

from tasks.core.database import Database

# Two relations are inverses if they reverse this share of the rarer one's triples, and at least this many.
MIN_INVERSE_SHARE = 0.5
MIN_INVERSE_PAIRS = 3
GROUP_COLUMNS = ("head", "relation", "tail", "first_head", "first_relation", "first_tail")


def find_reverses(database: Database, triples: str, splits: Sequence[str] | None = None) -> None:
    """Make the tables `inverse_relations` and `reverses` from the named table, or from some of its splits."""
    source = {"triples": triples, "splits": None if splits is None else list(splits)}
    database.keep("reversed_pairs", "split_reverses/reversed_pairs", **source)
    limits = {"min_share": MIN_INVERSE_SHARE, "min_pairs": MIN_INVERSE_PAIRS}
    database.keep("inverse_relations", "split_reverses/inverse_relations", **source, **limits)
    database.keep("reverses", "split_reverses/reverses")


def group_reverses(database: Database, enabled: bool = True) -> int:
    """Make the table `reverse_groups` from `reverses`, and return the number of triples in a group."""
    if not enabled:
        database.empty("reverse_groups", dict.fromkeys(GROUP_COLUMNS, pa.string()))
        return 0
    database.keep("reverse_groups", "split_reverses/groups")
    return database.rows("split_reverses/group_sizes")[0]["triples"]


def find_reverse_leaks(database: Database, splits: Sequence[str]) -> None:
    """Make the table `reverse_leaks`: the held-out `triples` whose reverse is in training.

    Only `splits` decide which relations are inverses, so that tuning reads no test triple.
    """
    find_reverses(database, "triples", splits)
    database.keep("reverse_leaks", "split_reverses/leaks")
