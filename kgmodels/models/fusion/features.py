"""What fusion's parts say of every entity as the answer to a query: the features that its ranker reads."""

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
from kgmodels.models.fusion.bi_encoder import TextHead
from kgmodels.models.fusion.lexical_features import Wording
from kgmodels.models.fusion.paths import Paths
from kgmodels.models.fusion.rules import Rule, fire
from kgmodels.scoring.scorer import products_with, with_zero_rows

# Saved rankers depend on this order.
PARTS = {
    "text": (
        *("text", "text_logit", "cosine", "like_neighbours", "like_answers", "neighbours_like", "analogy"),
        *("near_text", *Wording.NAMES),
    ),
    "rules": ("rules", "rule_total", "best_walk", "walks", "adjacent", "two_steps", "four_steps"),
    "embedding": ("embedding", "embedding_logit", "is_embedded"),
    "counts": (
        "counts",
        "is_new_answer",
        "degree",
        "is_alone",
        "fits_role",
        "is_given",
        "answers",
        "given_degree",
    ),
}
FEATURES = [name for names in PARTS.values() for name in names]
PLACES = {
    part: slice(FEATURES.index(names[0]), FEATURES.index(names[-1]) + 1) for part, names in PARTS.items()
}
LOWEST_LOG = -12.0
ANALOGY_SHARPNESS = 20.0


def log_shares(scores: Tensor, known: Tensor) -> Tensor:
    """The log-softmax over the entities that are not known answers."""
    rivals = scores.masked_fill(known, -torch.inf).logsumexp(dim=1, keepdim=True)
    return scores - rivals.nan_to_num(neginf=0.0)


def _lifts(scores: Tensor, known: Tensor) -> Tensor:
    """The log of how many times likelier than a random entity each is."""
    return (log_shares(scores, known).clamp_(max=0) + math.log(scores.shape[1])).clamp_(min=LOWEST_LOG)


def _softened(chances: np.ndarray, floor: float) -> Tensor:
    """A logarithm that is 0 at 0."""
    return (torch.from_numpy(chances) / floor + 1).log_()


class TextEvidence:
    def __init__(self, head: TextHead, vectors: Tensor, graph: Graph, paths: Paths) -> None:
        self.head, self.vectors, self.paths = head, vectors, paths
        self.around = torch.from_numpy(paths.any_step @ vectors.numpy())
        self.roles = with_zero_rows(head.roles, 2 * len(graph.relations))
        pieces = zip(vectors.split(8 * TEXT_BATCH_SIZE), self.around.split(8 * TEXT_BATCH_SIZE), strict=True)
        self.to_keys = products_with(torch.cat([head.answering(*piece) for piece in pieces]))
        self.to_vectors, self.to_around = products_with(vectors), products_with(self.around)
        self.wording = Wording(graph.entities, len(head.graph.entities))

    def fill(self, out: Tensor, anchor: np.ndarray, role: int, known: Tensor) -> None:
        own, around, step = self.vectors[anchor], self.around[anchor], self.paths.step(role)
        out[1] = self.to_keys(self.head.aims(own, around, self.roles[role, None]))
        out[0] = _lifts(out[1], known)
        answers = torch.from_numpy(step[anchor] @ self.vectors.numpy())
        out[2:5] = self.to_vectors(torch.cat([own, normalize(around), normalize(answers)])).view_as(out[2:5])
        out[5] = self.to_around(own)
        # What the entities with a like text have as their answers.
        likeness = (ANALOGY_SHARPNESS * (out[2] - 1)).exp_().numpy()
        likeness[np.arange(len(anchor)), anchor] = 0
        out[6] = _softened(likeness @ step, 1e-7)
        out[7] = _softened(out[0].exp().numpy() @ self.paths.any_step, 0.1)
        self.wording.overlaps(anchor, out[8:].numpy())


class Evidence:
    """Over the graph's training triples and context. A part that the model lacks leaves zeros."""

    def __init__(
        self,
        graph: Graph,
        text: tuple[TextHead, Tensor] | None,
        rules: Sequence[Rule] | None,
        embedding: Complex | None,
    ) -> None:
        self.paths = paths = Paths(graph.edges, len(graph.entities), len(graph.relations))
        self.text = TextEvidence(*text, graph, paths) if text else None
        self.rules: dict[int, list[Rule]] | None = None if rules is None else defaultdict(list)
        for rule in rules or ():
            self.rules[rule.role].append(rule)  # type: ignore[index]
        self.embedding = embedding and ComplexScorer(graph, embedding.entities, embedding.roles)
        self.to_points = products_with(self.embedding.entities) if self.embedding else None

        shape = paths.entities, len(paths.starts) - 1
        self.uses = sparse_matrix(
            (np.ones(len(paths.roles), np.float32), (paths.targets, paths.roles)), shape
        )
        self.degrees = torch.from_numpy(self.uses.sum(axis=1))
        self.has_role = self.uses.sign()
        self.together = (self.has_role.T @ self.has_role).tocsr()

    def features(self, anchor: np.ndarray, role: int) -> tuple[Tensor, Tensor]:
        """[len(FEATURES), Q, E] for queries of one role, and their known answers [Q, E]."""
        out = torch.zeros(len(FEATURES), len(anchor), self.paths.entities)
        known = torch.from_numpy(self.paths.step(role)[anchor].toarray() > 0)
        if self.text:
            self.text.fill(out[PLACES["text"]], anchor, role, known)
        if self.rules is not None:
            self._fill_rules(out[PLACES["rules"]], anchor, self.rules[role], known)
        self._fill_embedding(out[PLACES["embedding"]], anchor, role, known)
        self._fill_counts(out[PLACES["counts"]], anchor, role, known)
        return out, known

    def _fill_rules(self, out: Tensor, anchor: np.ndarray, rules: list[Rule], known: Tensor) -> None:
        out[:4] = _softened(fire(self.paths, rules, anchor), 1e-4)
        out[4] = torch.from_numpy(self.paths.neighbours[anchor].toarray()) > known
        step = self.paths.any_step
        two = (step[anchor] @ step).toarray()
        three = two @ step
        out[5], out[6] = _softened(two, 1e-5), _softened(three + three @ step, 1e-5)

    def _fill_embedding(self, out: Tensor, anchor: np.ndarray, role: int, known: Tensor) -> None:
        if not self.embedding or not self.to_points or role >= 2 * self.embedding.known[1]:
            return
        seen = self.embedding.known[0]
        logits = self.to_points(product(self.embedding.entities[anchor], self.embedding.roles[role, None]))
        out[0, :, :seen], out[1], out[2, :, :seen] = _lifts(logits[:, :seen], known[:, :seen]), logits, 1
        out[:, np.flatnonzero(anchor >= seen)] = 0

    def _fill_counts(self, out: Tensor, anchor: np.ndarray, role: int, known: Tensor) -> None:
        """A known fact is left out of its own counts, so that it looks as it would if it were held out."""
        own = known.float()
        uses = np.bincount(self.paths.pairs(role)[1], minlength=self.paths.entities).astype(np.float32)
        counts, degrees = torch.from_numpy(uses) - own, self.degrees - own
        out[0], out[1], out[2], out[3] = (counts + 1).log(), counts == 0, (degrees + 1).log(), degrees == 0
        # How often the entities that share the candidate's other roles have this one.
        shares = (self.together[[role]].toarray()[0] + 0.1) / (self.together.diagonal() + 10)
        others = (np.arange(len(shares)) != role).astype(np.float32)
        out[4] = torch.from_numpy(
            self.has_role @ (others * np.log(shares)) / np.maximum(self.has_role @ others, 1)
        )
        out[5, np.arange(len(anchor)), anchor] = 1
        out[6] = (own.sum(dim=1, keepdim=True) + 1 - own).log()
        out[7] = (self.degrees[anchor, None] + 1 - own).log()
