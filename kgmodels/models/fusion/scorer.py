"""Fusion's scores, and their explanations."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from kgmodels.data.cardinality import Cardinality
from kgmodels.data.graph import Graph
from kgmodels.data.queries import Queries
from kgmodels.models.fusion.features import FEATURES, FeatureExtractor, filtered_log_softmax
from kgmodels.models.fusion.ranker import Ranker
from kgmodels.scoring.scorer import CandidateScorer, ComponentScorer, Explanation, Grounding, Scorer

CELL_BATCH_SIZE = 1 << 20
MAX_GROUNDINGS = 3


def batches_by_relation(queries: Queries, entity_count: int) -> Iterator[tuple[np.ndarray, int]]:
    """Yield the row indices of a batch of queries that share a directed relation, and that relation."""
    size = max(1, CELL_BATCH_SIZE // entity_count)
    for relation in np.unique(queries.directed_relation).tolist():
        rows = np.flatnonzero(queries.directed_relation == relation)
        for batch in np.array_split(rows, -(-len(rows) // size)):
            yield batch, relation


class FusionScorer(Scorer):
    """Scores a candidate by its log-probability among the entities that are not yet known answers."""

    triple_batch_size = 1 << 16
    # The softmax is over all entities, so a chunk of them would cost as much as all.
    candidate_batch_size = np.inf

    def __init__(
        self, extractor: FeatureExtractor, ranker: Ranker, graph: Graph, components: list[str]
    ) -> None:
        self.extractor, self.ranker, self.components = extractor, ranker, components
        self.entity_count = len(graph.entities)
        self.cardinality = Cardinality(graph.edges, self.entity_count)

    def _score_batches(self, queries: Queries) -> Iterator[tuple[np.ndarray, Tensor, Tensor, Tensor]]:
        """Yield each batch's rows, scores [Q, E], features [F, Q, E] and known answers [Q, E]."""
        for rows, relation in batches_by_relation(queries, self.entity_count):
            features, known = self.extractor.features(queries.anchor[rows], relation)
            yield rows, filtered_log_softmax(self.ranker.scores(features, relation), known), features, known

    def for_candidates(self, candidates: np.ndarray) -> CandidateScorer:
        rank = self._candidate_scorer(candidates, [])
        return lambda queries: rank(queries)[0]

    def components_for_candidates(self, candidates: np.ndarray) -> ComponentScorer:
        return self._candidate_scorer(candidates, self.components)

    def _candidate_scorer(self, candidates: np.ndarray, components: Sequence[str]) -> ComponentScorer:
        columns = slice(None) if len(candidates) == self.entity_count else candidates

        def rank(queries: Queries) -> np.ndarray:
            found = np.empty((1 + len(components), len(queries.anchor), len(candidates)), dtype=np.float32)
            for rows, scores, features, _ in self._score_batches(queries):
                by_component = [_component_scores(features, component) for component in components]
                for out, values in zip(found, [scores, *by_component], strict=True):
                    out[rows] = values.numpy()[:, columns]
            return found

        return rank

    def _triples(self, triples: np.ndarray) -> np.ndarray:
        """Return the mean, over both queries, of log(answer's probability * expected missing answers)."""
        queries, answers = Queries.of(triples)
        _, first, indices = np.unique(queries.keys, return_index=True, return_inverse=True)
        found = np.empty(len(answers))
        for rows, scores, _, known in self._score_batches(queries.take(first)):
            members = np.flatnonzero(np.isin(indices, rows))
            cells = np.searchsorted(rows, indices[members]), answers[members]
            is_known, logs = known.numpy()[cells], scores.numpy()[cells]
            # A known answer is added to its own softmax, as it would be if it were held out.
            log_probabilities = np.where(is_known, -np.logaddexp(0, -logs), logs)
            missing = self.cardinality.expected_missing(queries.take(members), is_known)
            found[members] = log_probabilities + np.log(missing)
        return found.reshape(-1, 2).mean(axis=1)

    def explain(self, query: Queries, answers: np.ndarray) -> list[Explanation]:
        anchor, relation = int(query.anchor[0]), int(query.directed_relation[0])
        features = self.extractor.features(query.anchor, relation)[0][:, 0]
        baseline = features.mean(dim=1)
        groundings: dict[int, list[Grounding]] = {answer: [] for answer in answers.tolist()}
        rules, walks = (self.extractor.rules or {}).get(relation, []), self.extractor.walks
        predicted = {
            index: answers[np.isin(answers, cells)]
            for index, cells, _ in walks.walk(query.anchor, [rule.body for rule in rules])
        }
        for index in sorted(predicted):
            rule = rules[index]
            for answer in predicted[index].tolist():
                if len(groundings[answer]) == MAX_GROUNDINGS:
                    continue
                path = walks.grounding(anchor, rule.body, answer)
                # A known triple does not explain itself.
                if (rule.body[0], path[1]) != (relation, answer):
                    groundings[answer].append(
                        Grounding(rule.body, path, rule.confidence, rule.support, rule.body_groundings)
                    )
        return [
            Explanation(
                self.ranker.shapley_values(features[:, answer], baseline, relation), groundings[answer]
            )
            for answer in answers.tolist()
        ]


def _component_scores(features: Tensor, component: str) -> Tensor:
    """Return the scores [Q, E] by one component alone."""
    if component == "rules":
        # The other rules break the ties of the best one.
        return features[FEATURES.index("rules")] + 1e-3 * features[FEATURES.index("walk_sum")]
    logits = features[FEATURES.index(f"{component}_logit")]
    if component == "text":
        return logits
    return torch.where(features[FEATURES.index("has_embedding")] > 0, logits, -torch.inf)
