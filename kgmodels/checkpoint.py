"""A training's state in one safetensors file. Random draws follow from the step, so none are stored."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.optim import Optimizer


def save_checkpoint(path: Path, step: int, model: nn.Module, optimisers: Sequence[Optimizer]) -> None:
    tensors = {"step": torch.tensor(step)}
    # Unlike state_dict, this names tied weights once, as safetensors demands.
    tensors |= {f"model/{name}": parameter.detach() for name, parameter in model.named_parameters()}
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
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.copy_(tensors[f"model/{name}"])
    for number, optimiser in enumerate(optimisers):
        state: dict[int, dict[str, Any]] = defaultdict(dict)
        for key, value in tensors.items():
            if key.startswith(f"{number}/"):
                _, index, name = key.split("/")
                # SparseAdam counts its steps in a plain integer.
                state[int(index)][name] = value.clone() if value.is_floating_point() else int(value)
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return int(tensors["step"])
