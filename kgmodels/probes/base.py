"""What the fine-tuned models share: a pretrained model's encoder, and the reading of marked text."""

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
class Labelled(Examples):
    table = "labelled"


class FineTuningHead(Model):
    """It reads rows of `token_ids`, in segment 1 from `second` on, and perhaps entity nodes."""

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
        return Labelled(settings.max_length)

    def tokenise(self, rows: pa.Table) -> pa.Table:
        """From a task's rows to those that `collate` and `predict` take."""
        raise NotImplementedError

    def lessons(self, rows: pa.Table, rng: np.random.Generator) -> pa.Table:
        """The training examples that tokenised rows give."""
        return rows

    def predict(self, rows: pa.Table) -> Tensor:
        raise NotImplementedError

    @torch.inference_mode()
    def predict_all(self, rows: pa.Table) -> np.ndarray:
        """In fp32, and in batches of like length."""
        self.eval()
        order = np.argsort(rows["length"].to_numpy(), kind="stable")
        batches = np.array_split(order, -(-len(order) // PREDICTION_BATCH_SIZE))
        return np.concatenate([self.predict(rows.take(batch)).cpu().numpy() for batch in batches])[
            np.argsort(order)
        ]

    def inputs(self, rows: pa.Table) -> Arrays:
        ids, attention_mask = padded(rows["token_ids"], self.encoder.tokenizer.pad_token_id)
        return {
            "token_ids": ids,
            "attention_mask": attention_mask,
            "second": np.arange(ids.shape[1]) >= rows["second"].to_numpy()[:, None],
        }

    def read(self, batch: Batch) -> Tensor:
        """Last-layer vectors [B, N, H]. An entity node has its mention's position, and sees everything."""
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

    def framed(self, first: Sequence[int], second: Sequence[int] | None = None) -> dict[str, Any]:
        symbols = self.encoder.tokenizer
        ids = [symbols.cls_token_id, *first, symbols.sep_token_id]
        whole = ids if second is None else [*ids, *second, symbols.sep_token_id]
        return {"token_ids": whole, "second": len(ids), "length": len(whole)}
