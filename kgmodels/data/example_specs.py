"""The kinds of example that a model can ask for. Models whose requests are equal share the examples."""

from dataclasses import dataclass
from typing import ClassVar, Literal

WORD, ENTITY, RELATION = 0, 1, 2
MASKED = -1
"""In a WK graph, the id of a node that is hidden or unknown. It is read as its type's mask token."""

REPLAY_TABLE = "replayed_passages"
WK_TASKS = ("wk_completion", "wk_completion_inductive", "wk_entity_completion")

VALUE_KINDS = ("date", "year", "number")
"""In linked passages, a mention's `value_kind` counts these from 1. It is 0 for a name."""

EntityText = Literal["both", "name", "description"]
Substitutes = Literal["aliases", "matched", "mentions"]
Windows = Literal["passages", "facts"]


@dataclass(frozen=True)
class Examples:
    """The base of all requests for examples."""

    table: ClassVar[str]
    """Training examples are in this table, and validation examples in `valid_<table>`."""
    max_length: int


@dataclass(frozen=True)
class Passages(Examples):
    """Tokenised passages of a corpus."""

    table = "passages"


@dataclass(frozen=True)
class Replacements(Examples):
    """Passages in which some mentions are replaced by other entities, for WKLM."""

    table = "replacements"
    replicas: int
    replace_probability: float
    substitutes: Substitutes
    windows: Windows = "passages"
    value_mask_rate: float = 0.0
    replay: bool = False
    """Whether plain passages are stored too, in REPLAY_TABLE."""


@dataclass(frozen=True)
class WkGraphs(Examples):
    """Word-knowledge (WK) graphs: passages joined with their entities' triples, for CoLAKE."""

    table = "wk_graphs"
    replicas: int
    min_tokens: int
    neighbour_probability: float
    max_neighbours: int
    windows: Windows = "passages"


@dataclass(frozen=True)
class Triples(Examples):
    """Training triples as integer ids, with their nodes' texts and, on request, a corpus's passages."""

    table = "numbered_triples"
    text: EntityText | None
    passages: bool = False


@dataclass(frozen=True)
class LinkedPassages(Examples):
    """Passages of whole sentences with their mentions, numbers and dates, for the extractor.

    `table` holds those of the documents that mention both entities of some training fact.
    """

    table = "linked_passages"
    unlabelled_table: ClassVar[str] = "unlabelled_passages"
    max_sentences: int
    training_tokens: int
