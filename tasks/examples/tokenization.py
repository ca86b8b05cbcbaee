"""An encoder's tokenizer, for workers, which import neither torch nor transformers."""

import bisect
import string
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tokenizers import Tokenizer, normalizers, pre_tokenizers

from kgmodels.text.tokenization import load_tokenizer
from tasks.core.step import Output

# No BERT token spans one of these, so a text can be cut or joined there without tokenising it again.
SEPARATORS = frozenset(["", " ", "\n", *string.punctuation])


class Tokenised(NamedTuple):
    """A text's token ids, and each token's character span."""

    ids: list[int]
    offsets: list[tuple[int, int]]

    def between(self, start: int, stop: int, to: int = 0) -> "Tokenised":
        """Return the tokens of a character span, with offsets shifted so that the span starts at `to`."""
        first, last = (
            bisect.bisect_left(self.offsets, at, key=lambda offset: offset[0]) for at in (start, stop)
        )
        shift, offsets = to - start, self.offsets[first:last]
        return Tokenised(
            self.ids[first:last], [(a + shift, b + shift) for a, b in offsets] if shift else offsets
        )

    @classmethod
    def joined(cls, segments: Iterable["Tokenised"]) -> "Tokenised":
        """Concatenate segments whose offsets are already in order."""
        whole = cls([], [])
        for segment in segments:
            whole.ids.extend(segment.ids)
            whole.offsets.extend(segment.offsets)
        return whole


@dataclass(frozen=True)
class EncoderTokenizer:
    """A fetched encoder's tokenizer, maximum length and special tokens, small enough to send to workers."""

    file: Path
    positions: int
    cls_id: int
    sep_id: int

    @classmethod
    def of(cls, encoder: Output) -> "EncoderTokenizer":
        """Read it from the output of the step that fetched the encoder."""
        facts = encoder.manifest.facts
        return cls(encoder.path / "tokenizer.json", facts["positions"], *facts["ends"])

    @property
    def tokenizer(self) -> Tokenizer:
        return load_tokenizer(self.file)

    @property
    def stop_at_separators(self) -> bool:
        """Whether no token spans a separator. RoBERTa's tokens do: they include the space before a word."""
        return _is_like_bert(self.file)

    def encode(self, text: str) -> Tokenised:
        """Tokenise a text, without special tokens."""
        encoding = self.tokenizer.encode(text, add_special_tokens=False)
        return Tokenised(encoding.ids, encoding.offsets)

    def with_special_tokens(self, ids: list[int], max_length: int) -> list[int]:
        """Return the ids between `[CLS]` and `[SEP]`, truncated to `max_length` in all."""
        return [self.cls_id, *ids[: max_length - 2], self.sep_id]

    @property
    def token_strings(self) -> dict[int, str]:
        """Each token's string, by id."""
        return _token_strings(self.file)


@lru_cache(maxsize=2)
def _token_strings(file: Path) -> dict[int, str]:
    return {token: label for label, token in load_tokenizer(file).get_vocab().items()}


@lru_cache(maxsize=2)
def _is_like_bert(file: Path) -> bool:
    tokenizer = load_tokenizer(file)
    return (
        isinstance(tokenizer.normalizer, normalizers.BertNormalizer)
        and isinstance(tokenizer.pre_tokenizer, pre_tokenizers.BertPreTokenizer)
        and all(added.special for added in tokenizer.get_added_tokens_decoder().values())
    )
