"""BAGAT's graph encoder: each entity's one-hop and two-hop neighbours, and graph attention over them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from kgmodels.data.sorted_index import find_sorted, ranges
from kgmodels.errors import BadInput

PATH_BATCH_SIZE, MAX_PATHS = 1 << 21, 30_000_000
SLOPE = 0.2


class Edges(NamedTuple):
    """Paths of one or two triples, sorted by tail. A path of one triple has its relation twice."""

    heads: Tensor
    first: Tensor
    second: Tensor
    tails: Tensor


def neighbourhood(triples: np.ndarray, entities: int, two_hop: int | None) -> np.ndarray:
    """Return the columns [4, M] of `Edges`: each triple, and for each head up to `two_hop` longer paths."""
    triples = triples[np.lexsort(triples.T[::-1])]
    paths = [triples[:, [0, 1, 1, 2]]]
    if two_hop != 0:
        starts = np.searchsorted(triples[:, 0], np.arange(entities + 1))
        near = np.unique(triples[:, 0] * entities + triples[:, 2])
        # Whole heads are taken together, in groups with a bounded number of paths.
        before = np.append(0, np.diff(starts)[triples[:, 2]].cumsum())[starts[triples[:, 0]]]
        rng = np.random.default_rng(0)
        for group in np.split(triples, np.flatnonzero(np.diff(before // PATH_BATCH_SIZE)) + 1):
            owners, next_triples = ranges(starts[group[:, 2]], starts[group[:, 2] + 1])
            longer = np.hstack([group[owners, :2], triples[next_triples, 1:]])
            pairs, indices = np.unique(longer[:, 0] * entities + longer[:, 3], return_index=True)
            longer = longer[indices[~find_sorted(pairs, near)[1] & (pairs // entities != pairs % entities)]]
            longer = longer[np.lexsort((rng.random(len(longer)), longer[:, 0]))]
            rank_in_head = np.arange(len(longer)) - np.searchsorted(longer[:, 0], longer[:, 0])
            paths.append(longer if two_hop is None else longer[rank_in_head < two_hop])
            if sum(map(len, paths[1:])) > MAX_PATHS:
                raise BadInput(
                    f"The graph has over {MAX_PATHS:,} two-step neighbours. Set two_hop, such as to 2."
                )
    edges = np.concatenate(paths)
    return np.ascontiguousarray(edges[np.argsort(edges[:, 3], kind="stable")].T)


class AttentionHead(nn.Module):
    """One graph attention head, whose messages mix the neighbour with the relation."""

    def __init__(self, inputs: int, outputs: int, rho: float, dropout: float) -> None:
        super().__init__()
        self.projection = nn.Linear(inputs, outputs, bias=False)
        self.attention = nn.Parameter(nn.init.xavier_normal_(torch.empty(2, outputs)))
        self.dropout = nn.Dropout(dropout)
        self.rho = rho

    def forward(self, entities: Tensor, relations: Tensor, edges: Edges) -> Tensor:
        """Return each entity's attention-weighted sum [E, D] of W (rho h + (1 - rho) r) over incoming paths.

        W is linear, so it is applied to the entities and the relations, and no vector is made for any edge.
        """
        entities, relations = self.projection(entities).float(), self.projection(relations).float()
        with torch.autocast(entities.device.type, enabled=False):
            as_target, as_source = self.attention @ entities.T
            by_relation = relations @ self.attention[1]
            path = (by_relation.index_select(0, edges.first) + by_relation.index_select(0, edges.second)) / 2
            source = self.rho * as_source.index_select(0, edges.heads) + (1 - self.rho) * path
            logits = nn.functional.leaky_relu(as_target.index_select(0, edges.tails) + source, SLOPE)
            weights = self.dropout(_scatter_softmax(logits, edges.tails, len(entities)))

            starts = torch.searchsorted(edges.tails, torch.arange(len(entities), device=entities.device))
            rows = [edges.heads, len(entities) + edges.first, len(entities) + edges.second]
            mixture = weights.new_tensor([self.rho, (1 - self.rho) / 2, (1 - self.rho) / 2])
            return nn.functional.embedding_bag(
                torch.stack(rows, dim=1).flatten(),
                torch.cat([entities, relations]),
                3 * starts,
                mode="sum",
                per_sample_weights=(weights[:, None] * mixture).flatten(),
            )


def _scatter_softmax(logits: Tensor, groups: Tensor, count: int) -> Tensor:
    """Return the softmax of the logits [M] within each of `count` groups."""
    highest = logits.new_zeros(count).scatter_reduce(0, groups, logits.detach(), "amax", include_self=False)
    powers = (logits - highest[groups]).exp()
    return powers / powers.new_zeros(count).index_add(0, groups, powers).index_select(0, groups)
