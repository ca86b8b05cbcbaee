"""A training's state in one safetensors file. Random draws follow from the step, so none are stored."""

import json
import logging
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from kgmodels.runtime.durable import publish
from kgmodels.training.loss_scaling import LossScale

BATCH_STATISTICS = (".running_mean", ".running_var", ".num_batches_tracked")

log = logging.getLogger("kgloom")


@dataclass
class Progress:
    """How far a training has come, and its loss curves so far."""

    step: int = 0
    curves: dict[str, list[list[float]]] = field(default_factory=dict)
    recent: list[dict[str, float]] = field(default_factory=list)
    """The losses since the curves' last point."""
    micro_batch_limit: int | None = None
    """What the micro-batch was lowered to, if the GPU ran out of memory."""
    loss_scale: LossScale = field(default_factory=LossScale)
    """Only fp16 uses it."""


def batch_statistics(model: nn.Module) -> dict[str, Tensor]:
    """Return the buffers that a forward pass changes in training."""
    return {name: value for name, value in model.named_buffers() if name.endswith(BATCH_STATISTICS)}


def _learned(model: nn.Module) -> dict[str, Tensor]:
    # Unlike state_dict, this names tied weights once, as safetensors demands.
    weights = {name: value for name, value in model.named_parameters() if value.requires_grad}
    return {f"model/{name}": value.detach() for name, value in (weights | batch_statistics(model)).items()}


def _checksum(tensors: dict[str, Tensor]) -> str:
    """Return a CRC-32 of the tensors' bytes. safetensors checks only the file's header and its length."""
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"


def save_checkpoint(
    path: Path, progress: Progress, model: nn.Module, optimisers: Sequence[Optimizer]
) -> None:
    """Write the weights, the optimisers' state and the progress. A crash leaves the previous checkpoint."""
    tensors = {"step": torch.tensor(progress.step)} | _learned(model)
    for number, optimiser in enumerate(optimisers):
        for parameter, state in optimiser.state_dict()["state"].items():
            tensors |= {
                f"{number}/{parameter}/{name}": torch.as_tensor(value) for name, value in state.items()
            }
    tensors = {name: value.cpu() for name, value in tensors.items()}
    metadata = {name: json.dumps(value) for name, value in asdict(progress).items() if name != "step"}
    # One fixed name, so that repeated kills do not pile up half-written checkpoints.
    temporary = path.with_suffix(".partial")
    save_file(tensors, temporary, metadata | {"crc32": _checksum(tensors)})
    publish(temporary, path)


def load_checkpoint(path: Path, model: nn.Module, optimisers: Sequence[Optimizer]) -> Progress:
    """Restore the model and the optimisers, and return the progress.

    A damaged checkpoint is named in a warning and changes nothing, so the training starts from step 0.
    """
    learned = _learned(model)
    try:
        tensors, progress = _read(path, learned)
    except (SafetensorError, ValueError, KeyError):
        log.warning("The checkpoint %s is damaged, so the training starts again.", path)
        return Progress()
    for name, value in learned.items():
        value.copy_(tensors[name])
    for number, optimiser in enumerate(optimisers):
        state: dict[int, dict[str, Any]] = defaultdict(dict)
        for key, value in tensors.items():
            if key.startswith(f"{number}/"):
                _, index, name = key.split("/")
                # SparseAdam counts its steps in a plain integer.
                state[int(index)][name] = value.clone() if value.is_floating_point() else int(value)
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return progress


def _read(path: Path, learned: dict[str, Tensor]) -> tuple[dict[str, Tensor], Progress]:
    tensors = load_file(path)
    with safe_open(path, "pt") as file:
        metadata = file.metadata() or {}
    # Format 1 has no checksum.
    if "crc32" in metadata and metadata["crc32"] != _checksum(tensors):
        raise ValueError("wrong checksum")
    if any(tensors[name].shape != value.shape for name, value in learned.items()):
        raise ValueError("another model's weights")
    curves, recent = (json.loads(metadata[name]) for name in ("curves", "recent"))
    # Format 1 has neither of these.
    limit = json.loads(metadata.get("micro_batch_limit", "null"))
    loss_scale = LossScale(**json.loads(metadata.get("loss_scale", "{}")))
    return tensors, Progress(int(tensors["step"]), curves, recent, limit, loss_scale)
