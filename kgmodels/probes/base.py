"""The base class of the fine-tuning heads."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from kgmodels.base.model import Arrays, Batch, EntityVectors, Model
from kgmodels.data.example_specs import Examples
from kgmodels.data.parquet import padded
from kgmodels.text.tokenization import plain_tokenizer
from kgmodels.text.transformer import Encoder

PREDICTION_BATCH_SIZE = 128


@dataclass(frozen=True)
class LabelledExamples(Examples):
    """A fine-tuning task's tokenised training examples."""

    table = "labelled"


class FineTuningHead(Model):
    """A task's head on a pretrained encoder.

    Its rows have `token_ids`, which are in segment 1 from position `second` on, and perhaps entity nodes.
    """

    encoder: Encoder

    def __init__(self, settings: Any, encoder: Encoder, entities: EntityVectors | None, classes: int) -> None:
        super().__init__(settings, encoder, Path())
        self.entities = entities if getattr(settings, "entity_nodes", False) else None
        self.tokenizer = plain_tokenizer(encoder.tokenizer)
        self.limit = min(settings.max_length, encoder.positions)
        self.dropout = torch.nn.Dropout(0.1 if settings.dropout is None else settings.dropout)
        encoder.words.requires_grad_(not settings.freeze_words)

    @classmethod
    def examples(cls, settings: Any) -> Examples:
        return LabelledExamples(settings.max_length)

    def tokenise(self, rows: pa.Table) -> pa.Table:
        """Convert a task's rows into those that `collate` and `predict` take."""
        raise NotImplementedError

    def training_examples(self, rows: pa.Table, rng: np.random.Generator) -> pa.Table:
        """Return the training examples that tokenised rows give. By default they are those rows."""
        return rows

    def predict(self, rows: pa.Table) -> Tensor:
        """Return the head's outputs [B, ...] for a batch of tokenised rows."""
        raise NotImplementedError

    @torch.inference_mode()
    def predict_all(self, rows: pa.Table) -> np.ndarray:
        """Return the outputs of all rows, computed in fp32 and in batches of similar length."""
        self.eval()
        order = np.argsort(rows["length"].to_numpy(), kind="stable")
        batches = np.array_split(order, -(-len(order) // PREDICTION_BATCH_SIZE))
        outputs = [self.predict(rows.take(batch)).cpu().numpy() for batch in batches]
        return np.concatenate(outputs)[np.argsort(order)]

    def inputs(self, rows: pa.Table) -> Arrays:
        """Pad tokenised rows into the arrays that `read` takes."""
        ids, attention_mask = padded(rows["token_ids"], self.encoder.tokenizer.pad_token_id)
        return {
            "token_ids": ids,
            "attention_mask": attention_mask,
            "second": np.arange(ids.shape[1]) >= rows["second"].to_numpy()[:, None],
        }

    def read(self, batch: Batch) -> Tensor:
        """Return the last hidden states [B, N, H]. An entity node takes its mention's position."""
        vectors, attention_mask, positions = (
            self.encoder.words(batch["token_ids"]),
            batch["attention_mask"],
            None,
        )
        if (shift := self.encoder.segment_shift()) is not None:
            vectors = vectors + batch["second"][..., None] * shift
        if "node_vectors" in batch:
            words = torch.arange(attention_mask.shape[1], device=attention_mask.device).expand_as(
                attention_mask
            )
            positions = torch.cat([words, batch["markers"] + 1], dim=1)
            vectors = torch.cat([vectors, batch["node_vectors"]], dim=1)
            attention_mask = torch.cat([attention_mask, batch["has_node"]], dim=1)
        return self.encoder(vectors, attention_mask[:, None], positions)

    def with_special_tokens(
        self, first: Sequence[int], second: Sequence[int] | None = None
    ) -> dict[str, Any]:
        """Return the row of `[CLS] first [SEP]`, or of `[CLS] first [SEP] second [SEP]`."""
        tokenizer = self.encoder.tokenizer
        ids = [tokenizer.cls_token_id, *first, tokenizer.sep_token_id]
        joined = ids if second is None else [*ids, *second, tokenizer.sep_token_id]
        return {"token_ids": joined, "second": len(ids), "length": len(joined)}
