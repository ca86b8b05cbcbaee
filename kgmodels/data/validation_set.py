"""The validation triples that are stored with a graph model's examples, and their unseen nodes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kgmodels.data.graph import Graph, triple_array
from kgmodels.data.parquet import read_table

PREFIX, TRUE, FALSE = "valid_", "valid_true_triples", "valid_false_triples"


@dataclass(frozen=True)
class Validation:
    """True and false validation triples [N, 3], in a random order and with the ids of `graph`."""

    graph: Graph
    true: np.ndarray
    false: np.ndarray

    @classmethod
    def read(cls, examples: Path) -> "Validation":
        """Read them from a folder of examples."""
        true, false = (triple_array(read_table(examples / table)) for table in (TRUE, FALSE))
        return cls(Graph.read(examples).extended(examples, PREFIX), true, false)

    @property
    def known_triples(self) -> np.ndarray:
        """The training triples and the true validation triples."""
        return np.concatenate([self.graph.triples, self.true])
