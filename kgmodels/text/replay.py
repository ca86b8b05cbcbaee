"""Replay against forgetting: on long texts, an encoder must keep giving the vectors that it first gave."""

import copy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from kgmodels.data.example_stream import ExampleStream
from kgmodels.data.parquet import flat
from kgmodels.text.transformer import Encoder

PASSAGES_PER_TEXT = 8


class Replay:
    """A corpus's passages, and a frozen copy of the pretrained encoder to distil from. It is never saved."""

    def __init__(self, encoder: Encoder, passages: Path, length: int) -> None:
        self.teacher = copy.deepcopy(encoder).requires_grad_(False).eval()
        self.passages = ExampleStream(passages, ["token_ids"], 1, 0)
        self.length = min(length, encoder.positions)

    def collate(self, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Join passages into `count` full-length pairs of segments, the form of most downstream inputs."""
        cls_id, sep_id = self.teacher.tokenizer.cls_token_id, self.teacher.tokenizer.sep_token_id
        tokens = flat(self.passages.sample(count * PASSAGES_PER_TEXT, rng)["token_ids"])[1]
        ids = np.resize(tokens[(tokens != cls_id) & (tokens != sep_id)], (count, self.length))
        ends = rng.integers(2, self.length // 2, size=count)
        ids[:, 0], ids[:, -1], ids[np.arange(count), ends] = cls_id, sep_id, sep_id
        return {"replay_labels": ids, "replay_second": np.arange(self.length) > ends[:, None]}

    def loss(self, encoder: Encoder, batch: dict[str, Tensor]) -> Tensor:
        """Return the mean squared difference of the two encoders' vectors, summed over the texts."""
        ids, second = batch["replay_labels"], batch["replay_second"]

        def read(reader: Encoder) -> Tensor:
            vectors, shift = reader.words(ids), reader.segment_shift()
            vectors = vectors if shift is None else vectors + second[..., None] * shift
            return reader(vectors, torch.ones_like(second)[:, None]).float()

        with torch.no_grad():
            wanted = read(self.teacher)
        return (read(encoder) - wanted).square().mean(dim=(1, 2)).sum()
