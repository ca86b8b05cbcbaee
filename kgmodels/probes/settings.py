"""The settings of the fine-tuned tasks."""

from dataclasses import dataclass
from typing import Literal

from kgmodels.base.settings import GradientCheckpointing, TrainingSettings, setting


@dataclass(frozen=True, kw_only=True)
class FineTuningSettings(TrainingSettings):
    """The settings that all fine-tuned tasks share."""

    epochs: int = setting(3, ge=1)
    batch_size: int = setting(32, ge=1)
    learning_rate: float = setting(5e-5, gt=0)
    schedule: Literal["constant", "linear"] = "linear"
    warmup: float = setting(0.1, ge=0, lt=1)
    max_length: int = setting(128, ge=16)
    dropout: float | None = setting(None, ge=0, lt=1)
    gradient_checkpointing: GradientCheckpointing = "auto"
    freeze_words: bool = False
    repeats: int = setting(3, ge=1)
    max_examples: int | None = setting(None, ge=1)


@dataclass(frozen=True, kw_only=True)
class MentionSettings(FineTuningSettings):
    """The settings of the tasks with marked mentions."""

    pooling: Literal["markers", "first"] = "markers"
    entity_nodes: bool = True


@dataclass(frozen=True, kw_only=True)
class FewShotSettings(MentionSettings):
    """The settings of few-shot relation classification."""

    epochs: int = setting(1, ge=1)
    batch_size: int = setting(4, ge=1)
    ways: int = setting(5, ge=2)
    shots: int = setting(1, ge=1)
    training_episodes: int = setting(2000, ge=1)
    episodes: int = setting(2000, ge=1)


@dataclass(frozen=True, kw_only=True)
class QuestionSettings(FineTuningSettings):
    """The settings of extractive question answering."""

    epochs: int = setting(2, ge=1)
    max_length: int = setting(384, ge=16)
    stride: int = setting(128, ge=1)
    max_answer_tokens: int = setting(30, ge=1)
    distractors: int = setting(0, ge=0)


@dataclass(frozen=True, kw_only=True)
class OpenDomainSettings(QuestionSettings):
    """The settings of question answering over retrieved paragraphs."""

    paragraphs: Literal["corpus", "pooled"] = "corpus"
    retrieved: int = setting(10, ge=1, le=1000)
    distractors: int = setting(2, ge=1)
