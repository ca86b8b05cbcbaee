"""An encoder's tokenizer, for workers, which import neither torch nor transformers."""

from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer

from kgmodels.tokens import load_tokenizer
from tasks.stage import Output


@dataclass(frozen=True)
class Tokens:
    """What a worker needs of a fetched encoder."""

    file: Path
    positions: int
    opening: int
    closing: int

    @classmethod
    def of(cls, encoder: Output) -> "Tokens":
        facts = encoder.manifest.facts
        return cls(encoder.path / "tokenizer.json", facts["positions"], *facts["ends"])

    @property
    def tokenizer(self) -> Tokenizer:
        return load_tokenizer(self.file)

    def framed(self, ids: list[int], max_length: int) -> list[int]:
        """The ids between the opening and closing symbols, cut to fit."""
        return [self.opening, *ids[: max_length - 2], self.closing]

    def label(self, token: int) -> str:
        return self.tokenizer.id_to_token(token) or ""
