"""Fusion's text part: two small networks over a frozen encoder's vectors, for queries and for answers."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from kgmodels.base.graph_model import GraphModel
from kgmodels.base.model import Arrays, Batch
from kgmodels.base.settings import EmbeddingSettings
from kgmodels.data.graph import triple_array
from kgmodels.data.negative_sampling import random_pool
from kgmodels.data.queries import Queries
from kgmodels.models.fusion.paths import Paths
from kgmodels.models.translational import rows_of

FIRST_SHARPNESS = 20.0


@dataclass(frozen=True, kw_only=True)
class TextHeadSettings(EmbeddingSettings):
    width: int
    negatives: int


class Tower(nn.Module):
    """An entity's vector, moved according to itself, its neighbours and perhaps a role."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.inner, self.outer = nn.Linear(2 * width, 2 * width), nn.Linear(2 * width, width)
        nn.init.zeros_(self.outer.weight)
        nn.init.zeros_(self.outer.bias)

    def forward(self, own: Tensor, around: Tensor, role: Tensor | None = None) -> Tensor:
        # Unit vectors have small coordinates, and the layers expect them near 1.
        scale = own.shape[1] ** 0.5
        hidden = self.inner(torch.cat([own, around], dim=1) * scale)
        if role is not None:
            gate, shift = role.to(hidden.dtype).chunk(2, dim=1)
            hidden = hidden * (1 + gate) + shift
        return normalize(own + self.outer(hidden.relu()) / scale)


class TextHead(GraphModel):
    ROLE_SCALE = 10.0
    """Lets the roles move faster than the layers, under one learning rate."""

    def __init__(self, settings: TextHeadSettings, data_folder: Path) -> None:
        super().__init__(settings, None, data_folder)
        self.asking, self.answering = Tower(settings.width), Tower(settings.width)
        self.roles = nn.Parameter(0.02 * torch.randn(2 * len(self.graph.relations), 4 * settings.width))
        self.log_sharpness = nn.Parameter(torch.tensor(math.log(FIRST_SHARPNESS)))

    def learn_from(self, vectors: Tensor) -> None:
        """Takes the training entities' unit vectors."""
        neighbours = Paths(self.graph.triples, len(vectors), len(self.graph.relations)).neighbours
        self.degrees = neighbours.sum(axis=1)
        self.vectors = nn.Buffer(vectors, persistent=False)
        self.sums = nn.Buffer(torch.from_numpy(neighbours @ vectors.numpy()), persistent=False)

    def aims(self, own: Tensor, around: Tensor, roles: Tensor) -> Tensor:
        return self.asking(own, around, self.ROLE_SCALE * roles) * self.log_sharpness.exp()

    def collate(self, rows: pa.Table, rng: np.random.Generator) -> Arrays:
        queries, answers = Queries.of(triple_array(rows))
        pool = np.union1d(answers, random_pool(len(self.graph.entities), self.settings.negatives, rng))
        anchor, labels = np.searchsorted(pool, queries.anchor), np.searchsorted(pool, answers)
        # The batch's triples are taken out of their entities' neighbours, as a held-out triple would be.
        is_edge = self.graph.filter_index.contains(queries, answers)
        left = self.degrees[pool] - np.bincount(anchor[is_edge], minlength=len(pool))
        true_rows, true_columns = self.graph.filter_index.true_cells(queries, pool)
        is_other = true_columns != labels[true_rows]
        return {
            "pool": pool,
            "given": anchor,
            "roles": queries.directed_relation,
            "entity_labels": labels,
            "is_edge": is_edge,
            "shares": ((left > 0) / np.maximum(left, 1)).astype(np.float32)[:, None],
            "other_answers": (true_rows * len(pool) + true_columns)[is_other],
        }

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        own, anchor, labels = self.vectors[batch["pool"]], batch["given"], batch["entity_labels"]
        around = self.sums[batch["pool"]]
        around.index_add_(0, anchor[batch["is_edge"]], own[labels[batch["is_edge"]]], alpha=-1)
        around *= batch["shares"]
        aims = self.aims(own[anchor], around[anchor], rows_of(self.roles, batch["roles"]))
        logits = aims @ self.answering(own, around).T
        # Their softmax is 0, so they get no gradient, and autograd need not know.
        logits.data.view(-1)[batch["other_answers"]] = -1e4
        with torch.autocast("cpu", enabled=False):
            return {"entity": cross_entropy(logits, labels, reduction="none").float().sum()}
