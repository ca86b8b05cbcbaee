"""A training's state in one safetensors file. Random draws follow from the step, so none are stored."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.optim import Optimizer

BATCH_STATISTICS = (".running_mean", ".running_var", ".num_batches_tracked")


def _learned(model: nn.Module) -> dict[str, torch.Tensor]:
    # Unlike state_dict, this names tied weights once, as safetensors demands.
    weights = {name: value for name, value in model.named_parameters() if value.requires_grad}
    statistics = {name: value for name, value in model.named_buffers() if name.endswith(BATCH_STATISTICS)}
    return {f"model/{name}": value.detach() for name, value in (weights | statistics).items()}


def save_checkpoint(path: Path, step: int, model: nn.Module, optimisers: Sequence[Optimizer]) -> None:
    tensors = {"step": torch.tensor(step)}
    tensors |= _learned(model)
    for number, optimiser in enumerate(optimisers):
        for parameter, state in optimiser.state_dict()["state"].items():
            tensors |= {
                f"{number}/{parameter}/{name}": torch.as_tensor(value) for name, value in state.items()
            }
    temporary = path.with_suffix(".partial")
    save_file(tensors, temporary)
    temporary.replace(path)


def load_checkpoint(path: Path, model: nn.Module, optimisers: Sequence[Optimizer]) -> int:
    """Restores the state, and returns the number of steps done."""
    tensors = load_file(path)
    for name, value in _learned(model).items():
        value.copy_(tensors[name])
    for number, optimiser in enumerate(optimisers):
        state: dict[int, dict[str, Any]] = defaultdict(dict)
        for key, value in tensors.items():
            if key.startswith(f"{number}/"):
                _, index, name = key.split("/")
                # SparseAdam counts its steps in a plain integer.
                state[int(index)][name] = value.clone() if value.is_floating_point() else int(value)
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return int(tensors["step"])
