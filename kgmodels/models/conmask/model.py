"""ConMask: pick out the words of a description that bear on the relation, and match them with names.

Shi and Weninger, "Open-World Knowledge Graph Completion", AAAI 2018 (arXiv 1711.03438).
"""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from kgmodels.base.graph_model import Cost, EncoderSize, encode_all
from kgmodels.base.model import Arrays, Batch
from kgmodels.base.settings import WordSettings, setting
from kgmodels.base.word_model import WordModel
from kgmodels.data.graph import Graph, triple_array
from kgmodels.data.negative_sampling import per_query_negatives, random_pool, usable_in_pool
from kgmodels.data.queries import Queries
from kgmodels.models.conmask.masking import TargetFusion, mask_weights
from kgmodels.models.translational import rows_of
from kgmodels.scoring.scorer import CandidateScorer, Products, Scorer, products_with
from kgmodels.text.word_vectors import WordTable, masked_mean


@dataclass(frozen=True, kw_only=True)
class ConmaskSettings(WordSettings):
    """ConMask's settings. The defaults are the paper's."""

    epochs: int = setting(200, ge=1)
    batch_size: int = setting(200, ge=1)
    micro_batch_size: int = setting(200, ge=1)
    learning_rate: float = setting(1e-2, gt=0)
    dropout: float | None = setting(0.5, ge=0, lt=1)
    masking: Literal["mcrw", "mwrw", "code"] = "mcrw"
    window: int = setting(6, ge=0)
    positives: int = setting(1, ge=1)
    negatives: int = setting(4, ge=1)
    negative_source: Literal["own", "shared"] = "own"
    scale: float = setting(1.0, gt=0)


class Conmask(WordModel):
    """Scores a triple by a weighted sum of seven cosines between masked descriptions and names."""

    Settings = ConmaskSettings
    tasks = ("link_prediction", "link_prediction_target_filtered", "triple_classification")
    other_tasks = ()

    def __init__(self, settings: ConmaskSettings, encoder: WordTable, data_folder: Path) -> None:
        super().__init__(settings, encoder, data_folder)
        self.fusion = TargetFusion(encoder.width, settings.dropout or 0.0)
        self.weights = nn.Parameter(torch.ones(7))

    @classmethod
    def cost(cls, settings: ConmaskSettings, encoder_size: EncoderSize) -> Cost:
        fused = 24 * (encoder_size.tokens + 4) * encoder_size.width**2
        return Cost(
            6 * encoder_size.width,
            query=fused,
            entity_in_relation=fused,
            bytes_per_entity=36 * encoder_size.width,
        )

    def clip(self) -> None:
        nn.utils.clip_grad_value_(self.weights, 1.0)

    def texts(self, graph: Graph, entities: np.ndarray, relations: np.ndarray) -> Arrays:
        """Return the padded word ids of U pairs of an entity and a relation."""
        segments = {
            "text": graph.entities.texts[entities],
            "name": graph.entities.names[entities],
            "relation": graph.relations.names[relations],
        }
        ids = {f"{field}_ids": segment.ids for field, segment in segments.items()}
        return ids | {f"{field}_mask": segment.mask for field, segment in segments.items()}

    def _words(self, batch: Batch, field: str) -> tuple[Tensor, Tensor]:
        return self.encoder(batch[f"{field}_ids"], batch[f"{field}_mask"]), batch[f"{field}_mask"]

    def features(self, batch: Batch) -> Tensor:
        """Return unit vectors [U, 4, D]: the fused content, then the mean name, text and relation."""
        text, name, relation = (self._words(batch, field) for field in ("text", "name", "relation"))
        weights = mask_weights(*text, *relation, self.settings.masking, self.settings.window)
        content = self.fusion(weights[..., None] * text[0], text[1])
        means = [masked_mean(*words) for words in (name, text, relation)]
        return normalize(torch.stack([content.float(), *means], dim=1), dim=-1)

    def query_embeddings(self, anchors: Tensor, predicts_head: Tensor) -> tuple[Tensor, Tensor]:
        """Write the score as a linear function of a candidate's first three features.

        Returns:
            The factors [Q, 3D], and the offsets [Q, 1] that do not depend on the candidate.
        """
        content, name, text, relation = anchors.unbind(dim=1)
        swapped = self.weights[[0, 2, 1, 3, 5, 4, 6]]
        w = self.settings.scale * torch.where(predicts_head[:, None], swapped, self.weights).T[..., None]
        factors = [w[0] * content + w[2] * name, w[1] * content + w[3] * name + w[4] * relation, w[6] * text]
        return torch.cat(factors, dim=1), (w[5] * relation * name).sum(dim=1, keepdim=True)

    def collate(self, rows: pa.Table, rng: np.random.Generator) -> Arrays:
        queries, answers = Queries.of(triple_array(rows))
        chosen = 2 * np.arange(len(rows)) + (rng.random(len(rows)) > 0.5)
        queries, answers = queries.take(chosen), answers[chosen]
        # Positives are redrawn among the training answers. A validation triple keeps its own answer.
        trained = np.flatnonzero(self.graph.filter_index.contains(queries, answers))
        positives = np.tile(answers[:, None], self.settings.positives)
        for column in positives.T:
            column[trained] = self.graph.filter_index.sample(queries.take(trained), rng)
        negatives, usable = self._negatives(queries, answers, rng)

        entities = np.hstack([queries.anchor[:, None], positives, negatives])
        pairs, indices = np.unique(queries.relation[:, None] << 32 | entities, return_inverse=True)
        batch = {
            "anchors": indices[:, 0].copy(),
            "list_labels": indices[:, 1:].copy(),
            "predicts_head": queries.predicts_head,
        }
        # An answer that is drawn twice would compete with itself.
        is_repeat = np.tril(positives[:, :, None] == positives[:, None], -1).any(axis=2)
        batch["usable"] = np.hstack([~is_repeat, usable])
        return batch | self.texts(self.graph, pairs & 0xFFFFFFFF, pairs >> 32)

    def _negatives(
        self, queries: Queries, answers: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        count = self.settings.negatives
        if self.settings.negative_source == "own":
            return per_query_negatives(self.graph, queries, count, rng)
        # Content depends on the relation, so only the queries of one relation can share its encoding.
        negatives = np.tile(answers[:, None], count)
        usable = np.zeros(negatives.shape, dtype=bool)
        for relation in np.unique(queries.relation):
            rows = np.flatnonzero(queries.relation == relation)
            pool = random_pool(len(self.graph.entities), min(count, 4 * len(rows)), rng)
            negatives[rows, : len(pool)] = pool
            usable[rows, : len(pool)] = usable_in_pool(self.graph, queries.take(rows), answers[rows], pool)
        return negatives, usable

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        features = self.features(batch)
        factors, offsets = self.query_embeddings(rows_of(features, batch["anchors"]), batch["predicts_head"])
        with torch.autocast(features.device.type, enabled=False):
            scores = (factors @ features[:, :3].flatten(1).T).gather(1, batch["list_labels"]) + offsets
        log_probabilities = scores.masked_fill(~batch["usable"], -torch.inf).log_softmax(dim=1)
        is_true = batch["usable"][:, : self.settings.positives]
        true = log_probabilities[:, : self.settings.positives].where(is_true, 0)
        return {"list": -(true.sum(dim=1) / is_true.sum(dim=1)).sum()}

    def mask(self, graph: Graph, entity: int, relation: int) -> tuple[list[str], dict[str, np.ndarray]]:
        """Return a description's N words, and their weights [N] under `mwrw`, `mcrw` and `code`."""
        batch = self.tensors(self.texts(graph, np.array([entity]), np.array([relation])))
        words = (*self._words(batch, "text"), *self._words(batch, "relation"))
        ids = batch["text_ids"][batch["text_mask"]].tolist()
        weights = {
            kind: mask_weights(*words, kind, self.settings.window)[0, : len(ids)].cpu().numpy()
            for kind in ("mwrw", "mcrw", "code")
        }
        return [self.encoder.tokenizer.id_to_token(word) or "" for word in ids], weights

    def scorer(self, graph: Graph) -> Scorer:
        return ConmaskScorer(self, graph)


class ConmaskScorer(Scorer):
    """Scores with ConMask. A candidate's features depend on the relation, so it is encoded for each."""

    def __init__(self, model: Conmask, graph: Graph) -> None:
        self.model, self.graph = model, graph

    def _features(self, entities: np.ndarray, relations: np.ndarray) -> Tensor:
        model, graph = self.model, self.graph
        return encode_all(
            lambda rows: model.features(model.tensors(model.texts(graph, entities[rows], relations[rows]))),
            np.arange(len(entities)),
            graph.entities.texts.lengths[entities],
        )

    def _query_embeddings(self, queries: Queries) -> tuple[Tensor, Tensor]:
        anchors = self._features(queries.anchor, queries.relation)
        return self.model.query_embeddings(
            anchors, torch.as_tensor(queries.predicts_head, device=anchors.device)
        )

    def _triples(self, triples: np.ndarray) -> np.ndarray:
        heads, relations, tails = triples.T
        factors, offsets = self._query_embeddings(Queries(heads, relations, np.zeros(len(heads), dtype=bool)))
        keys = self._features(tails, relations)[:, :3].flatten(1)
        return ((factors * keys).sum(dim=1) + offsets[:, 0]).cpu().numpy()

    def for_candidates(self, candidates: np.ndarray) -> CandidateScorer:
        @lru_cache(maxsize=1)
        def products(relation: int) -> Products:
            features = self._features(candidates, np.full(len(candidates), relation))
            return products_with(features[:, :3].flatten(1))

        def rank(queries: Queries) -> np.ndarray:
            factors, offsets = self._query_embeddings(queries)
            scores = factors.new_empty(len(factors), len(candidates))
            for relation in np.unique(queries.relation).tolist():
                rows = np.flatnonzero(queries.relation == relation)
                scores[rows] = products(relation)(factors[rows]) + offsets[rows]
            return scores.cpu().numpy()

        return rank
