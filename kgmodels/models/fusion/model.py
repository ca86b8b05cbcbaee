"""Fusion, this project's own model: text, path rules and an embedding, joined by a learned ranker."""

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
from kgmodels.base.settings import setting
from kgmodels.data.example_specs import EntityText
from kgmodels.data.graph import Graph, Nodes
from kgmodels.data.queries import FilterIndex, Queries
from kgmodels.data.validation_set import Validation
from kgmodels.models.complex import Complex, ComplexSettings
from kgmodels.models.fusion.bi_encoder import TextHead, TextHeadSettings
from kgmodels.models.fusion.features import Evidence
from kgmodels.models.fusion.paths import Paths
from kgmodels.models.fusion.ranker import ListwiseBatch, Ranker
from kgmodels.models.fusion.rules import mine_rules, rules_as_array, rules_from_array
from kgmodels.models.fusion.scorer import FusionScorer, blocks
from kgmodels.runtime.devices import choose_device, choose_precision
from kgmodels.scoring.scorer import Scorer
from kgmodels.text.sequences import pooled_vectors
from kgmodels.text.transformer import FrozenEncoder

NEGATIVES = 2048
MIN_STEPS = 300
DRAFT_SHARE = 0.3
# How many triples each part's training may read, and in at most how many passes.
TEXT_BUDGET, TEXT_EPOCHS = 1_000_000, 10
EMBEDDING_BUDGET, EMBEDDING_EPOCHS = 3_000_000, 25


@dataclass(frozen=True, kw_only=True)
class FusionSettings:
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
    learning_rate: float = setting(2e-3, gt=0)
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"


class Fusion(GraphModel):
    Settings = FusionSettings
    tasks = ("link_prediction", "triple_classification")
    fits_validation = True
    encoder: FrozenEncoder
    rules: Tensor

    def __init__(self, settings: FusionSettings, encoder: FrozenEncoder, data_folder: Path) -> None:
        super().__init__(settings, encoder, data_folder)
        self.parts = [part for part in ("text", "rules", "embedding") if part != settings.without]
        self.text = self.embedding = None
        if "text" in self.parts:
            values = self._training(TEXT_BUDGET, TEXT_EPOCHS)
            values |= {"learning_rate": settings.learning_rate, "schedule": "linear", "warmup": 0.05}
            values |= {"weight_decay": 0.1, "width": encoder.width}
            self.text = TextHead(TextHeadSettings(**values), data_folder)
            self.descriptions = nn.Buffer(torch.empty(len(self.full_graph.entities), encoder.width))
        if "embedding" in self.parts:
            # With few triples for each entity, an embedding learns little that the rules do not.
            density = len(self.graph.triples) / len(self.graph.entities)
            values = self._training(EMBEDDING_BUDGET, min(EMBEDDING_EPOCHS, 2 * density))
            points = ComplexSettings(
                dimension=settings.dimension, penalty=0.03, relation_weight=0.25, **values
            )
            self.embedding = Complex(points, None, data_folder)
        self.rules = nn.Buffer(torch.zeros(0, 4 + settings.rule_steps, dtype=torch.float64))
        self.ranker = Ranker(2 * len(self.graph.relations))

    @classmethod
    def encoder_kind(cls, settings: FusionSettings) -> EncoderKind:
        return None if settings.without == "text" else "frozen"

    @classmethod
    def cost(cls, settings: FusionSettings, reading: EncoderSize) -> Cost:
        return Cost(
            10_000 + 10 * reading.width + 4 * settings.dimension,
            scans_entities=True,
            bytes_per_entity=40 * reading.width + 40 * settings.dimension,
        )

    @property
    def pooling(self) -> str:
        return self.encoder.pooling if self.encoder else "mean"

    def _training(self, budget: int, most_epochs: float) -> dict[str, Any]:
        """A part's settings, to suit the size of the graph."""
        settings, triples = self.settings, len(self.graph.triples)
        batch = settings.batch_size or min(1024, max(32, triples // 64))
        epochs = max(min(most_epochs, budget / triples), MIN_STEPS / math.ceil(triples / batch))
        values = {name: getattr(settings, name) for name in ("max_steps", "device", "precision")}
        values |= {"batch_size": batch, "micro_batch_size": min(batch, 2048), "negatives": NEGATIVES}
        return values | {"epochs": settings.epochs or math.ceil(epochs)}

    def restore(self, weights: dict[str, Tensor]) -> None:
        self.rules = weights["rules"]
        # Some folders of format 1 have further rows, for relations that only validation triples have.
        own = weights["ranker.roles.weight"]
        weights["ranker.roles.weight"] = torch.cat([own[: 2 * len(self.graph.relations)], own[-1:]])
        self.load_state_dict(weights, assign=True)

    def _encode(
        self, entities: Nodes, rows: np.ndarray, advance: Callable[[int], None] = lambda _: None
    ) -> Tensor:
        def encode(batch: np.ndarray) -> Tensor:
            advance(len(batch))
            return pooled_vectors(
                self.encoder.loaded, entities.texts[batch].cut(self.settings.max_length - 2), self.pooling
            )

        return encode_all(encode, rows, entities.texts.lengths).cpu()

    @torch.no_grad()
    def _read_texts(self, validation: Validation, training: Training) -> None:
        """Every entity's vector is kept, so that answering needs no encoder."""
        entities, device = self.full_graph.entities, choose_device(self.settings.device)
        is_valid = pc.is_in(entities.table["id"], validation.graph.entities.table["id"].combine_chunks())
        # Padding rounds differently, so training's texts share no batch with later splits'.
        groups = (np.arange(len(entities)) < len(self.graph.entities)) + is_valid.to_numpy().astype(int)
        advance = training.progress("texts", len(entities))
        self.encoder.loaded.to(device)
        with torch.autocast(
            device, torch.bfloat16, choose_precision(self.settings.precision, device) == "bf16"
        ):
            for group in np.unique(groups):
                rows = np.flatnonzero(groups == group)
                self.descriptions[rows] = self._encode(entities, rows, advance)

    def _vectors(self, entities: Nodes) -> Tensor:
        """Unit vectors about the training entities' centre. Only a text that is new is encoded."""
        places = pc.index_in(entities.table["text"], self.full_graph.entities.table["text"].combine_chunks())
        places = places.fill_null(-1).to_numpy().astype(np.int64)
        vectors = self.descriptions[places]
        if len(new := np.flatnonzero(places < 0)):
            vectors[new] = self._encode(entities, new)
        return normalize(vectors.sub_(self.descriptions[: len(self.graph.entities)].mean(dim=0)))

    def _evidence(self, graph: Graph) -> Evidence:
        self.cpu().eval()
        text = (self.text, self._vectors(graph.entities)) if self.text else None
        rules = rules_from_array(self.rules.numpy()) if "rules" in self.parts else None
        return Evidence(graph, text, rules, self.embedding)

    def fit(self, training: Training) -> dict[str, Any]:
        graph, validation = self.graph, Validation.read(training.examples)
        trained = []
        if self.text:
            self._read_texts(validation, training)
            self.text.learn_from(self._vectors(graph.entities))
            trained.append(training.run(self.text, "text"))
        if self.embedding:
            trained.append(training.run(self.embedding, "embedding"))
        if "rules" in self.parts:
            paths = Paths(graph.triples, len(graph.entities), len(graph.relations))
            advance = training.progress("roles' rules", 2 * len(graph.relations))
            rules = mine_rules(paths, self.settings.rule_steps, np.random.default_rng(training.seed), advance)
            self.rules = torch.from_numpy(rules_as_array(rules, self.settings.rule_steps))
        facts = {name: trained[0][name] for name in ("examples", "device", "precision")}
        facts |= {"steps": sum(part["steps"] for part in trained), "rules": len(self.rules)}
        return facts | self._fit_ranker(validation, training)

    def _fit_ranker(self, validation: Validation, training: Training) -> dict[str, Any]:
        triples, graph = validation.true[: self.settings.ranker_triples], validation.graph
        if not len(triples):
            return {"ranker_triples": 0}
        rng = np.random.default_rng([training.seed, 1])
        true, everyone = FilterIndex(validation.facts), np.arange(len(graph.entities))
        with torch.no_grad():
            evidence = self._evidence(graph)
        # A ranker makes mistakes that no part does. A draft finds such rivals for the final one.
        rounds = triples[: math.ceil(DRAFT_SHARE * len(triples))], triples
        advance = training.progress("validation queries", 2 * sum(map(len, rounds)))
        for asked in rounds:
            queries, answers = Queries.of(asked)
            pieces, order = [], []
            with torch.no_grad():
                for rows, role in blocks(queries, len(everyone)):
                    features, is_true = evidence.features(queries.anchor[rows], role)
                    is_true[true.true_cells(queries.take(rows), everyone)] = True
                    scores = self.ranker.scores(features, role)
                    pieces.append(ListwiseBatch.of(features, scores, role, answers[rows], is_true, rng))
                    order.append(rows)
                    advance(len(rows))
            self.ranker = Ranker(2 * len(self.graph.relations))
            checks = self.ranker.fit(pieces, queries.keys[np.concatenate(order)], rng)
        return {"ranker_triples": len(triples)} | checks

    def scorer(self, graph: Graph) -> Scorer:
        return FusionScorer(self._evidence(graph), self.ranker, graph, self.parts)

    def embeddings(self) -> Tensor | None:
        return self.embedding.embeddings() if self.embedding else None
