"""The base class of the graph models that read text as word vectors."""

from typing import Any

from kgmodels.base.graph_model import GraphModel
from kgmodels.base.model import EncoderKind
from kgmodels.text.word_vectors import WordTable


class WordModel(GraphModel):
    """A graph model whose encoder is a table of word vectors, trained with sparse gradients."""

    encoder: WordTable

    @classmethod
    def encoder_kind(cls, settings: Any) -> EncoderKind:
        return "words"

    def sparse_group(self) -> dict[str, Any]:
        learning_rate = self.settings.word_learning_rate or self.settings.learning_rate
        return {"params": [self.encoder.words.weight], "lr": learning_rate}
