"""The masking of masked language modelling (MLM), for words and for any other kind of node."""

import numpy as np

from kgmodels.text.transformer import Encoder


def corrupt(
    ids: np.ndarray,
    selected: np.ndarray,
    mask_id: int,
    vocabulary_size: int,
    rng: np.random.Generator,
    mask_probability: float = 0.8,
) -> None:
    """Corrupt the selected ids in place: `mask_probability` of them become the mask, and 10% a random id."""
    values = ids[selected]
    draws = rng.random(len(values))
    values = np.where(draws >= 0.9, rng.integers(max(vocabulary_size, 1), size=len(values)), values)
    ids[selected] = np.where(draws < mask_probability, mask_id, values)


def inner_tokens(attention_mask: np.ndarray) -> np.ndarray:
    """Return the attention mask [B, N] without each row's first and last token, [CLS] and [SEP]."""
    inner = np.zeros_like(attention_mask)
    inner[:, 1:-1] = attention_mask[:, 2:]
    return inner


def mask_words(
    encoder: Encoder, token_ids: np.ndarray, allowed: np.ndarray, rate: float, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Mask a fraction `rate` of the allowed tokens [B, N] in place. Return the targets' mask and true ids."""
    targets = allowed & (rng.random(allowed.shape) < rate)
    labels = token_ids[targets]
    corrupt(token_ids, targets, encoder.tokenizer.mask_token_id, encoder.words.num_embeddings, rng)
    return {"word_targets": targets, "word_labels": labels}
