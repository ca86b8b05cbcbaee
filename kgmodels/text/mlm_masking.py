"""BERT's corruption of selected targets, for words and for any other kind of node."""

import numpy as np

from kgmodels.text.transformer import Encoder


def corrupt(
    ids: np.ndarray,
    selected: np.ndarray,
    mask_id: int,
    choices: int,
    rng: np.random.Generator,
    masked_share: float = 0.8,
) -> None:
    """In place: `masked_share` of the selected become the mask, 10% a random id, and the rest stay."""
    values = ids[selected]
    draws = rng.random(len(values))
    values = np.where(draws >= 0.9, rng.integers(max(choices, 1), size=len(values)), values)
    ids[selected] = np.where(draws < masked_share, mask_id, values)


def inner_tokens(attention_mask: np.ndarray) -> np.ndarray:
    """The real tokens [B, N] without each row's opening and closing symbols."""
    inner = np.zeros_like(attention_mask)
    inner[:, 1:-1] = attention_mask[:, 2:]
    return inner


def mask_words(
    encoder: Encoder, token_ids: np.ndarray, allowed: np.ndarray, rate: float, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Corrupts `token_ids` in place. Returns the targets' places and their true ids."""
    targets = allowed & (rng.random(allowed.shape) < rate)
    labels = token_ids[targets]
    corrupt(token_ids, targets, encoder.tokenizer.mask_token_id, encoder.words.num_embeddings, rng)
    return {"word_targets": targets, "word_labels": labels}
