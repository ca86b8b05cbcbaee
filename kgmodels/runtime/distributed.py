"""The processes of one job under `torchrun`, each on its own device. A lone process is a group of one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

RENDEZVOUS_FILE = "KGMODELS_MEETING"
"""Names a file through which the processes find each other. torch's own store listens on every interface."""
TIMEOUT = timedelta(hours=6)
BUCKET_NUMBERS = 1 << 24

Item = TypeVar("Item")


@contextmanager
def process_group() -> Iterator[None]:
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


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def number() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def is_first() -> bool:
    """It alone reports and writes."""
    return number() == 0


def own(items: Sequence[Item]) -> Sequence[Item]:
    """This process's share. Nothing is padded, so no item is done twice."""
    return items[number() :: count()]


def gathered(value: Item) -> list[Item]:
    """Every process's value, in their order. All must call it."""
    if count() == 1:
        return [value]
    values: list[Any] = [None] * count()
    distributed.all_gather_object(values, value)
    return values


def add_up(tensor: Tensor) -> Tensor:
    """In place, the sum over the processes."""
    if count() > 1:
        for bucket in tensor.view(-1).split(BUCKET_NUMBERS):
            distributed.all_reduce(bucket)
    return tensor


def add_up_gradients(dense: Sequence[nn.Parameter], sparse: Sequence[nn.Parameter]) -> None:
    """Unlike DistributedDataParallel, this allows idle processes, unused weights and tables on the CPU."""
    if count() == 1:
        return
    is_used = add_up(torch.tensor([weight.grad is not None for weight in dense], dtype=torch.int32))
    if used := [weight for weight, uses in zip(dense, is_used.tolist(), strict=True) if uses]:
        pieces = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in used]
        total = add_up(nn.utils.parameters_to_vector(pieces))
        for weight, piece in zip(used, total.split([weight.numel() for weight in used]), strict=True):
            weight.grad = piece.view_as(weight)
    for table in sparse:
        shares = gathered(None if table.grad is None else table.grad.coalesce().cpu())
        if found := [share for share in shares if share is not None]:
            table.grad = sum(found[1:], found[0]).to(table.device)
