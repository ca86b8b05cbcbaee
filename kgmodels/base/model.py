"""What the trainer and the evaluator need of a model."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from kgmodels.base.settings import TextSettings, TrainingSettings
from kgmodels.data.example_specs import Examples

Arrays = dict[str, np.ndarray]
Batch = dict[str, Tensor]
EncoderKind = Literal["encoder", "frozen", "words"] | None


class EntityVectors(NamedTuple):
    """Input vectors [entities, width], and each id's row."""

    rows: dict[str, int]
    vectors: np.ndarray


class Training(Protocol):
    """What a training job offers its model."""

    examples: Path
    seed: int

    def run(self, model: "Model", part: str = "") -> dict[str, Any]:
        """Trains the model, or a named part of it, with the one trainer. Returns facts about that."""

    def progress(self, unit: str, total: int) -> Callable[[int], None]:
        """For other long work. The function takes the amount just done."""


class Model(nn.Module):
    """The base of every model. `kgmodels.registry` names its subclasses."""

    Settings: ClassVar[type[Any]]
    tasks: ClassVar[tuple[str, ...]]
    """The tasks on which it is evaluated."""
    other_tasks: ClassVar[tuple[str, ...]] = ()
    """Those that it answers on request."""
    columns: ClassVar[tuple[str, ...]]
    """The columns of its examples that training reads."""
    data_tables: ClassVar[tuple[str, ...]] = ()
    """Tables beside the examples that it needs for good. They are copied into the model folder."""
    starts_from: ClassVar[str | None] = None
    """The kind of trained model that its setting `start` must name."""
    optimiser: ClassVar[Literal["adamw", "adagrad"]] = "adamw"
    is_trained: ClassVar[bool] = True
    """If not, it needs no data."""
    has_mention_head: ClassVar[bool] = False
    """Whether `score` has a head of its own for a mention's truth, by which it then completes facts."""

    def __init__(self, settings: Any, encoder: Any, data_folder: Path) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = encoder

    @classmethod
    def encoder_kind(cls, settings: Any) -> EncoderKind:
        """Whether `encoder` is an `Encoder`, a `FrozenEncoder`, a `WordTable` or None."""
        return "encoder" if isinstance(settings, TextSettings) else None

    @classmethod
    def examples(cls, settings: Any) -> Examples:
        raise NotImplementedError

    def initialise(self, inputs: Mapping[str, Path]) -> None:
        """Readies a training, given the folders `examples`, `encoder` and `start`. Loading skips it."""

    def fit(self, training: Training) -> dict[str, Any]:
        return training.run(self) if isinstance(self.settings, TrainingSettings) else {"steps": 0}

    def restore(self, weights: dict[str, Tensor]) -> None:
        self.load_state_dict(weights)

    @property
    def pooling(self) -> str:
        """How its encoder's vectors make one for a whole text: `first` or `mean`."""
        return getattr(self.settings, "pooling", "mean")

    def embeddings(self) -> Tensor | None:
        """The vectors that it has learned for the entities of its first vocabulary, if any."""
        return None

    def as_text_encoder(self) -> tuple[Any, EntityVectors | None]:
        """Its `Encoder`, reading plain text as the model would; and its entity nodes. This uses it up."""
        return self.encoder, None

    def to_device(self, device: torch.device | str) -> None:
        self.to(device)

    def clip(self) -> None:
        """Limits gradients in the model's own way, before a step."""

    def sparse_group(self) -> dict[str, Any] | None:
        """Tables with sparse gradients, as an optimiser's parameter group."""
        return None

    def collate(self, rows: pa.Table, rng: np.random.Generator) -> Arrays:
        """A training batch. For each part X of the loss, `X_labels` has one row per target."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Each part of the loss, summed over its targets. The trainer takes the means and adds them."""
        raise NotImplementedError

    def score(self, rows: pa.Table) -> Tensor:
        """Answers a task's queries, with one score or one row of scores each. Higher is likelier."""
        raise NotImplementedError

    def tensors(self, arrays: Arrays) -> Batch:
        device = next(self.parameters()).device
        return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
