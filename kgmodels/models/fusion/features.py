"""The features that fusion's ranker reads, for every entity as the answer to a query."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from kgmodels.base.graph_model import TEXT_BATCH_SIZE
from kgmodels.data.graph import Graph
from kgmodels.data.sparse import sparse_matrix
from kgmodels.models.complex import Complex, ComplexScorer, product
from kgmodels.models.fusion.bi_encoder import BiEncoder
from kgmodels.models.fusion.lexical_features import LexicalFeatures
from kgmodels.models.fusion.paths import RandomWalks
from kgmodels.models.fusion.rules import Rule, apply_rules
from kgmodels.scoring.scorer import products_with, with_zero_rows

# Saved rankers depend on this order. A component's main feature comes first, under the component's name.
COMPONENTS = {
    "text": (
        "text",  # the bi-encoder's log-probability ratio
        "text_logit",
        "anchor_cosine",  # between the candidate's text embedding and the anchor's
        "neighbours_cosine",  # the same with the mean of the anchor's neighbours
        "answers_cosine",  # the same with the mean of the query's known answers
        "candidate_neighbours_similarity",  # between the anchor and the candidate's neighbours
        "similar_anchors_vote",  # how far the candidate answers this query for anchors with similar texts
        "propagated_text",  # the bi-encoder's probabilities, after one random step
        *LexicalFeatures.NAMES,
    ),
    "rules": (
        "rules",  # the highest confidence of a rule that predicts the candidate
        "confidence_sum",
        "walk_max",  # a rule's walk confidence times the probability that its walk ends at the candidate
        "walk_sum",
        "adjacent",  # whether another relation joins the anchor and the candidate
        "two_step_walk",  # the probability that a walk along any edges ends at the candidate
        "three_or_four_step_walk",
    ),
    "embedding": ("embedding", "embedding_logit", "has_embedding"),
    "counts": (
        "counts",  # how often the candidate answers the relation
        "is_new_answer",
        "degree",
        "is_isolated",
        "relation_cooccurrence",  # how often entities with the candidate's other relations answer this one
        "is_anchor",
        "known_answers",
        "anchor_degree",
    ),
}
FEATURES = [name for names in COMPONENTS.values() for name in names]
COMPONENT_SLICES = {
    component: slice(FEATURES.index(names[0]), FEATURES.index(names[-1]) + 1)
    for component, names in COMPONENTS.items()
}
MIN_LOG_RATIO = -12.0
VOTE_INVERSE_TEMPERATURE = 20.0


def filtered_log_softmax(scores: Tensor, known: Tensor) -> Tensor:
    """Return the log-softmax of scores [Q, E], normalised over the entities that are not `known` answers."""
    log_total = scores.masked_fill(known, -torch.inf).logsumexp(dim=1, keepdim=True)
    return scores - log_total.nan_to_num(neginf=0.0)


def _log_ratios(scores: Tensor, known: Tensor) -> Tensor:
    """Return the log of each entity's probability [Q, E] over that of a uniform guess."""
    log_probabilities = filtered_log_softmax(scores, known).clamp_(max=0)
    return (log_probabilities + math.log(scores.shape[1])).clamp_(min=MIN_LOG_RATIO)


def _log_scale(values: np.ndarray, unit: float) -> Tensor:
    """Return log(1 + values / unit), which is 0 at 0."""
    return (torch.from_numpy(values) / unit + 1).log_()


class TextFeatures:
    """Computes the text component's features from the entities' unit text embeddings [E, D]."""

    def __init__(self, bi_encoder: BiEncoder, vectors: Tensor, graph: Graph, walks: RandomWalks) -> None:
        self.bi_encoder, self.vectors, self.walks = bi_encoder, vectors, walks
        self.neighbours = torch.from_numpy(walks.any_transition @ vectors.numpy())
        self.relations = with_zero_rows(bi_encoder.roles, 2 * len(graph.relations))
        size = 8 * TEXT_BATCH_SIZE
        batches = zip(vectors.split(size), self.neighbours.split(size), strict=True)
        self.dot_candidates = products_with(torch.cat([bi_encoder.answering(*batch) for batch in batches]))
        self.dot_vectors, self.dot_neighbours = products_with(vectors), products_with(self.neighbours)
        self.lexical = LexicalFeatures(graph.entities, len(bi_encoder.graph.entities))

    def fill(self, out: Tensor, anchors: np.ndarray, relation: int, known: Tensor) -> None:
        """Write the features of the anchors [Q] into `out` [text features, Q, E]."""
        vectors, neighbours = self.vectors[anchors], self.neighbours[anchors]
        transition = self.walks.transition(relation)
        queries = self.bi_encoder.query_embeddings(vectors, neighbours, self.relations[relation, None])
        out[1] = self.dot_candidates(queries)
        out[0] = _log_ratios(out[1], known)
        answers = torch.from_numpy(transition[anchors] @ self.vectors.numpy())
        compared = torch.cat([vectors, normalize(neighbours), normalize(answers)])
        out[2:5] = self.dot_vectors(compared).view_as(out[2:5])
        out[5] = self.dot_neighbours(vectors)
        votes = (VOTE_INVERSE_TEMPERATURE * (out[2] - 1)).exp_().numpy()
        votes[np.arange(len(anchors)), anchors] = 0
        out[6] = _log_scale(votes @ transition, 1e-7)
        out[7] = _log_scale(out[0].exp().numpy() @ self.walks.any_transition, 0.1)
        self.lexical.fill(out[8:].numpy(), anchors)


class FeatureExtractor:
    """Computes all features over a graph's edges. Those of a component that the model lacks are zero."""

    def __init__(
        self,
        graph: Graph,
        text: tuple[BiEncoder, Tensor] | None,
        rules: Sequence[Rule] | None,
        embedding: Complex | None,
    ) -> None:
        self.walks = walks = RandomWalks(graph.edges, len(graph.entities), len(graph.relations))
        self.text = TextFeatures(*text, graph, walks) if text else None
        self.rules: dict[int, list[Rule]] | None = None if rules is None else defaultdict(list)
        for rule in rules or ():
            self.rules[rule.relation].append(rule)  # type: ignore[index]
        self.embedding = embedding and ComplexScorer(graph, embedding.entities, embedding.roles)
        self.dot_embeddings = products_with(self.embedding.entities) if self.embedding else None

        edges = np.ones(len(walks.relations), np.float32), (walks.targets, walks.relations)
        answer_counts = sparse_matrix(edges, (walks.entity_count, walks.relation_count))
        self.degrees = torch.from_numpy(answer_counts.sum(axis=1))
        self.answers_relation = answer_counts.sign()
        self.cooccurrence = (self.answers_relation.T @ self.answers_relation).tocsr()

    def features(self, anchors: np.ndarray, relation: int) -> tuple[Tensor, Tensor]:
        """Return the features [F, Q, E] of queries that share a relation, and their known answers [Q, E]."""
        out = torch.zeros(len(FEATURES), len(anchors), self.walks.entity_count)
        known = torch.from_numpy(self.walks.transition(relation)[anchors].toarray() > 0)
        if self.text:
            self.text.fill(out[COMPONENT_SLICES["text"]], anchors, relation, known)
        if self.rules is not None:
            self._fill_rules(out[COMPONENT_SLICES["rules"]], anchors, self.rules[relation], known)
        self._fill_embedding(out[COMPONENT_SLICES["embedding"]], anchors, relation, known)
        self._fill_counts(out[COMPONENT_SLICES["counts"]], anchors, relation, known)
        return out, known

    def _fill_rules(self, out: Tensor, anchors: np.ndarray, rules: list[Rule], known: Tensor) -> None:
        out[:4] = _log_scale(apply_rules(self.walks, rules, anchors), 1e-4)
        out[4] = torch.from_numpy(self.walks.adjacency[anchors].toarray()) > known
        transition = self.walks.any_transition
        two = (transition[anchors] @ transition).toarray()
        three = two @ transition
        out[5], out[6] = _log_scale(two, 1e-5), _log_scale(three + three @ transition, 1e-5)

    def _fill_embedding(self, out: Tensor, anchors: np.ndarray, relation: int, known: Tensor) -> None:
        if not self.embedding or not self.dot_embeddings or relation >= 2 * self.embedding.seen_counts[1]:
            return
        seen = self.embedding.seen_counts[0]
        queries = product(
            self.embedding.entities[anchors], self.embedding.relation_embeddings[relation, None]
        )
        logits = self.dot_embeddings(queries)
        out[0, :, :seen], out[1], out[2, :, :seen] = _log_ratios(logits[:, :seen], known[:, :seen]), logits, 1
        out[:, np.flatnonzero(anchors >= seen)] = 0

    def _fill_counts(self, out: Tensor, anchors: np.ndarray, relation: int, known: Tensor) -> None:
        """Fill the count features. A known triple is left out of its own counts, as if it were held out."""
        is_known = known.float()
        totals = np.bincount(self.walks.edges(relation)[1], minlength=self.walks.entity_count)
        counts, degrees = torch.from_numpy(totals.astype(np.float32)) - is_known, self.degrees - is_known
        out[0], out[1], out[2], out[3] = (counts + 1).log(), counts == 0, (degrees + 1).log(), degrees == 0
        # The mean of log P(this relation | another relation), over the candidate's other relations.
        conditional = (self.cooccurrence[[relation]].toarray()[0] + 0.1) / (self.cooccurrence.diagonal() + 10)
        others = (np.arange(len(conditional)) != relation).astype(np.float32)
        sums = self.answers_relation @ (others * np.log(conditional))
        out[4] = torch.from_numpy(sums / np.maximum(self.answers_relation @ others, 1))
        out[5, np.arange(len(anchors)), anchors] = 1
        out[6] = (is_known.sum(dim=1, keepdim=True) + 1 - is_known).log()
        out[7] = (self.degrees[anchors, None] + 1 - is_known).log()
