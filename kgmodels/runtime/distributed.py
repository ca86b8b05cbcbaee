"""Data parallelism under `torchrun`, with one device for each process. A single process works too."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

RENDEZVOUS_FILE = "KGMODELS_RENDEZVOUS"
"""The variable that names the rendezvous file. torch's default TCP store listens on every interface."""
TIMEOUT = timedelta(hours=6)
BUCKET_SIZE = 1 << 24

Item = TypeVar("Item")


@contextmanager
def process_group() -> Iterator[None]:
    """Join the job's process group for the duration of the block, if there is more than one process."""
    size = int(os.environ.get("WORLD_SIZE", 1))
    if size == 1:
        yield
        return
    if has_gpus := torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    distributed.init_process_group(
        "cpu:gloo,cuda:nccl" if has_gpus else "gloo",
        store=distributed.FileStore(os.environ[RENDEZVOUS_FILE], size)
        if RENDEZVOUS_FILE in os.environ
        else None,
        rank=int(os.environ["RANK"]),
        world_size=size,
        timeout=TIMEOUT,
    )
    yield
    distributed.barrier()
    distributed.destroy_process_group()


def world_size() -> int:
    """Return the number of processes."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    """Return this process's index."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def is_main_process() -> bool:
    """Return whether this is the process that reports progress and writes files."""
    return rank() == 0


def shard(items: Sequence[Item]) -> Sequence[Item]:
    """Return this process's share of the items. Nothing is padded, so no item is processed twice."""
    return items[rank() :: world_size()]


def all_gather(value: Item) -> list[Item]:
    """Return every process's value, in rank order. All processes must call it."""
    if world_size() == 1:
        return [value]
    values: list[Any] = [None] * world_size()
    distributed.all_gather_object(values, value)
    return values


def unshard(own: Sequence[Item]) -> list[Item]:
    """Join every process's results for its `shard`, in the items' order. All processes must call it."""
    shares = all_gather(own)
    return [shares[index % len(shares)][index // len(shares)] for index in range(sum(map(len, shares)))]


def from_main_process(value: Item) -> Item:
    """Return the main process's value. All processes must call it."""
    values = [value]
    if world_size() > 1:
        distributed.broadcast_object_list(values, src=0)
    return values[0]


def all_reduce(tensor: Tensor) -> Tensor:
    """Sum a tensor over all processes, in place."""
    if world_size() > 1:
        for bucket in tensor.view(-1).split(BUCKET_SIZE):
            distributed.all_reduce(bucket)
    return tensor


def all_reduce_gradients(dense: Sequence[nn.Parameter], sparse: Sequence[nn.Parameter]) -> None:
    """Sum the gradients over all processes, in place."""
    # DistributedDataParallel needs a backward pass from every process in every step, and all parameters on
    # one device. Here a small batch leaves some processes idle, and a sparse table may stay on the CPU, so
    # DDP would add dummy batches and still need this function for the tables.
    if world_size() == 1:
        return
    is_used = all_reduce(torch.tensor([weight.grad is not None for weight in dense], dtype=torch.int32))
    if used := [weight for weight, uses in zip(dense, is_used.tolist(), strict=True) if uses]:
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in used]
        total = all_reduce(nn.utils.parameters_to_vector(gradients))
        for weight, gradient in zip(used, total.split([weight.numel() for weight in used]), strict=True):
            weight.grad = gradient.view_as(weight)
    for table in sparse:
        if found := _gather_sparse_gradients(table):
            table.grad = sum(found[1:], found[0])


def _gather_sparse_gradients(table: nn.Parameter) -> list[Tensor]:
    """Return each process's gradient of a table [N, D], if it has one. The rows stay on their device."""
    own = None if table.grad is None else table.grad.coalesce()
    count = 0 if own is None else len(own.values())
    counts = all_reduce(count * (torch.arange(world_size()) == rank())).tolist()
    if not any(counts):
        return []
    # A collective needs the same shape from every process.
    rows = torch.zeros(max(counts), dtype=torch.long, device=table.device)
    values = table.new_zeros(max(counts), table.shape[1])
    if own is not None:
        rows[:count], values[:count] = own.indices()[0], own.values()
    return [
        torch.sparse_coo_tensor(
            their_rows[None, :size],
            their_values[:size],
            table.shape,
            is_coalesced=True,
            check_invariants=False,
        )
        for their_rows, their_values, size in zip(_gather(rows), _gather(values), counts, strict=True)
        if size
    ]


def _gather(tensor: Tensor) -> list[Tensor]:
    tensors = [torch.empty_like(tensor) for _ in range(world_size())]
    distributed.all_gather(tensors, tensor)
    return tensors
