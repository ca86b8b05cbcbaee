"""Exact sums of many ReLUs for all pairs of queries and candidates, without computing each ReLU.

ConvKB scores a candidate x by the sum, over dimensions d and filters f, of w[d, f] relu(u[d, f] + c[f] x[d]),
where only u depends on the query. In one dimension that is a piecewise linear function of x[d], with a knot
for each filter. So a candidate needs only one slope and one intercept for each dimension, from a table.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

QUERY_BATCH_SIZE = 32
DIMENSION_BATCH_SIZE = 8
"""With these sizes the tables stay in a CPU's cache while all the candidates read them."""


class ReluSums:
    """Holds candidates [C, D], sorted in each dimension, and the weights w [D, F]. It works on the CPU."""

    def __init__(self, candidates: Tensor, weights: Tensor) -> None:
        columns = candidates.cpu().T.contiguous()
        self.ordered, order = columns.sort(dim=1)
        self.weights = weights.detach().cpu().double()
        # Each candidate's place in a group's sorted columns, laid end to end with one spare place each.
        places = torch.empty_like(order).scatter_(1, order, torch.arange(len(candidates)).expand_as(order))
        places += (torch.arange(len(columns))[:, None] % DIMENSION_BATCH_SIZE) * (len(candidates) + 1)
        self.places = [group.T.int().flatten() for group in places.split(DIMENSION_BATCH_SIZE)]
        self.values = [group.T.contiguous() for group in columns.split(DIMENSION_BATCH_SIZE)]

    def __call__(self, offsets: Tensor, slopes: Tensor) -> Tensor:
        """Return the sums [Q, C], given u [D, Q, F] and c [Q, F]. Q should be at most QUERY_BATCH_SIZE."""
        offsets, slopes = offsets.cpu().double(), slopes.cpu().double()
        total = torch.zeros(self.ordered.shape[1], len(slopes))
        for group, (places, values) in enumerate(zip(self.places, self.values, strict=True)):
            dimensions = slice(group * DIMENSION_BATCH_SIZE, (group + 1) * DIMENSION_BATCH_SIZE)
            pieces, (gradients, intercepts) = self._tables(dimensions, offsets[dimensions], slopes)
            rows = pieces.index_select(0, places).view_as(values)
            total += embedding_bag(rows, gradients, mode="sum", per_sample_weights=values)
            total += embedding_bag(rows, intercepts, mode="sum")
        return total.T

    def _tables(self, dimensions: slice, offsets: Tensor, slopes: Tensor) -> tuple[Tensor, Tensor]:
        """Cut G dimensions at all the queries' knots.

        Returns:
            The piece [G (C + 1)] of each place, and each piece's slope and intercept [2, pieces, Q].
        """
        ordered, count = self.ordered[dimensions], len(slopes)
        # A filter that ignores the candidate has its knot before or after all of them.
        knots = (-offsets / slopes.where(slopes != 0, 0.0)).nan_to_num().float()
        starts = torch.arange(len(ordered))[:, None] * (ordered.shape[1] + 1)
        cuts = (torch.searchsorted(ordered, knots.flatten(1)) + starts).view_as(knots)
        is_cut = np.zeros(ordered.numel() + len(ordered), dtype=bool)
        is_cut[cuts.numpy()] = is_cut[starts.numpy()] = is_cut[starts.numpy() - 1] = True
        edges = np.flatnonzero(is_cut)
        lengths = np.diff(edges, append=len(is_cut))
        pieces = torch.from_numpy(np.arange(len(edges), dtype=np.int32).repeat(lengths))

        # A rising ReLU is on from its knot to the spare place, and a falling one from the start to its knot.
        is_rising = slopes >= 0
        first = pieces[cuts.where(is_rising, starts[..., None])]
        last = pieces[cuts.where(~is_rising, starts[..., None] + ordered.shape[1])]
        terms = self.weights[dimensions, None] * torch.stack([slopes.expand_as(offsets), offsets])
        changes = terms.new_zeros(2, count, len(edges))
        terms = terms.transpose(1, 2).flatten(2)
        for ends, signed in ((first, terms), (last, -terms)):
            changes.scatter_add_(2, ends.transpose(0, 1).flatten(1).long().expand_as(terms), signed)
        return pieces, changes.cumsum_(dim=2).float().transpose(1, 2).contiguous()
