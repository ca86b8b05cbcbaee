"""A training's state in one safetensors file. Random draws follow from the step, so none are stored."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn
from torch.optim import Optimizer

BATCH_STATISTICS = (".running_mean", ".running_var", ".num_batches_tracked")


@dataclass
class Progress:
    step: int = 0
    curves: dict[str, list[list[float]]] = field(default_factory=dict)
    recent: list[dict[str, float]] = field(default_factory=list)
    """The losses since the curves' last point."""


def _learned(model: nn.Module) -> dict[str, torch.Tensor]:
    # Unlike state_dict, this names tied weights once, as safetensors demands.
    weights = {name: value for name, value in model.named_parameters() if value.requires_grad}
    statistics = {name: value for name, value in model.named_buffers() if name.endswith(BATCH_STATISTICS)}
    return {f"model/{name}": value.detach() for name, value in (weights | statistics).items()}


def save_checkpoint(
    path: Path, progress: Progress, model: nn.Module, optimisers: Sequence[Optimizer]
) -> None:
    tensors = {"step": torch.tensor(progress.step)}
    tensors |= _learned(model)
    for number, optimiser in enumerate(optimisers):
        for parameter, state in optimiser.state_dict()["state"].items():
            tensors |= {
                f"{number}/{parameter}/{name}": torch.as_tensor(value) for name, value in state.items()
            }
    temporary = path.with_suffix(".partial")
    save_file(
        tensors, temporary, {"curves": json.dumps(progress.curves), "recent": json.dumps(progress.recent)}
    )
    temporary.replace(path)


def load_checkpoint(path: Path, model: nn.Module, optimisers: Sequence[Optimizer]) -> Progress:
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
    with safe_open(path, "pt") as file:
        notes = {name: json.loads(text) for name, text in (file.metadata() or {}).items()}
    return Progress(int(tensors["step"]), **notes)
