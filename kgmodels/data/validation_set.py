"""The validation triples that lie beside a graph model's examples, with their unseen nodes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kgmodels.data.graph import Graph, triple_array
from kgmodels.data.parquet import read_table

PREFIX, TRUE, FALSE = "valid_", "valid_true_triples", "valid_false_triples"


@dataclass(frozen=True)
class Validation:
    """The triples are in a random order, and numbered as in `graph`."""

    graph: Graph
    true: np.ndarray
    false: np.ndarray

    @classmethod
    def read(cls, examples: Path) -> "Validation":
        true, false = (triple_array(read_table(examples / table)) for table in (TRUE, FALSE))
        return cls(Graph.read(examples).extended(examples, PREFIX), true, false)

    @property
    def facts(self) -> np.ndarray:
        return np.concatenate([self.graph.triples, self.true])
