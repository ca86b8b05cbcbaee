"""Moving arrays to a device without making the CPU wait for the work that a GPU has queued."""

import numpy as np
import torch
from torch import Tensor

HOST_ARRAY = "host_array"
"""The attribute in which an uploaded tensor keeps the array that it was made from."""


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """Return an array as a tensor on the device. A GPU gets it from pinned memory, with no wait."""
    tensor = torch.from_numpy(array)
    if device.type != "cuda":
        return tensor.to(device)
    tensor = tensor.pin_memory().to(device, non_blocking=True)
    setattr(tensor, HOST_ARRAY, array)
    return tensor


def on_host(tensor: Tensor) -> np.ndarray:
    """Return a tensor's values. One from `upload` is not read back, so it must not have been changed."""
    array = getattr(tensor, HOST_ARRAY, None)
    return tensor.cpu().numpy() if array is None else array


def indices_of(tensor: Tensor, value: int = True) -> tuple[Tensor, ...]:
    """Return the indices at which a batch's tensor has a value, to index with in place of a mask.

    Indexing by a mask makes the CPU wait until the GPU has counted the mask's cells.
    """
    return upload(np.stack(np.nonzero(on_host(tensor) == value)), tensor.device).unbind()
