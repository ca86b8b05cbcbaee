"""A control: masked language modelling on the knowledge models' text, with no knowledge objective."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from kgmodels.base.model import Arrays, Batch, Model
from kgmodels.base.settings import TextSettings, setting
from kgmodels.data.example_specs import Passages
from kgmodels.data.parquet import padded
from kgmodels.data.span_batch import SpannedText
from kgmodels.runtime.transfers import indices_of
from kgmodels.text.mlm_masking import inner_tokens, mask_words


@dataclass(frozen=True, kw_only=True)
class MlmSettings(TextSettings):
    """The control's settings."""

    mask_rate: float = setting(0.15, gt=0, le=1)


class Mlm(Model):
    """Continues an encoder's MLM training on a corpus's passages."""

    Settings = MlmSettings
    tasks = ("replacement_detection", "replacement_detection_matched")
    columns = ("token_ids",)

    @classmethod
    def examples(cls, settings: MlmSettings) -> Passages:
        return Passages(settings.max_length)

    def collate(self, rows: pa.Table, rng: np.random.Generator) -> Arrays:
        token_ids, attention_mask = padded(rows["token_ids"], self.encoder.tokenizer.pad_token_id)
        words = mask_words(
            self.encoder, token_ids, inner_tokens(attention_mask), self.settings.mask_rate, rng
        )
        return {"token_ids": token_ids, "attention_mask": attention_mask} | words

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        vectors = self.encoder.read(batch["token_ids"], batch["attention_mask"])
        return {
            "word": self.encoder.word_loss(vectors[indices_of(batch["word_targets"])], batch["word_labels"])
        }

    def score(self, rows: pa.Table) -> Tensor:
        """Return the mean log-probability [B] of the tokens of each row's one mention, all masked at once."""
        text = SpannedText.read(rows, self.encoder.tokenizer.pad_token_id)
        batch = self.tensors(
            {
                "token_ids": text.token_ids,
                "attention_mask": text.attention_mask,
                "inside": text.inside_mentions(),
            }
        )
        token_ids, inside = batch["token_ids"], batch["inside"]
        vectors = self.encoder.read(
            token_ids.masked_fill(inside, self.encoder.tokenizer.mask_token_id), batch["attention_mask"]
        )
        log_probabilities = torch.zeros(inside.shape, device=inside.device)
        log_probabilities[inside] = -torch.nn.functional.cross_entropy(
            self.encoder.word_logits(vectors[inside]), token_ids[inside], reduction="none"
        )
        return log_probabilities.sum(dim=1) / inside.sum(dim=1)
