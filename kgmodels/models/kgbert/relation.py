"""KG-BERT (b): one encoder reads head and tail together, and names their relation.

Yao, Mao and Luo, "KG-BERT: BERT for Knowledge Graph Completion", 2019 (arXiv 1909.03193).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from torch import Tensor, nn

from kgmodels.base.graph_model import Cost, EncoderSize
from kgmodels.base.model import Arrays, Batch
from kgmodels.base.settings import setting
from kgmodels.data.graph import Graph, triple_array
from kgmodels.data.token_lists import Segment
from kgmodels.models.kgbert.cross_encoder import CrossEncoder, CrossEncoderSettings
from kgmodels.scoring.scorer import Scorer
from kgmodels.text.transformer import Encoder


@dataclass(frozen=True, kw_only=True)
class KgbertRelationSettings(CrossEncoderSettings):
    """The settings of KG-BERT for relation prediction."""

    epochs: int = setting(20, ge=1)
    max_length: int = setting(25, ge=8)


class KgbertRelation(CrossEncoder):
    """Classifies a pair of entity texts by their relation."""

    Settings = KgbertRelationSettings
    tasks = ("relation_prediction",)
    other_tasks = ()

    def __init__(self, settings: KgbertRelationSettings, encoder: Encoder, data_folder: Path) -> None:
        super().__init__(settings, encoder, data_folder, classes=None)

    @classmethod
    def cost(cls, settings: KgbertRelationSettings, encoder_size: EncoderSize) -> Cost:
        return Cost(
            2 * encoder_size.width,
            pair=encoder_size.flops(min(settings.max_length, 2 * encoder_size.tokens + 3)),
        )

    def segments(self, graph: Graph, triples: np.ndarray) -> Sequence[Segment]:
        return graph.entities.texts[triples[:, 0]], graph.entities.texts[triples[:, 2]]

    def collate(self, rows: pa.Table, rng: np.random.Generator) -> Arrays:
        triples = triple_array(rows)
        return self.sequences(self.graph, triples)._asdict() | {"relation_labels": triples[:, 1].copy()}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        logits = self.logits(batch)
        return {"relation": nn.functional.cross_entropy(logits, batch["relation_labels"], reduction="sum")}

    def scorer(self, graph: Graph) -> Scorer:
        return RelationScorer(self, graph)


class RelationScorer(Scorer):
    """Scores relations by their logits. One that training never saw scores -inf."""

    def __init__(self, model: KgbertRelation, graph: Graph) -> None:
        self.model, self.graph = model, graph

    def relations(self, heads: np.ndarray, tails: np.ndarray, count: int) -> np.ndarray:
        logits = self.model.logits_of(self.graph, np.stack([heads, np.zeros_like(heads), tails], axis=1))
        return np.pad(logits, [(0, 0), (0, count - logits.shape[1])], constant_values=-np.inf)
