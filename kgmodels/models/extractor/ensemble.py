"""The readers, their training by distant supervision, and what they read in passages.

Facts that the graph lacks are among the negative examples. So the pairs of entities are hashed into folds,
and a pair is judged only by the reader that never trained on it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor, nn

from kgmodels.base.model import Arrays, Batch, Model
from kgmodels.data.example_specs import Examples, LinkedPassages
from kgmodels.models.extractor.encoding import batches_by_length
from kgmodels.models.extractor.features import hashed
from kgmodels.models.extractor.mention_pairs import MentionPairs, Passage, padded, pair_batch, passage_batch
from kgmodels.models.extractor.reader import PairScores, Reader, context_of
from kgmodels.models.extractor.settings import ExtractorSettings

FOLDS = 3
UNTRAINED = -1
"""The fold of a pair that no reader trained on. All of them judge it."""
RELATIONS_KEPT = 6
NAME_SCALE = 5


def pair_keys(entities: np.ndarray) -> np.ndarray:
    """Hash pairs of entity keys [P, 2], regardless of their order."""
    return hashed(entities.min(axis=1), entities.max(axis=1))


@dataclass
class TrainingPassage:
    """A passage with its token states, and the relations that the graph has between its entities."""

    passage: Passage
    states: np.ndarray
    pairs: MentionPairs
    facts: np.ndarray
    """[facts, 2]: a row of `pairs.entities`, and a relation."""
    weights: np.ndarray


class ReaderEnsemble(Model):
    """One reader for each fold. It is a component of the extractor."""

    columns = ("number",)

    def __init__(self, settings: ExtractorSettings, width: int, relations: int, types: int) -> None:
        super().__init__(settings, None, Path())
        self.readers = nn.ModuleList(
            Reader(width, relations, types, settings.dimension, settings.dropout) for _ in range(FOLDS)
        )
        self.names: Tensor
        self.register_buffer("names", torch.zeros(relations, width))
        self.name_match: Tensor
        self.register_buffer("name_match", torch.zeros(0, relations), persistent=False)
        self.has_examples: Tensor
        self.register_buffer(
            "has_examples", torch.zeros(FOLDS, relations, dtype=torch.bool), persistent=False
        )
        self.trained_pairs: Tensor
        self.register_buffer("trained_pairs", torch.zeros(0, dtype=torch.long))
        self.passages: list[TrainingPassage] = []

    @classmethod
    def examples(cls, settings: ExtractorSettings) -> Examples:
        return LinkedPassages(settings.max_length, settings.max_sentences, settings.training_tokens)

    def prepare(
        self,
        passages: Sequence[Passage],
        states: Sequence[np.ndarray],
        relations_of: Mapping[tuple[int, int], list[int]],
    ) -> None:
        """Label the training passages, given the relations of each pair of entity keys."""
        paired = [passage.pairs(self.settings.max_sentences) for passage in passages]
        counts = Counter(pair for pairs in paired for pair in map(tuple, pairs.entities.tolist()))
        for passage, own, pairs in zip(passages, states, paired, strict=True):
            keys = list(map(tuple, pairs.entities.tolist()))
            facts = [
                (row, relation) for row, key in enumerate(keys) for relation in relations_of.get(key, ())
            ]
            # A pair that many documents mention would otherwise drown the rest.
            weights = np.array([counts[key] ** -0.5 for key in keys], np.float32)
            found = TrainingPassage(passage, own, pairs, np.array(facts, np.int64).reshape(-1, 2), weights)
            self.passages.append(found)
            folds = pair_keys(pairs.entities[found.facts[:, 0]]) % FOLDS
            for fold in range(FOLDS):
                self.has_examples[fold, found.facts[folds != fold, 1]] = True
        self.trained_pairs = torch.from_numpy(np.unique(pair_keys(np.array(list(counts)))))

    def collate(self, rows: pa.Table, rng: np.random.Generator) -> Arrays:
        chosen = [self.passages[number] for number in rows["number"].to_pylist()]
        arrays = passage_batch([one.passage for one in chosen])
        arrays["states"] = padded([one.states for one in chosen])
        folds = [pair_keys(one.pairs.entities) % FOLDS for one in chosen]
        for fold in range(FOLDS):
            own = pair_batch(
                [one.pairs.of(others != fold) for one, others in zip(chosen, folds, strict=True)]
            )
            arrays |= {f"{fold}.{name}": array for name, array in own.items()}
        labels = [np.zeros((len(one.weights), len(self.names)), bool) for one in chosen]
        for one, own_labels in zip(chosen, labels, strict=True):
            own_labels[tuple(one.facts.T)] = True
        weights = np.concatenate([one.weights for one in chosen])
        return arrays | {
            "pair_labels": np.concatenate(labels),
            "weights": weights,
            "folds": np.concatenate(folds),
        }

    def _names(self) -> Tensor:
        return NAME_SCALE * (self.names - self.names.mean(0))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        context, losses = context_of(batch, self.name_match), []
        # With some names hidden, a reader learns the wording of a relation, and not which entities have it.
        is_hidden = torch.rand_like(context.inside[:, None, :, 0]) < self.settings.mention_dropout
        is_shown = (is_hidden.to(context.inside.dtype) @ context.inside).mT == 0
        context = context._replace(states=context.states * is_shown)
        for fold, reader in enumerate(self.readers):
            own = {name.removeprefix(f"{fold}."): value for name, value in batch.items()}
            labels, weights = (batch[name][batch["folds"] != fold] for name in ("pair_labels", "weights"))
            scores, is_related = reader(own, context, self._names(), len(labels)), labels.any(1)
            related = nn.functional.binary_cross_entropy_with_logits(
                scores.related, is_related.float(), weights, reduction="sum"
            )
            # Each true relation competes with the false ones. One without examples is never pushed down.
            logits, labels = scores.relations[is_related], labels[is_related]
            false = logits.masked_fill(labels | ~self.has_examples[fold], -1e4).logsumexp(1, keepdim=True)
            losses.append(
                related + (weights[is_related, None] * labels * nn.functional.softplus(false - logits)).sum()
            )
        return {"pair": torch.stack(losses).sum()}

    @torch.no_grad()
    def read(self, passages: Sequence[Passage], states: Sequence[np.ndarray]) -> list[pd.DataFrame]:
        """Return tables with a row for each passage and ordered pair of entities in it."""
        self.eval()
        return [
            self._read_batch([passages[row] for row in rows], [states[row] for row in rows])
            for rows in batches_by_length([len(own) for own in states])
        ]

    def _read_batch(self, passages: Sequence[Passage], states: Sequence[np.ndarray]) -> pd.DataFrame:
        paired = [passage.pairs(self.settings.max_sentences) for passage in passages]
        arrays = passage_batch(passages) | pair_batch(paired) | {"states": padded(states)}
        batch, keys = self.tensors(arrays), pair_keys(np.concatenate([pairs.entities for pairs in paired]))
        trained = self.trained_pairs.cpu().numpy()
        is_trained = trained.take(trained.searchsorted(keys), mode="clip") == keys
        folds = np.where(is_trained, keys % FOLDS, UNTRAINED)
        weights = np.where(is_trained, folds == np.arange(FOLDS)[:, None], 1 / FOLDS).astype(np.float32)

        context, groups = (
            context_of(batch, self.name_match),
            arrays["entity_pair"][arrays["entity_pair"] >= 0],
        )
        scores: list[PairScores] = [
            reader(batch, context, self._names(), len(keys)) for reader in self.readers
        ]
        related, logits, matches, of_mentions = (
            torch.stack(part).cpu().numpy() for part in zip(*scores, strict=True)
        )
        logits, matches = (np.einsum("kp,kpr->pr", weights, part) for part in (logits, matches))
        order = np.lexsort((-(weights[:, groups] * of_mentions).sum(0), groups))
        best = order[np.searchsorted(groups[order], np.arange(len(keys)))]

        columns = {
            "fold": folds.astype(np.int8),
            "related": torch.from_numpy(weights * related).sum(0).sigmoid().numpy(),
        }
        shares = torch.from_numpy(logits).softmax(1).numpy()
        likeliest = np.argsort(-shares, axis=1, kind="stable")[:, :RELATIONS_KEPT].T.astype(np.int32)
        for rank, relations in enumerate(likeliest):
            cells = np.arange(len(keys)), relations
            columns |= {
                f"relation_{rank}": relations,
                f"share_{rank}": shares[cells],
                f"match_{rank}": matches[cells],
            }
        described = [passage.described(pairs) for passage, pairs in zip(passages, paired, strict=True)]
        return pd.DataFrame(
            {name: np.concatenate([own[name] for own in described])[best] for name in described[0]} | columns
        )
