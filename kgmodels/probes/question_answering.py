"""Extractive question answering over sliding windows, with WKLM's paragraph ranking score."""

import bisect
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from kgmodels.base.model import Arrays, Batch, EntityVectors
from kgmodels.probes.base import FineTuningHead
from kgmodels.text.tokenization import token_ids
from kgmodels.text.transformer import Encoder

MAX_QUESTION_TOKENS = 64


class ExtractiveQaHead(FineTuningHead):
    """Predicts an answer's span, and whether the paragraph has an answer at all.

    A task's row has a question (`text`), a paragraph (`other`) and any answer's character span (`label`).
    """

    columns = ("token_ids", "second", "answer", "holds_answer", "has_distractors")

    def __init__(self, settings: Any, encoder: Encoder, entities: EntityVectors | None, classes: int) -> None:
        super().__init__(settings, encoder, entities, classes)
        self.ends, self.relevance = nn.Linear(encoder.width, 2), nn.Linear(encoder.width, 1)

    def tokenise(self, rows: pa.Table) -> pa.Table:
        questions = token_ids(self.tokenizer, rows["text"].to_pylist())
        paragraphs = self.tokenizer.encode_batch(rows["other"].to_pylist(), add_special_tokens=False)
        windows = []
        for number, (row, full_question, paragraph) in enumerate(
            zip(rows.to_pylist(), questions, paragraphs, strict=True)
        ):
            question, ids, offsets = (
                full_question[: min(MAX_QUESTION_TOKENS, self.limit // 3)],
                paragraph.ids,
                paragraph.offsets,
            )
            budget, shift = self.limit - 3 - len(question), len(question) + 2
            answer = _tokens_of(offsets, *row["label"]) if row["label"] else None
            stride = min(self.settings.stride, budget)
            for first in range(0, max(1, len(ids) - budget + stride), stride):
                is_inside = answer is not None and first <= answer[0] <= answer[1] < first + budget
                windows.append(
                    self.with_special_tokens(question, ids[first : first + budget])
                    | {
                        "row": number,
                        "offsets": offsets[first : first + budget],
                        "is_cut": len(question) < len(full_question),
                    }
                    # A window that lacks the answer points at [CLS].
                    | {"answer": [end - first + shift for end in answer] if answer and is_inside else [0, 0]}
                    | {"holds_answer": answer is not None, "has_distractors": row["has_distractors"]}
                )
        return pa.Table.from_pylist(windows)

    def collate(self, rows: pa.Table, rng: np.random.Generator) -> Arrays:
        holds, has_distractors = (
            np.array(rows[name].to_pylist()) for name in ("holds_answer", "has_distractors")
        )
        answers = np.array(rows["answer"].to_pylist())
        spans = {"span_rows": holds, "span_labels": answers[holds]}
        return (
            self.inputs(rows)
            | spans
            | {"ranked_rows": has_distractors, "paragraph_labels": holds[has_distractors].astype(np.float32)}
        )

    def _logits(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the logits of starts and ends [B, N, 2], and of the paragraph [B]."""
        vectors = self.read(batch)
        ends = self.ends(vectors).float().masked_fill(~batch["attention_mask"][..., None], -torch.inf)
        return ends, self.relevance(self.dropout(vectors[:, 0])).float()[:, 0]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        ends, relevance = self._logits(batch)
        return {
            "span": nn.functional.cross_entropy(
                ends[batch["span_rows"]], batch["span_labels"], reduction="sum"
            )
            / 2,
            "paragraph": nn.functional.binary_cross_entropy_with_logits(
                relevance[batch["ranked_rows"]], batch["paragraph_labels"], reduction="sum"
            ),
        }

    def predict(self, rows: pa.Table) -> Tensor:
        """Return [B, 5]: the row, the best span's start and stop, its score, and the paragraph's score."""
        batch = self.tensors(self.inputs(rows))
        ends, relevance = self._logits(batch)
        in_paragraph = batch["second"] & batch["attention_mask"].roll(-1, dims=1)
        in_paragraph[:, -1] = False
        ends = ends.masked_fill(~in_paragraph[..., None], -torch.inf)
        indices = torch.arange(ends.shape[1], device=ends.device)
        span_lengths = indices - indices[:, None]
        spans = ends[:, :, None, 0] + ends[:, None, :, 1]
        scores, cells = (
            spans.masked_fill(
                (span_lengths < 0) | (span_lengths >= self.settings.max_answer_tokens), -torch.inf
            )
            .flatten(1)
            .max(dim=1)
        )
        found = []
        for row, cell, score, paragraph_score in zip(
            rows.select(["row", "second", "offsets"]).to_pylist(),
            cells.tolist(),
            scores.tolist(),
            relevance.tolist(),
            strict=True,
        ):
            first, last = (index - row["second"] for index in divmod(cell, len(indices)))
            span = (row["offsets"][first][0], row["offsets"][last][1]) if row["offsets"] else (0, 0)
            found.append([row["row"], *span, score, paragraph_score])
        return torch.tensor(found, dtype=torch.float64)


def _tokens_of(offsets: list[tuple[int, int]], start: int, stop: int) -> tuple[int, int]:
    """Return the first and the last token that overlap a span of characters."""
    first = bisect.bisect_right(offsets, start, key=lambda offset: offset[1])
    return first, bisect.bisect_left(offsets, stop, key=lambda offset: offset[0]) - 1
