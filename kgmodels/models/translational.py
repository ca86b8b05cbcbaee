"""What the models with the energy |h + r - t| share: their batches, their distances and their scorer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from kgmodels.base.model import Arrays, Batch
from kgmodels.base.settings import setting
from kgmodels.data.graph import Graph
from kgmodels.data.negative_sampling import own_negatives, random_pool, usable_in_pool
from kgmodels.data.queries import Queries
from kgmodels.scoring.scorer import CandidateScorer, Scorer, distances_to, with_zero_rows


@dataclass(frozen=True, kw_only=True)
class TranslationSettings:
    norm: Literal["l1", "l2"] = "l1"
    negatives: int = setting(1, ge=1)
    negative_source: Literal["own", "shared", "in_batch"] = "own"

    @property
    def power(self) -> int:
        return 1 if self.norm == "l1" else 2


def corrupted_batch(
    graph: Graph, triples: np.ndarray, settings: TranslationSettings, rng: np.random.Generator
) -> Arrays:
    """B triples as 2B queries with n negatives each. An entity is its place among the distinct `entities`.

    `negatives` is [2B, n], or [n] where the queries share them. `usable` [2B, n] is false at true answers.
    """
    queries, answers = Queries.of(triples)
    if settings.negative_source == "own":
        negatives, usable = own_negatives(graph, queries, settings.negatives, rng)
    else:
        source = np.unique(answers) if settings.negative_source == "in_batch" else len(graph.entities)
        negatives = random_pool(source, settings.negatives, rng)
        usable = usable_in_pool(graph, queries, answers, negatives)
    entities, places = np.unique(np.concatenate([answers, negatives.ravel()]), return_inverse=True)
    answer_places = places[: len(answers)]
    return {
        "entities": entities,
        "given": answer_places.reshape(-1, 2)[:, ::-1].ravel(),
        "answers": answer_places,
        "negatives": places[len(answers) :].reshape(negatives.shape),
        "usable": usable,
        "relations": queries.relation,
        "signs": signs(queries),
        "triple_labels": triples,
    }


def signs(queries: Queries) -> np.ndarray:
    """[Q, 1]: a tail is sought at h + r, and a head at t - r."""
    return np.where(queries.predicts_head, -1, 1).astype(np.float32)[:, None]


def rows_of(table: Tensor, rows: Tensor) -> Tensor:
    """As `table[rows]`, with a far quicker backward pass on a CPU."""
    return table.index_select(0, rows.flatten()).unflatten(0, rows.shape)


def distances(aims: Tensor, entities: Tensor, batch: Batch, power: int) -> tuple[Tensor, Tensor]:
    """From where the queries aim [2B, D] to their answers [2B] and to their negatives [2B, n]."""
    aims, entities = aims.float(), entities.float()
    positive = (aims - rows_of(entities, batch["answers"])).norm(power, dim=-1)
    negatives = rows_of(entities, batch["negatives"])
    if negatives.ndim == 3:
        return positive, (aims[:, None] - negatives).norm(power, dim=-1)
    with torch.autocast(aims.device.type, enabled=False):
        return positive, torch.cdist(aims, negatives, power)


def energies(
    views: Sequence[Tensor], relations: Tensor, batch: Batch, power: int
) -> list[tuple[Tensor, Tensor]]:
    """`distances` for each pairing of the entities' views: of two, in the order 00, 01, 10, 11."""
    steps = batch["signs"] * rows_of(relations, batch["relations"])
    aims = [rows_of(view, batch["given"]) + steps for view in views]
    return [distances(aim, view, batch, power) for aim in aims for view in views]


def hinge(positive: Tensor, negative: Tensor, usable: Tensor, margin: float) -> Tensor:
    """The margin loss, as a mean over each triple's negatives and a sum over the triples."""
    losses = (margin + positive[:, None] - negative).relu() * usable
    return (losses.sum(dim=1) / usable.sum(dim=1).clamp(min=1)).sum() / 2


class TranslationScorer(Scorer):
    """Minus the sum of the energies over each pairing of the entities' views [E, D].

    Views and `relations` [R, D] may stop short of the graph's size: what follows is unknown to the model.
    """

    def __init__(self, graph: Graph, views: Sequence[Tensor], relations: Tensor, power: int) -> None:
        self.known = np.array([len(views[0]), len(relations), len(views[0])])
        self.views = [with_zero_rows(view, len(graph.entities)) for view in views]
        self.steps = with_zero_rows(relations, len(graph.relations))
        self.power = power

    def aims(self, queries: Queries) -> list[Tensor]:
        steps = self.steps.new_tensor(signs(queries)) * self.steps[queries.relation]
        return [view[queries.anchor] + steps for view in self.views]

    def _triples(self, triples: np.ndarray) -> np.ndarray:
        heads, relations, tails = triples.T
        aims = self.aims(Queries(heads, relations, np.zeros(len(heads), dtype=bool)))
        parts = [(aim - view[tails]).norm(self.power, dim=-1) for aim in aims for view in self.views]
        return np.where((triples < self.known).all(axis=1), -sum(parts[1:], parts[0]).cpu().numpy(), -np.inf)

    def for_candidates(self, candidates: np.ndarray) -> CandidateScorer:
        measures = [distances_to(view[candidates], self.power) for view in self.views]
        unknown = np.flatnonzero(candidates >= self.known[0])

        def rank(queries: Queries) -> np.ndarray:
            parts = [measure(aim) for aim in self.aims(queries) for measure in measures]
            scores = sum(parts[1:], parts[0]).neg_().cpu().numpy()
            scores[:, unknown] = -np.inf
            return scores

        return rank
