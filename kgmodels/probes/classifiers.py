"""Classification heads for sentences, sentence pairs and marked mentions."""

from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from kgmodels.base.model import Arrays, Batch, EntityVectors
from kgmodels.data.parquet import padded
from kgmodels.probes.base import FineTuningHead
from kgmodels.text.sequences import cls_vectors
from kgmodels.text.tokenization import token_ids
from kgmodels.text.transformer import Encoder

MARKERS = ("@", "#")
QUERIES_PER_WAY = 2


class Classifier(FineTuningHead):
    """Classifies a sentence or a pair. A label is a class id, a multi-hot list, or a float to regress on."""

    columns: ClassVar[tuple[str, ...]] = ("token_ids", "second", "label")

    def __init__(self, settings: Any, encoder: Encoder, entities: EntityVectors | None, classes: int) -> None:
        super().__init__(settings, encoder, entities, classes)
        self.head = nn.Linear(self.width, classes)
        nn.init.normal_(self.head.weight, std=0.02)
        nn.init.zeros_(self.head.bias)

    @property
    def width(self) -> int:
        """The width of the vector that is classified."""
        return self.encoder.width

    def tokenise(self, rows: pa.Table) -> pa.Table:
        firsts, seconds = (
            token_ids(self.tokenizer, rows[name].fill_null("").to_pylist()) for name in ("text", "other")
        )
        sequences = []
        for first, second in zip(firsts, seconds, strict=True):
            budget = self.limit - 2 - bool(second)
            # The longer of the two is truncated first.
            kept = first[: max(budget - len(second), budget // 2)]
            cut = len(first) + len(second) > budget
            sequences.append(
                self.with_special_tokens(kept, second[: budget - len(kept)] or None) | {"is_cut": cut}
            )
        return pa.Table.from_pylist(sequences).append_column("label", rows["label"])

    def represent(self, batch: Batch) -> Tensor:
        """Return the vectors [B, width] to classify."""
        return cls_vectors(
            self.encoder,
            batch["token_ids"],
            batch["attention_mask"],
            batch["second"],
            self.encoder.segment_shift(),
        )

    def collate(self, rows: pa.Table, rng: np.random.Generator) -> Arrays:
        labels = np.array(rows["label"].to_pylist())
        return self.inputs(rows) | {
            "task_labels": labels.astype(np.float32) if labels.dtype == float else labels
        }

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        logits, labels = self.head(self.dropout(self.represent(batch))).float(), batch["task_labels"]
        if labels.ndim == 2:
            return {
                "task": nn.functional.binary_cross_entropy_with_logits(
                    logits, labels.float(), reduction="sum"
                )
            }
        if labels.is_floating_point():
            return {"task": (logits[:, 0] - labels.float()).square().sum()}
        return {"task": nn.functional.cross_entropy(logits, labels, reduction="sum")}

    def predict(self, rows: pa.Table) -> Tensor:
        return self.head(self.represent(self.tensors(self.inputs(rows))))


class MentionClassifier(Classifier):
    """Puts marker tokens around each mention, and classifies the opening markers' vectors or [CLS]."""

    mentions = 1
    columns: ClassVar[tuple[str, ...]] = ("token_ids", "second", "markers", "entities", "label")

    @property
    def width(self) -> int:
        return self.encoder.width * (self.mentions if self.settings.pooling == "markers" else 1)

    def tokenise(self, rows: pa.Table) -> pa.Table:
        marker_ids = [ids[-1] for ids in token_ids(self.tokenizer, [f" {marker}" for marker in MARKERS])]
        texts = rows["text"].to_pylist()
        encodings = self.tokenizer.encode_batch(texts, add_special_tokens=False)
        sequences = [
            self._with_markers(encoding.ids, encoding.offsets, mentions, marker_ids)
            for encoding, mentions in zip(encodings, rows["mentions"].to_pylist(), strict=True)
        ]
        return pa.Table.from_pylist(sequences).append_column("label", rows["label"])

    def _with_markers(
        self,
        ids: list[int],
        offsets: list[tuple[int, int]],
        mentions: list[dict[str, Any]],
        marker_ids: list[int],
    ) -> dict[str, Any]:
        """Insert the markers. Over the length limit, the tokens farthest from a marker are dropped."""
        # Each item is (its character offset, its order there, its token, the mention that it opens).
        items: list[tuple[int, int, int, int | None]] = [
            (start, 2, token, None) for token, (start, _) in zip(ids, offsets, strict=True)
        ]
        for number, mention in enumerate(mentions):
            items += [
                (mention["start"], 1, marker_ids[number], number),
                (mention["stop"], 0, marker_ids[number], None),
            ]
        items.sort(key=lambda item: item[:2])
        markers = np.array([index for index, item in enumerate(items) if item[1] < 2])
        distances = np.abs(np.arange(len(items))[:, None] - markers).min(axis=1)
        kept = [items[index] for index in np.sort(np.argsort(distances, kind="stable")[: self.limit - 2])]
        openings = {item[3]: index for index, item in enumerate(kept, start=1)}
        rows = self.entities.rows if self.entities else {}
        return self.with_special_tokens([item[2] for item in kept]) | {
            "markers": [openings[number] for number in range(len(mentions))],
            "entities": [rows.get(mention["entity"], -1) for mention in mentions],
            "is_cut": len(kept) < len(items),
        }

    def inputs(self, rows: pa.Table) -> Arrays:
        arrays = super().inputs(rows) | {"markers": padded(rows["markers"], 0)[0]}
        if self.entities:
            nodes = padded(rows["entities"], -1)[0]
            arrays |= {"node_vectors": self.entities.vectors[nodes], "has_node": nodes >= 0}
        return arrays

    def represent(self, batch: Batch) -> Tensor:
        vectors = self.read(batch)
        if self.settings.pooling == "first":
            return vectors[:, 0]
        rows = torch.arange(len(vectors), device=vectors.device)[:, None]
        return vectors[rows, batch["markers"]].flatten(1)


class RelationClassifier(MentionClassifier):
    """Classifies the relation between two marked mentions."""

    mentions = 2


class Prototypes(RelationClassifier):
    """A prototypical network: a query takes the class whose mean support vector is nearest.

    Each training example is one episode.
    """

    columns = ("members",)

    def training_examples(self, rows: pa.Table, rng: np.random.Generator) -> pa.Table:
        settings, self.instances = self.settings, rows
        drawn = episodes(
            rows["label"].to_numpy(), settings.ways, settings.shots, settings.training_episodes, rng
        )
        return pa.table({"members": drawn.reshape(len(drawn), -1).tolist()})

    def collate(self, rows: pa.Table, rng: np.random.Generator) -> Arrays:
        members = padded(rows["members"], 0)[0]
        labels = np.tile(np.arange(self.settings.ways).repeat(QUERIES_PER_WAY), len(members))
        return self.inputs(self.instances.take(members.ravel())) | {"task_labels": labels}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        ways, shots = self.settings.ways, self.settings.shots
        vectors = (
            self.dropout(self.represent(batch)).float().view(-1, ways, shots + QUERIES_PER_WAY, self.width)
        )
        prototypes, queries = vectors[:, :, :shots].mean(dim=2), vectors[:, :, shots:].flatten(1, 2)
        logits = -(queries[:, :, None] - prototypes[:, None]).square().sum(dim=-1) / self.width**0.5
        return {
            "task": nn.functional.cross_entropy(logits.flatten(0, 1), batch["task_labels"], reduction="sum")
        }

    def predict(self, rows: pa.Table) -> Tensor:
        return self.represent(self.tensors(self.inputs(rows)))


def episodes(labels: np.ndarray, ways: int, shots: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw few-shot episodes as row indices [count, ways, shots + QUERIES_PER_WAY]: support, then queries."""
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    return np.array(
        [
            [
                rng.choice(classes[way], shots + QUERIES_PER_WAY, replace=False)
                for way in rng.choice(len(classes), ways, replace=False)
            ]
            for _ in range(count)
        ]
    )
