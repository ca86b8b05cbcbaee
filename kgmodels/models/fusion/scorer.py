"""Fusion's scores, and the reasons for them."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from kgmodels.data.cardinality import Cardinality
from kgmodels.data.graph import Graph
from kgmodels.data.queries import Queries
from kgmodels.models.fusion.features import FEATURES, Evidence, log_shares
from kgmodels.models.fusion.ranker import Ranker
from kgmodels.scoring.scorer import CandidateScorer, ComponentScorer, Explanation, Grounding, Scorer

CELL_BATCH_SIZE = 1 << 20
ROUTES_SHOWN = 3


def blocks(queries: Queries, entities: int) -> Iterator[tuple[np.ndarray, int]]:
    """The rows of some queries that share a role, and that role."""
    size = max(1, CELL_BATCH_SIZE // entities)
    for role in np.unique(queries.directed_relation).tolist():
        rows = np.flatnonzero(queries.directed_relation == role)
        for block in np.array_split(rows, -(-len(rows) // size)):
            yield block, role


class FusionScorer(Scorer):
    """A candidate's score is its log-probability among the answers that are not yet known."""

    triple_batch_size = 1 << 16
    # Its shares are of all entities, so a chunk of them would cost as much.
    candidate_batch_size = np.inf

    def __init__(self, evidence: Evidence, network: Ranker, graph: Graph, components: list[str]) -> None:
        self.evidence, self.network, self.components = evidence, network, components
        self.entities = len(graph.entities)
        self.gaps = Cardinality(graph.edges, self.entities)

    def _scored(self, queries: Queries) -> Iterator[tuple[np.ndarray, Tensor, Tensor, Tensor]]:
        """For each block: its rows, and their scores, features and known answers."""
        for rows, role in blocks(queries, self.entities):
            features, known = self.evidence.features(queries.anchor[rows], role)
            yield rows, log_shares(self.network.scores(features, role), known), features, known

    def for_candidates(self, candidates: np.ndarray) -> CandidateScorer:
        rank = self._ranker(candidates, [])
        return lambda queries: rank(queries)[0]

    def components_for_candidates(self, candidates: np.ndarray) -> ComponentScorer:
        return self._ranker(candidates, self.components)

    def _ranker(self, candidates: np.ndarray, components: Sequence[str]) -> ComponentScorer:
        columns = slice(None) if len(candidates) == self.entities else candidates

        def rank(queries: Queries) -> np.ndarray:
            found = np.empty((1 + len(components), len(queries.anchor), len(candidates)), dtype=np.float32)
            for rows, scores, features, _ in self._scored(queries):
                for plane, values in zip(
                    found, [scores, *(_alone(features, part) for part in components)], strict=True
                ):
                    plane[rows] = values.numpy()[:, columns]
            return found

        return rank

    def _triples(self, triples: np.ndarray) -> np.ndarray:
        """Over both queries, the mean log of the answer's share times the answers that the query lacks."""
        queries, answers = Queries.of(triples)
        _, first, places = np.unique(queries.keys, return_index=True, return_inverse=True)
        found = np.empty(len(answers))
        for rows, scores, _, known in self._scored(queries.take(first)):
            asked = np.flatnonzero(np.isin(places, rows))
            cells = np.searchsorted(rows, places[asked]), answers[asked]
            is_known = known.numpy()[cells]
            # A known answer joins its own rivals, as it would if it were held out.
            shares = np.where(is_known, -np.logaddexp(0, -scores.numpy()[cells]), scores.numpy()[cells])
            found[asked] = shares + np.log(self.gaps.expected_missing(queries.take(asked), is_known))
        return found.reshape(-1, 2).mean(axis=1)

    def explain(self, query: Queries, answers: np.ndarray) -> list[Explanation]:
        anchor, role = int(query.anchor[0]), int(query.directed_relation[0])
        features = self.evidence.features(query.anchor, role)[0][:, 0]
        typical = features.mean(dim=1)
        routes: dict[int, list[Grounding]] = {answer: [] for answer in answers.tolist()}
        rules, paths = (self.evidence.rules or {}).get(role, []), self.evidence.paths
        fired = {
            place: answers[np.isin(answers, cells)]
            for place, cells, _ in paths.walk(query.anchor, [rule.body for rule in rules])
        }
        for place in sorted(fired):
            rule = rules[place]
            for answer in fired[place].tolist():
                if len(routes[answer]) == ROUTES_SHOWN:
                    continue
                along = paths.route(anchor, rule.body, answer)
                # A known fact is no reason for itself.
                if (rule.body[0], along[1]) != (role, answer):
                    routes[answer].append(
                        Grounding(rule.body, along, rule.confidence, rule.hits, rule.guesses)
                    )
        return [
            Explanation(self.network.lifts(features[:, answer], typical, role), routes[answer])
            for answer in answers.tolist()
        ]


def _alone(features: Tensor, part: str) -> Tensor:
    if part == "rules":
        # The other rules break the ties of the best one.
        return features[FEATURES.index("rules")] + 1e-3 * features[FEATURES.index("walks")]
    logits = features[FEATURES.index(f"{part}_logit")]
    return (
        logits
        if part == "text"
        else torch.where(features[FEATURES.index("is_embedded")] > 0, logits, -torch.inf)
    )
