"""The kinds of example that a model can ask for. Models whose requests are equal share the examples."""

from dataclasses import dataclass
from typing import ClassVar, Literal

WORD, ENTITY, RELATION = 0, 1, 2
MASKED = -1
"""In a WK graph, the id of a node that is hidden or unknown: it is read as its type's mask symbol."""

EntityText = Literal["both", "name", "description"]
Substitutes = Literal["aliases", "matched", "mentions"]


@dataclass(frozen=True)
class Examples:
    table: ClassVar[str]
    """Training examples are in this table, and validation examples in `valid_<table>`."""
    max_length: int


@dataclass(frozen=True)
class Passages(Examples):
    table = "passages"


@dataclass(frozen=True)
class Replacements(Examples):
    table = "replacements"
    replicas: int
    replace_probability: float
    substitutes: Substitutes


@dataclass(frozen=True)
class WkGraphs(Examples):
    table = "wk_graphs"
    replicas: int
    min_tokens: int
    neighbour_probability: float
    max_neighbours: int


@dataclass(frozen=True)
class Triples(Examples):
    """Training triples as numbers. Beside them lie their nodes' texts, and on request a corpus's passages."""

    table = "numbered_triples"
    text: EntityText | None
    passages: bool = False
