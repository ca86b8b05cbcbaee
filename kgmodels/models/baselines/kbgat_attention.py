"""KBGAT's graph attention, whose messages are projections of [target; source; relation]."""

import numpy as np
import torch
from torch import Tensor, nn

from kgmodels.data.graph import Graph
from kgmodels.models.bagat.attention import SLOPE, Edges, neighbourhood
from kgmodels.models.translational import rows_of


def paths(graph: Graph, two_hop: int | None) -> np.ndarray:
    """Return the columns [4, M] of `Edges`. A single triple's second relation is R, which stands for none."""
    count = len(graph.entities)
    edges = neighbourhood(graph.triples, count, two_hop)
    is_triple = np.isin(edges[0] * count + edges[3], graph.triples[:, 0] * count + graph.triples[:, 2])
    edges[2, is_triple] = len(graph.relations)
    return edges


class AttentionLayer(nn.Module):
    """The attention heads of one layer.

    Attributes:
        projections: Each head's W1, as [heads, 3, inputs, outputs] for the target, source and relation.
        attention: Each head's W2 [heads, outputs].
    """

    def __init__(self, heads: int, inputs: int, outputs: int, dropout: float) -> None:
        super().__init__()
        bound = (3 * inputs) ** -0.5
        self.projections = nn.Parameter(torch.empty(heads, 3, inputs, outputs).uniform_(-bound, bound))
        self.attention = nn.Parameter(nn.init.xavier_normal_(torch.empty(heads, outputs)))
        self.dropout = nn.Dropout(dropout)

    def forward(self, entities: Tensor, relations: Tensor, edges: Edges, targets: Tensor) -> list[Tensor]:
        """Return each head's attention-weighted sum [U, outputs] of the messages to the sorted `targets`.

        `edges` are the paths into the targets. W1 is linear, so the inputs are summed first and then
        projected once for each target, and no vector is made for any edge.
        """
        count, relations = len(targets), nn.functional.pad(relations, (0, 0, 0, 1))
        rows, starts = torch.searchsorted(targets, edges.tails), torch.searchsorted(edges.tails, targets)
        cells = torch.cat([rows * len(relations) + edges.first, rows * len(relations) + edges.second])
        own = rows_of(entities, targets)
        with torch.autocast(entities.device.type, enabled=False):
            as_target, as_source, as_relation = torch.einsum("hpio,ho->pih", self.projections, self.attention)
            by_relation = relations @ as_relation
            logits = rows_of(own @ as_target, rows) + rows_of(entities @ as_source, edges.heads)
            logits = logits + rows_of(by_relation, edges.first) + rows_of(by_relation, edges.second)
            logits = nn.functional.leaky_relu(logits, SLOPE).T.contiguous()
        sums = []
        for of_head, (for_target, for_source, for_relation) in zip(logits, self.projections, strict=True):
            weights = self.dropout(_softmax_by_row(of_head, rows, count))
            sources = nn.functional.embedding_bag(
                edges.heads, entities, starts, mode="sum", per_sample_weights=weights
            )
            shares = weights.new_zeros(count * len(relations)).index_add(0, cells, weights.repeat(2))
            total = weights.new_zeros(count).index_add(0, rows, weights)
            inputs = torch.cat([total[:, None] * own, sources, shares.view(count, len(relations))], dim=1)
            sums.append(inputs @ torch.cat([for_target, for_source, (relations @ for_relation).float()]))
        return sums


def _softmax_by_row(logits: Tensor, rows: Tensor, count: int) -> Tensor:
    """Return the softmax of the logits [M] among those that have the same one of `count` rows."""
    zeros = logits.new_zeros(count)
    powers = (logits - zeros.scatter_reduce(0, rows, logits.detach(), "amax", include_self=False)[rows]).exp()
    return powers / rows_of(zeros.index_add(0, rows, powers), rows)
