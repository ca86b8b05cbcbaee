"""Turning text into token ids without transformers, which takes seconds to import."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

UNKNOWN_WORD = "[no vector]"
"""The token of a word that a table of word vectors lacks. Such words are left out."""


@lru_cache(maxsize=2)
def load_tokenizer(file: Path) -> Tokenizer:
    """Load a tokenizer.json, without padding or truncation."""
    return _plain(Tokenizer.from_file(str(file)))


def plain_tokenizer(wrapped: Any) -> Tokenizer:
    """Copy the backend of a transformers tokenizer, without padding or truncation."""
    return _plain(Tokenizer.from_str(wrapped.backend_tokenizer.to_str()))


def _plain(tokenizer: Tokenizer) -> Tokenizer:
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # A document that contains "[MASK]" or "</s>" is still only text.
    tokenizer.encode_special_tokens = True
    return tokenizer


def token_ids(tokenizer: Tokenizer, texts: list[str]) -> list[list[int]]:
    """Tokenise texts, without special tokens."""
    unknown = tokenizer.token_to_id(UNKNOWN_WORD)
    encodings = tokenizer.encode_batch_fast(texts, add_special_tokens=False)
    return [[token for token in encoding.ids if token != unknown] for encoding in encodings]
