"""Fusion, this project's own model: its settings, and the training of its components and its ranker."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow.compute as pc
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from kgmodels.base.graph_model import Cost, EncoderSize, GraphModel, encode_all
from kgmodels.base.model import EncoderKind, Training
from kgmodels.base.settings import Precision, setting
from kgmodels.data.example_specs import EntityText
from kgmodels.data.graph import Graph, Nodes
from kgmodels.data.queries import FilterIndex, Queries
from kgmodels.data.validation_set import Validation
from kgmodels.models.complex import Complex, ComplexSettings
from kgmodels.models.fusion.bi_encoder import BiEncoder, BiEncoderSettings
from kgmodels.models.fusion.features import FeatureExtractor
from kgmodels.models.fusion.paths import RandomWalks
from kgmodels.models.fusion.ranker import UNIFORM_NEGATIVES, ListwiseBatch, Ranker
from kgmodels.models.fusion.rules import mine_rules, rules_as_array, rules_from_array
from kgmodels.models.fusion.scorer import FusionScorer, batches_by_relation
from kgmodels.runtime import distributed
from kgmodels.runtime.devices import autocast, choose_device, choose_precision
from kgmodels.scoring.scorer import Scorer
from kgmodels.text.sequences import pooled_vectors
from kgmodels.text.transformer import FrozenEncoder

NEGATIVES = 2048
MIN_STEPS = 300
FIRST_ROUND_FRACTION = 0.3
# The epochs of each component: enough to read the budget of triples, but no more than the second figure.
TEXT_BUDGET, TEXT_EPOCHS = 1_000_000, 10
EMBEDDING_BUDGET, EMBEDDING_EPOCHS = 3_000_000, 25


@dataclass(frozen=True, kw_only=True)
class FusionSettings:
    """Fusion's settings. Those left at None follow the size of the graph."""

    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    max_length: int = setting(64, ge=8)
    text: EntityText = "both"
    without: Literal["text", "rules", "embedding"] | None = None
    rule_steps: int = setting(3, ge=1, le=3)
    dimension: int = setting(256, ge=1)
    ranker_triples: int = setting(6000, ge=0)
    epochs: int | None = setting(None, ge=1)
    max_steps: int | None = setting(None, ge=0)
    batch_size: int | None = setting(None, ge=1)
    micro_batch_size: int = setting(2048, ge=1)
    learning_rate: float = setting(2e-3, gt=0)
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    precision: Precision = "auto"


class Fusion(GraphModel):
    """Ranks candidates by a learned combination of text, rule, embedding and count features.

    Attributes, whose names model folders store:
        text: The bi-encoder.
        descriptions: The frozen encoder's embedding [E, D] of each entity's text.
        embedding: The ComplEx model.
        rules: The path rules, packed by `rules_as_array`.
        ranker: The network that combines their features.
    """

    Settings = FusionSettings
    tasks = ("link_prediction", "triple_classification")
    fits_validation = True
    follows_edges = True
    encoder: FrozenEncoder
    rules: Tensor

    def __init__(self, settings: FusionSettings, encoder: FrozenEncoder, data_folder: Path) -> None:
        super().__init__(settings, encoder, data_folder)
        self.components = [
            component for component in ("text", "rules", "embedding") if component != settings.without
        ]
        self.text = self.embedding = None
        if "text" in self.components:
            values = self._component_settings(TEXT_BUDGET, TEXT_EPOCHS)
            values |= {"learning_rate": settings.learning_rate, "schedule": "linear", "warmup": 0.05}
            values |= {"weight_decay": 0.1, "width": encoder.width}
            self.text = BiEncoder(BiEncoderSettings(**values), data_folder)
            self.descriptions = nn.Buffer(torch.empty(len(self.full_graph.entities), encoder.width))
        if "embedding" in self.components:
            # With few triples for each entity, an embedding learns little that the rules do not.
            density = len(self.graph.triples) / len(self.graph.entities)
            values = self._component_settings(EMBEDDING_BUDGET, min(EMBEDDING_EPOCHS, 2 * density))
            embedding_settings = ComplexSettings(
                dimension=settings.dimension, penalty=0.03, relation_weight=0.25, **values
            )
            self.embedding = Complex(embedding_settings, None, data_folder)
        self.rules = nn.Buffer(torch.zeros(0, 4 + settings.rule_steps, dtype=torch.float64))
        self.ranker = Ranker(2 * len(self.graph.relations))

    @classmethod
    def encoder_kind(cls, settings: FusionSettings) -> EncoderKind:
        return None if settings.without == "text" else "frozen"

    @classmethod
    def cost(cls, settings: FusionSettings, encoder_size: EncoderSize) -> Cost:
        return Cost(
            10_000 + 10 * encoder_size.width + 4 * settings.dimension,
            scans_entities=True,
            on_cpu=True,
            bytes_per_entity=40 * encoder_size.width + 40 * settings.dimension,
        )

    @property
    def pooling(self) -> str:
        return self.encoder.pooling if self.encoder else "mean"

    def _component_settings(self, budget: int, max_epochs: float) -> dict[str, Any]:
        """Return a component's training settings, scaled to the size of the graph."""
        settings, triples = self.settings, len(self.graph.triples)
        batch = settings.batch_size or min(1024, max(32, triples // 64))
        epochs = max(min(max_epochs, budget / triples), MIN_STEPS / math.ceil(triples / batch))
        values = {name: getattr(settings, name) for name in ("max_steps", "device", "precision")}
        values |= {"batch_size": batch, "micro_batch_size": min(batch, settings.micro_batch_size)}
        return values | {"negatives": NEGATIVES, "epochs": settings.epochs or math.ceil(epochs)}

    def to_device(self, device: torch.device | str) -> None:
        """Stay on the CPU, where fusion scores. Training moves each component by itself."""

    def restore(self, weights: dict[str, Tensor]) -> None:
        self.rules = weights["rules"]
        # Some folders of format 1 have further rows, for relations that only validation triples have.
        offsets = weights["ranker.roles.weight"]
        weights["ranker.roles.weight"] = torch.cat([offsets[: 2 * len(self.graph.relations)], offsets[-1:]])
        self.load_state_dict(weights, assign=True)

    def _encode(
        self,
        entities: Nodes,
        rows: np.ndarray,
        advance: Callable[[int], None] = lambda _: None,
        shared: bool = False,
    ) -> Tensor:
        """Return the frozen encoder's embeddings [len(rows), D] of some texts. Processes may share them."""

        def encode(batch: np.ndarray) -> Tensor:
            text = entities.texts[batch].truncated(self.settings.max_length - 2)
            vectors = pooled_vectors(self.encoder.loaded, text, self.pooling)
            advance(len(batch) * distributed.world_size())
            return vectors

        return encode_all(encode, rows, entities.texts.lengths, shared).cpu()

    @torch.no_grad()
    def _encode_entities(self, validation: Validation, training: Training) -> None:
        """Store every entity's text embedding, so that inference need not load the encoder."""
        entities, device = self.full_graph.entities, choose_device(self.settings.device)
        is_valid = pc.is_in(entities.table["id"], validation.graph.entities.table["id"].combine_chunks())
        # Padding affects rounding, so each split is batched apart: test triples must change no weight.
        groups = (np.arange(len(entities)) < len(self.graph.entities)) + is_valid.to_numpy().astype(int)
        advance = training.progress("texts", len(entities))
        self.encoder.loaded.to(device)
        with autocast(device, choose_precision(self.settings.precision, device)):
            for group in np.unique(groups):
                rows = np.flatnonzero(groups == group)
                self.descriptions[rows] = self._encode(entities, rows, advance, shared=True)

    def _text_embeddings(self, entities: Nodes) -> Tensor:
        """Return unit vectors [E, D], centred on the training entities' mean. Only new texts are encoded."""
        indices = pc.index_in(entities.table["text"], self.full_graph.entities.table["text"].combine_chunks())
        indices = indices.fill_null(-1).to_numpy().astype(np.int64)
        vectors = self.descriptions[indices]
        if len(new := np.flatnonzero(indices < 0)):
            vectors[new] = self._encode(entities, new)
        return normalize(vectors.sub_(self.descriptions[: len(self.graph.entities)].mean(dim=0)))

    def _extractor(self, graph: Graph) -> FeatureExtractor:
        self.cpu().eval()
        text = (self.text, self._text_embeddings(graph.entities)) if self.text else None
        rules = rules_from_array(self.rules.numpy()) if "rules" in self.components else None
        return FeatureExtractor(graph, text, rules, self.embedding)

    def fit(self, training: Training) -> dict[str, Any]:
        """Train the components on the training triples, and then fit the ranker on validation triples."""
        graph, validation = self.graph, Validation.read(training.examples)
        trained = []
        if self.text:
            self._encode_entities(validation, training)
            self.text.set_text_embeddings(self._text_embeddings(graph.entities))
            trained.append(training.run(self.text, "text"))
        if self.embedding:
            trained.append(training.run(self.embedding, "embedding"))
        if "rules" in self.components:
            walks = RandomWalks(graph.triples, len(graph.entities), len(graph.relations))
            advance = training.progress("directed relations", 2 * len(graph.relations))
            rules = mine_rules(walks, self.settings.rule_steps, np.random.default_rng(training.seed), advance)
            self.rules = torch.from_numpy(rules_as_array(rules, self.settings.rule_steps))
        statistics = {name: trained[0][name] for name in ("examples", "device", "precision")}
        statistics |= {"steps": sum(component["steps"] for component in trained), "rules": len(self.rules)}
        return statistics | self._fit_ranker(validation, training)

    def _fit_ranker(self, validation: Validation, training: Training) -> dict[str, Any]:
        triples, graph = validation.true[: self.settings.ranker_triples], validation.graph
        if not len(triples):
            return {"ranker_triples": 0}
        rng = np.random.default_rng([training.seed, 1])
        known = FilterIndex(validation.known_triples)
        with torch.no_grad():
            extractor = self._extractor(graph)
        # The ranker makes mistakes that no component makes. A first round mines those as hard negatives.
        rounds = triples[: math.ceil(FIRST_ROUND_FRACTION * len(triples))], triples
        advance = training.progress("validation queries", 2 * sum(map(len, rounds)))
        metrics: dict[str, float] = {}
        for round_triples in rounds:
            queries, answers = Queries.of(round_triples)
            batches, order = self._lists(extractor, queries, answers, known, rng, advance)
            self.ranker = Ranker(2 * len(self.graph.relations))
            if distributed.is_main_process():
                metrics = self.ranker.fit(batches, queries.keys[order], rng)
            fitted = self.ranker.state_dict(), metrics, rng.bit_generator.state
            weights, metrics, rng.bit_generator.state = distributed.from_main_process(fitted)
            self.ranker.load_state_dict(weights)
        return {"ranker_triples": len(triples)} | metrics

    @torch.no_grad()
    def _lists(
        self,
        extractor: FeatureExtractor,
        queries: Queries,
        answers: np.ndarray,
        known: FilterIndex,
        rng: np.random.Generator,
        advance: Callable[[int], None],
    ) -> tuple[list[ListwiseBatch], np.ndarray]:
        """Return the ranker's examples, and the query of each list. The processes divide the work."""
        candidates = np.arange(extractor.walks.entity_count)
        # Every process makes every draw, so that the lists do not depend on how many there are.
        planned = [
            (rows, relation, rng.integers(len(candidates), size=(len(rows), UNIFORM_NEGATIVES)))
            for rows, relation in batches_by_relation(queries, len(candidates))
        ]
        own = []
        for rows, relation, uniform in distributed.shard(planned):
            features, is_true = extractor.features(queries.anchor[rows], relation)
            is_true[known.true_cells(queries.take(rows), candidates)] = True
            scores = self.ranker.scores(features, relation)
            own.append(ListwiseBatch.of(features, scores, relation, answers[rows], is_true, uniform))
            advance(len(rows) * distributed.world_size())
        return distributed.unshard(own), np.concatenate([rows for rows, _, _ in planned])

    def scorer(self, graph: Graph) -> Scorer:
        return FusionScorer(self._extractor(graph), self.ranker, graph, self.components)

    def embeddings(self) -> Tensor | None:
        return self.embedding.embeddings() if self.embedding else None
