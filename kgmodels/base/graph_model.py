"""The base of the models that learn from triples, and what their work costs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from kgmodels.base.model import Model
from kgmodels.data.example_specs import Triples
from kgmodels.data.graph import ENTITIES, RELATIONS, TRIPLE, TRIPLES, UNSEEN, Graph
from kgmodels.runtime import distributed
from kgmodels.scoring.calibration import Calibration
from kgmodels.scoring.scorer import Scorer

TEXT_BATCH_SIZE = 256
L1_FLOPS = 20
"""One dimension of an L1 distance takes as long as this many operations of a matrix product."""


@dataclass(frozen=True)
class EncoderSize:
    """The size of what a model reads."""

    width: int = 0
    layers: int = 0
    tokens: float = 0
    """In an entity's text, on average."""

    def flops(self, tokens: float) -> float:
        """For the encoder's first vector of one sequence, for which little of the last layer is needed."""
        return (
            24 * (self.layers - 1) + 4
        ) * self.width**2 * tokens + 4 * self.layers * self.width * tokens**2


@dataclass(frozen=True)
class Cost:
    """Floating-point operations for each thing that an evaluation does, and memory for each entity."""

    candidate: float
    entity: float = 0
    query: float = 0
    pair: float = 0
    entity_in_relation: float = 0
    bytes_per_entity: float = 0
    scans_entities: bool = False
    """Whether a lone triple costs as much as its two queries over all entities."""


class GraphModel(Model):
    tasks: ClassVar[tuple[str, ...]] = ("link_prediction", "relation_prediction", "triple_classification")
    other_tasks: ClassVar[tuple[str, ...]] = ("link_prediction_target_filtered",)
    columns = TRIPLE
    data_tables = (ENTITIES, RELATIONS, TRIPLES, UNSEEN + ENTITIES, UNSEEN + RELATIONS)
    fits_validation: ClassVar[bool] = False
    """Whether some of its weights are fitted on validation triples, which then flatter it."""
    calibration: Calibration | None = None

    def __init__(self, settings: Any, encoder: Any, data_folder: Path) -> None:
        super().__init__(settings, encoder, data_folder)
        self.graph = Graph.read(data_folder)
        self.full_graph = self.graph.extended(data_folder, UNSEEN)
        """With the nodes of held-out triples, for answers. Nothing is learned from them."""

    @classmethod
    def examples(cls, settings: Any) -> Triples:
        return Triples(settings.max_length, settings.text) if cls.encoder_kind(settings) else Triples(0, None)

    @classmethod
    def cost(cls, settings: Any, reading: EncoderSize) -> Cost:
        raise NotImplementedError

    def scorer(self, graph: Graph) -> Scorer:
        """`graph` is the model's own, perhaps with unseen nodes added. Use it in inference mode."""
        raise NotImplementedError


def encode_all(
    encode: Callable[[np.ndarray], Tensor], rows: np.ndarray, lengths: np.ndarray, shared: bool = False
) -> Tensor:
    """The vectors of many texts, in batches of like length. All processes must ask for `shared` ones."""
    order = np.argsort(lengths[rows], kind="stable")
    first, *others = np.split(order, range(TEXT_BATCH_SIZE, len(rows), TEXT_BATCH_SIZE))
    # Every process encodes the first batch, which tells the vectors' shape.
    found = encode(rows[first]).float()
    vectors = found.new_zeros(len(rows), *found.shape[1:])
    for batch in distributed.shard(others) if shared else others:
        vectors[batch] = encode(rows[batch]).float()
    vectors = distributed.all_reduce(vectors) if shared else vectors
    vectors[first] = found
    return vectors
