"""The base of the graph models that read text as plain word vectors."""

from typing import Any

from kgmodels.base.graph_model import GraphModel
from kgmodels.base.model import EncoderKind
from kgmodels.text.word_vectors import WordTable


class WordModel(GraphModel):
    encoder: WordTable

    @classmethod
    def encoder_kind(cls, settings: Any) -> EncoderKind:
        return "words"

    def sparse_group(self) -> dict[str, Any]:
        rate = self.settings.word_learning_rate or self.settings.learning_rate
        return {"params": [self.encoder.words.weight], "lr": rate}
