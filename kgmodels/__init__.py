"""Models, their trainer and their metrics: the part of kgloom that runs on a GPU node.

Its public names are `load`, the methods of what that returns, and `BadInput`.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from kgmodels.errors import BadInput

if TYPE_CHECKING:
    from kgmodels.inference.predictor import Predictor

__all__ = ["BadInput", "load"]


def load(folder: str | os.PathLike[str], *, train_only: bool = False) -> "Predictor":
    """Open an export or a model folder.

    Args:
        folder: What `kgloom export` or a training wrote.
        train_only: Use only the training triples as evidence, as evaluation does.

    Returns:
        A model with the methods `predict`, `score` and `encode`.

    Raises:
        BadInput: The folder is no model's, is damaged, or is of a newer format.
    """
    from kgmodels.inference.predictor import Predictor  # Imports torch, which most commands do without.

    return Predictor(Path(folder), train_only=train_only)
