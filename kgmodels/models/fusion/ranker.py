"""Fusion's ranker: a weighted sum of features plus a small network, fitted on validation queries."""

import copy
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from kgmodels.models.fusion.features import FEATURES, PARTS, PLACES, log_shares

HIDDEN, SECOND = 64, 32
CELL_BATCH_SIZE = 8192
BEST_RIVALS, RANDOM_RIVALS = 128, 32
STEPS, BATCH, CHECKS, TIMEOUT = 2400, 64, 40, 8
CHECKED_SHARE = 0.15
WITHOUT_EMBEDDING = 0.1
"""The share of queries that are shown as if their entities were unseen."""
# What each part is taken to be worth until validation queries say otherwise.
FIRST_WEIGHTS = {"text": 0.4, "rules": 0.6, "embedding": 0.4, "counts": 0.3, "is_given": -5.0}


def _weights(values: dict[str, float]) -> Tensor:
    return torch.tensor([values.get(name, 0.0) for name in FEATURES])


class ListwiseBatch(NamedTuple):
    """For each query its answer and then some rivals: `features` [Q, L, F] and `roles` [Q].

    `log_weight` [Q, L] is the log of how many candidates each one represents.
    """

    features: Tensor
    roles: Tensor
    log_weight: Tensor

    @classmethod
    def of(
        cls,
        features: Tensor,
        scores: Tensor,
        role: int,
        answers: np.ndarray,
        true: Tensor,
        rng: np.random.Generator,
    ) -> "ListwiseBatch":
        """The rivals that a ranker's `scores` [Q, E] or some part like best, and a sample of the rest."""
        count = features.shape[2]
        views = [scores, *(features[FEATURES.index(part)] for part in PARTS)]
        liking = torch.stack([log_shares(view, true) for view in views]).logsumexp(dim=0)
        best = liking.masked_fill_(true, -torch.inf).topk(min(BEST_RIVALS, count)).indices
        drawn = torch.from_numpy(rng.integers(count, size=(len(answers), RANDOM_RIVALS)))
        columns = torch.cat([torch.from_numpy(answers)[:, None], best, drawn], dim=1)
        log_weight = torch.zeros(columns.shape).masked_fill_(true.gather(1, columns), -torch.inf)
        is_listed = true.scatter(1, best, True).gather(1, drawn)
        log_weight[:, -RANDOM_RIVALS:] = torch.where(is_listed, -torch.inf, math.log(count / RANDOM_RIVALS))
        log_weight[:, 0] = 0
        chosen = features.gather(2, columns.expand(len(features), -1, -1)).permute(1, 2, 0)
        return cls(chosen.contiguous(), torch.full((len(answers),), role), log_weight)

    def take(self, rows: np.ndarray) -> "ListwiseBatch":
        return ListwiseBatch(*(part[rows] for part in self))


class Ranker(nn.Module):
    def __init__(self, roles: int) -> None:
        super().__init__()
        count = len(FEATURES)
        self.centre, self.spread = nn.Buffer(torch.zeros(count)), nn.Buffer(torch.ones(count))
        self.weights = nn.Parameter(_weights(FIRST_WEIGHTS))
        # Each role's own additions to the weights and to the first layer's bias. The last row stays 0.
        self.roles = nn.Embedding(roles + 1, count + HIDDEN, padding_idx=roles)
        self.first, self.second = nn.Linear(count, HIDDEN), nn.Linear(HIDDEN, SECOND)
        self.last = nn.Parameter(torch.zeros(SECOND))
        nn.init.zeros_(self.roles.weight)

    def forward(self, features: Tensor, roles: Tensor) -> Tensor:
        """[Q, L, F] and [Q] to [Q, L]. A relation that training never met has no additions."""
        own = self.roles(roles.clamp(max=self.roles.padding_idx))[:, None]
        weights, bias = own.split([len(FEATURES), HIDDEN], dim=-1)
        standard = (features - self.centre) / self.spread
        hidden = self.second((self.first(standard) + bias).relu_()).relu_()
        return (standard @ (self.weights * self.spread + weights).mT)[..., 0] + hidden @ self.last

    def scores(self, features: Tensor, role: int) -> Tensor:
        """[F, …] to […], in pieces that stay in the processor's cache."""
        pieces = features.flatten(1).split(CELL_BATCH_SIZE, dim=1)
        return torch.cat([self(piece.T[None], torch.tensor([role]))[0] for piece in pieces]).view_as(
            features[0]
        )

    def lifts(self, features: Tensor, typical: Tensor, role: int) -> dict[str, float]:
        """Each part's Shapley value: how far it lifts one candidate's score above `typical` features'."""
        teams = list(itertools.product([False, True], repeat=len(PARTS)))
        sizes = torch.tensor([len(names) for names in PARTS.values()])
        is_kept = torch.tensor(teams).repeat_interleave(sizes, dim=1)
        worth = dict(
            zip(teams, self.scores(torch.where(is_kept, features, typical).T, role).tolist(), strict=True)
        )
        return {
            part: sum(
                (worth[*team[:place], True, *team[place + 1 :]] - worth[team])
                / (len(PARTS) * math.comb(len(PARTS) - 1, sum(team)))
                for team in teams
                if not team[place]
            )
            for place, part in enumerate(PARTS)
        }

    def _loss(self, lists: ListwiseBatch) -> Tensor:
        return -(self(lists.features, lists.roles) + lists.log_weight).log_softmax(dim=1)[:, 0].mean()

    @torch.no_grad()
    def _checked_loss(self, lists: ListwiseBatch) -> float:
        batches = np.array_split(np.arange(len(lists.roles)), math.ceil(len(lists.roles) / BATCH))
        return sum(self._loss(lists.take(rows)).item() * len(rows) for rows in batches) / len(lists.roles)

    @torch.no_grad()
    def _mrr(self, lists: ListwiseBatch) -> float:
        scores = self(lists.features, lists.roles)
        ahead = (scores > scores[:, :1]) * lists.log_weight.exp()
        return (1 / (1 + ahead.sum(dim=1))).mean().item()

    def _start(self, lists: ListwiseBatch) -> None:
        """From the usual weights, or from one part alone if that is better."""
        sample = lists.features[:, :: len(FEATURES) // 4].flatten(0, 1)
        self.centre.copy_(sample.mean(dim=0))
        self.spread.copy_(sample.std(dim=0, correction=0).clamp(min=0.1))
        choices = [_weights(FIRST_WEIGHTS), *(_weights({part: 1.0}) for part in PARTS)]

        def loss_with(weights: Tensor) -> float:
            self.weights.data.copy_(weights)
            return self._checked_loss(lists)

        self.weights.data.copy_(min(choices, key=loss_with))

    def fit(
        self, pieces: Sequence[ListwiseBatch], queries: np.ndarray, rng: np.random.Generator
    ) -> dict[str, float]:
        """Some queries are kept back to say when to stop, and their loss and MRR are returned.

        Equal `queries` stay together. They share their rivals, whose recall would pass for skill.
        """
        lists = ListwiseBatch(*map(torch.cat, zip(*pieces, strict=True)))
        self._start(lists)
        order = rng.permutation(np.unique(queries))
        is_checked = np.isin(queries, order[: math.ceil(CHECKED_SHARE * len(order))])
        checked, fitted = lists.take(np.flatnonzero(is_checked)), np.flatnonzero(~is_checked)
        best, best_loss, waited = copy.deepcopy(self.state_dict()), self._checked_loss(checked), 0

        shared = [value for name, value in self.named_parameters() if name not in ("weights", "roles.weight")]
        decays = [(shared, 0.01), ([self.weights], 0.0), ([self.roles.weight], 0.5)]
        optimiser = torch.optim.AdamW([{"params": own, "weight_decay": decay} for own, decay in decays], 4e-3)
        steps = min(STEPS, CHECKS * math.ceil(len(fitted) / BATCH))
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.05, max(1, steps))
        for step in range(1, steps + 1):
            batch = lists.take(rng.choice(fitted, min(BATCH, len(fitted)), replace=False))
            batch.features[
                np.flatnonzero(rng.random(len(batch.roles)) < WITHOUT_EMBEDDING), :, PLACES["embedding"]
            ] = 0
            self._loss(batch).backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
            if step % (steps // CHECKS) == 0:
                waited += 1
                if (loss := self._checked_loss(checked)) < best_loss:
                    best, best_loss, waited = copy.deepcopy(self.state_dict()), loss, 0
                if waited == TIMEOUT:
                    break
        self.load_state_dict(best)
        return {"valid_loss": best_loss, "valid_mrr": self._mrr(checked)}
