"""Zero-shot scores for the gap in a sentence."""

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
    """The tokens before and after the gaps of one template, with the opening and closing symbols."""

    def __init__(self, encoder: Encoder, tokenizer: Tokenizer, rows: pa.Table) -> None:
        self.encoder, self.tokenizer = encoder, tokenizer
        before, after = rows["before"].to_pylist(), rows["after"].to_pylist()
        # RoBERTa's space belongs to the word after it.
        self.space = " " * before[0].endswith(" ")
        side, symbols = encoder.positions // 3, encoder.tokenizer
        self.before = [
            [symbols.cls_token_id, *ids[-side:]]
            for ids in token_ids(self.tokenizer, [text.rstrip() for text in before])
        ]
        self.after = [[*ids[:side], symbols.sep_token_id] for ids in token_ids(self.tokenizer, after)]
        self.lengths = [len(a) + len(b) for a, b in zip(self.before, self.after, strict=True)]

    def answers(self, texts: Sequence[str]) -> list[list[int]]:
        unknown, most = self.encoder.tokenizer.unk_token_id, self.encoder.positions // 3 - 2
        return [
            ids[:most] or [unknown]
            for ids in token_ids(self.tokenizer, [self.space + text for text in texts])
        ]

    def masked(self, length: int) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Log-probabilities [rows, length, vocabulary] with that many masks in the gap."""
        encoder, device = self.encoder, self.encoder.network.device
        masks, size = [encoder.tokenizer.mask_token_id] * length, max(1, BATCH_SIZE // 4 // length)
        order = np.argsort(self.lengths, kind="stable")
        for rows in np.split(order, range(size, len(order), size)):
            filled = [[*self.before[row], *masks, *self.after[row]] for row in rows]
            ids, attention_mask = (torch.from_numpy(part).to(device) for part in padded(pa.array(filled), 0))
            places = torch.tensor([len(self.before[row]) for row in rows])[:, None] + torch.arange(length)
            vectors = encoder.read(ids, attention_mask)[torch.arange(len(ids))[:, None], places]
            yield rows, encoder.word_logits(vectors).log_softmax(dim=-1)


def masked_scores(gaps: ClozePrompts, candidates: Sequence[str]) -> np.ndarray:
    """[rows, candidates]: the mean log-probability of a candidate's tokens, all masked at once."""
    answers = gaps.answers(candidates)
    scores = np.empty((len(gaps.before), len(answers)), dtype=np.float32)
    for length in set(map(len, answers)):
        columns = np.flatnonzero([len(ids) == length for ids in answers])
        tokens = torch.tensor([answers[column] for column in columns])
        for rows, found in gaps.masked(length):
            scores[np.ix_(rows, columns)] = found[:, torch.arange(length), tokens].mean(dim=-1).cpu().numpy()
    return scores


def judged_scores(model: Model, gaps: ClozePrompts, candidates: Sequence[str]) -> np.ndarray:
    """[rows, candidates]: the model's belief that the candidate, written into the gap, is the original."""
    answers = gaps.answers(candidates)
    scores = np.empty((len(gaps.before), len(answers)), dtype=np.float32)
    lengths = np.add.outer(gaps.lengths, list(map(len, answers)))
    order = np.argsort(lengths, axis=None, kind="stable")
    for cells in np.array_split(order, -(-len(order) // BATCH_SIZE)):
        rows, columns = np.unravel_index(cells, scores.shape)
        pairs = list(zip(rows.tolist(), columns.tolist(), strict=True))
        batch = {
            "token_ids": [gaps.before[row] + answers[column] + gaps.after[row] for row, column in pairs],
            "token_starts": [[len(gaps.before[row])] for row, _ in pairs],
            "token_stops": [[len(gaps.before[row]) + len(answers[column])] for row, column in pairs],
        }
        scores[rows, columns] = model.score(pa.table(batch)).cpu().numpy()
    return scores


def best_words(
    gaps: ClozePrompts, words: Sequence[int], gold: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Among some words' tokens: each row's likeliest, and the rank of its gold one, with ties at their mean.

    Words that the encoder cannot tell apart, such as Paris and paris, count as one.
    """
    tokens, first = np.unique(words, return_index=True)
    own = np.searchsorted(tokens, [ids[0] for ids in gaps.answers(gold)])
    best, ranks = np.empty(len(gold), dtype=np.int64), np.empty(len(gold))
    for rows, found in gaps.masked(1):
        scores = found[:, 0].cpu().numpy().take(tokens, axis=1)
        best[rows], ranks[rows] = first[scores.argmax(axis=1)], filtered_ranks(scores, own[rows], NO_CELLS)
    return best, ranks
