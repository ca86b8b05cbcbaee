"""Zero-shot scores of the candidates for the blank in a cloze prompt."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import torch
from tokenizers import Tokenizer
from torch import Tensor

from kgmodels.base.model import Model
from kgmodels.data.parquet import padded
from kgmodels.scoring.metrics import NO_CELLS, filtered_ranks
from kgmodels.text.tokenization import token_ids
from kgmodels.text.transformer import Encoder

BATCH_SIZE = 256


class ClozePrompts:
    """The tokens before and after the blank in one template's prompts, special tokens included."""

    def __init__(self, encoder: Encoder, tokenizer: Tokenizer, rows: pa.Table) -> None:
        self.encoder, self.tokenizer = encoder, tokenizer
        before, after = rows["before"].to_pylist(), rows["after"].to_pylist()
        # RoBERTa's space belongs to the word after it.
        self.space = " " * before[0].endswith(" ")
        max_context, tokenizer = encoder.positions // 3, encoder.tokenizer
        self.before = [
            [tokenizer.cls_token_id, *ids[-max_context:]]
            for ids in token_ids(self.tokenizer, [text.rstrip() for text in before])
        ]
        self.after = [
            [*ids[:max_context], tokenizer.sep_token_id] for ids in token_ids(self.tokenizer, after)
        ]
        self.lengths = [len(a) + len(b) for a, b in zip(self.before, self.after, strict=True)]

    def answers(self, texts: Sequence[str]) -> list[list[int]]:
        """Tokenise candidate answers as they would appear in the blank."""
        unknown, max_tokens = self.encoder.tokenizer.unk_token_id, self.encoder.positions // 3 - 2
        return [
            ids[:max_tokens] or [unknown]
            for ids in token_ids(self.tokenizer, [self.space + text for text in texts])
        ]

    def masked(self, length: int) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Yield batches of rows and their log-probabilities [rows, length, vocabulary] at `length` masks."""
        encoder, device = self.encoder, self.encoder.network.device
        masks, size = [encoder.tokenizer.mask_token_id] * length, max(1, BATCH_SIZE // 4 // length)
        order = np.argsort(self.lengths, kind="stable")
        for rows in np.split(order, range(size, len(order), size)):
            filled = [[*self.before[row], *masks, *self.after[row]] for row in rows]
            ids, attention_mask = (torch.from_numpy(part).to(device) for part in padded(pa.array(filled), 0))
            indices = torch.tensor([len(self.before[row]) for row in rows])[:, None] + torch.arange(length)
            vectors = encoder.read(ids, attention_mask)[torch.arange(len(ids))[:, None], indices]
            yield rows, encoder.word_logits(vectors).log_softmax(dim=-1)


def masked_scores(prompts: ClozePrompts, candidates: Sequence[str]) -> np.ndarray:
    """Return the mean log-probability [rows, candidates] of each candidate's tokens, all masked at once."""
    answers = prompts.answers(candidates)
    scores = np.empty((len(prompts.before), len(answers)), dtype=np.float32)
    for length in set(map(len, answers)):
        columns = np.flatnonzero([len(ids) == length for ids in answers])
        tokens = torch.tensor([answers[column] for column in columns])
        for rows, found in prompts.masked(length):
            scores[np.ix_(rows, columns)] = found[:, torch.arange(length), tokens].mean(dim=-1).cpu().numpy()
    return scores


def mention_head_scores(model: Model, prompts: ClozePrompts, candidates: Sequence[str]) -> np.ndarray:
    """Return the log-odds [rows, candidates] that each candidate, written into the blank, is original."""
    answers = prompts.answers(candidates)
    scores = np.empty((len(prompts.before), len(answers)), dtype=np.float32)
    lengths = np.add.outer(prompts.lengths, list(map(len, answers)))
    order = np.argsort(lengths, axis=None, kind="stable")
    for cells in np.array_split(order, -(-len(order) // BATCH_SIZE)):
        rows, columns = np.unravel_index(cells, scores.shape)
        pairs = list(zip(rows.tolist(), columns.tolist(), strict=True))
        batch = {
            "token_ids": [
                prompts.before[row] + answers[column] + prompts.after[row] for row, column in pairs
            ],
            "token_starts": [[len(prompts.before[row])] for row, _ in pairs],
            "token_stops": [[len(prompts.before[row]) + len(answers[column])] for row, column in pairs],
        }
        scores[rows, columns] = model.score(pa.table(batch)).cpu().numpy()
    return scores


def text_scores(model: Model, prompts: ClozePrompts, candidates: Sequence[str]) -> dict[str, np.ndarray]:
    """Return the candidates' `scores`. Where two heads learned mentions, that is their sum, beside each."""
    if not model.has_mention_head:
        return {"scores": masked_scores(prompts, candidates)}
    mentions = mention_head_scores(model, prompts, candidates)
    if not model.settings.value_mask_rate:
        return {"scores": mentions}
    words = masked_scores(prompts, candidates)
    return {"scores": words + mentions, "word_head": words, "replacement_head": mentions}


def best_words(
    prompts: ClozePrompts, words: Sequence[int], gold: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each prompt's best single-token word, and its gold word's rank, with ties at their mean.

    Words that the encoder cannot tell apart, such as Paris and paris, count as one.
    """
    tokens, first = np.unique(words, return_index=True)
    gold_columns = np.searchsorted(tokens, [ids[0] for ids in prompts.answers(gold)])
    best, ranks = np.empty(len(gold), dtype=np.int64), np.empty(len(gold))
    for rows, found in prompts.masked(1):
        scores = found[:, 0].cpu().numpy().take(tokens, axis=1)
        best[rows], ranks[rows] = (
            first[scores.argmax(axis=1)],
            filtered_ranks(scores, gold_columns[rows], NO_CELLS),
        )
    return best, ranks
