"""Embedding tables that start from a trained TransE."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import normalize

SPARE_SCALE = 0.1


def transe_tables(inputs: Mapping[str, Path]) -> tuple[Tensor, Tensor]:
    """Return the entity embeddings [E, D] and relation embeddings [R, D] of the `start` model."""
    weights = load_file(inputs["start"] / "heads.safetensors")
    return normalize(weights["entities"]), weights["relations"]


@torch.no_grad()
def copy_columns(table: Tensor, start: Tensor) -> None:
    """Copy as many of `start`'s columns as fit into a random table, and shrink the table's other columns."""
    width = min(table.shape[1], start.shape[1])
    table *= SPARE_SCALE
    table[:, :width] = start[:, :width]
