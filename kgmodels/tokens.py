"""Turning text into token ids without transformers, which takes seconds to import."""

from functools import lru_cache
from pathlib import Path

from tokenizers import Tokenizer

UNKNOWN_WORD = "[no vector]"
"""What a table of word vectors makes of a word that it lacks. Such words are left out."""


@lru_cache(maxsize=2)
def load_tokenizer(file: Path) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # A document that spells out "[MASK]" or "</s>" is still only text.
    tokenizer.encode_special_tokens = True
    return tokenizer


def token_ids(tokenizer: Tokenizer, texts: list[str]) -> list[list[int]]:
    """Without opening or closing symbols."""
    unknown = tokenizer.token_to_id(UNKNOWN_WORD)
    encodings = tokenizer.encode_batch_fast(texts, add_special_tokens=False)
    return [[token for token in encoding.ids if token != unknown] for encoding in encodings]
