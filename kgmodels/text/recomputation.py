"""Gradient checkpointing: a layer keeps only its input, and is computed again in the backward pass."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from kgmodels.runtime.memory import would_crowd

ACTIVATION_BYTES = 38
"""What a layer keeps for each dimension of each token, in half precision. fp32 takes up to twice as much."""


def is_too_large_to_keep(vectors: Tensor, layers: int) -> bool:
    """Estimate whether the activations of input embeddings [..., H] would crowd their GPU's memory."""
    size = ACTIVATION_BYTES * layers * vectors.numel()
    return would_crowd(vectors.device, size if torch.is_autocast_enabled("cuda") else 2 * size)


def recomputed(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function, checkpointed. Its second run repeats the first one's dropout."""
    return partial(checkpoint, function, use_reentrant=False)


@contextmanager
def recomputing(layers: Sequence[nn.Module]) -> Iterator[None]:
    """Checkpoint the calls of these layers within the block. transformers' own switch is for a whole run."""
    for layer in layers:
        vars(layer)["forward"] = recomputed(layer.forward)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["forward"]
