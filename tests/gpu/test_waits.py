"""The pretend device itself, and how often a training makes the CPU wait for it."""

import math
from dataclasses import replace

import pytest
import torch

from benchmarks.gpu import TINY, MadeUp, build
from kgmodels.data.parquet import read_table
from kgmodels.training.trainer import Trainer
from tests.support.graph_models import TRAIN, build_model, table
from tests.support.pretend_gpu import pretend_gpu


@pytest.mark.parametrize(
    "fault",
    [
        lambda on_gpu: on_gpu + torch.ones(3),
        lambda on_gpu: on_gpu.numpy(),
        lambda on_gpu: torch.ones(3)[on_gpu.long()],
        lambda on_gpu: torch.cat([on_gpu, torch.ones(3)]),
        lambda on_gpu: torch.rand(3, device=on_gpu.device, generator=torch.Generator()),
    ],
)
def test_the_pretend_device_refuses_what_cuda_refuses(fault):
    with pretend_gpu():
        fault(torch.ones(3))
        with pytest.raises((RuntimeError, TypeError), match=r"device|cuda"):
            fault(torch.ones(3, device="cuda"))


def test_the_pretend_device_has_cudas_autocast_and_leaves_the_cpus_as_it_was():
    def types(device):
        with torch.autocast(device, torch.bfloat16):
            product = torch.ones(2, 2, device=device) @ torch.ones(2, 2, device=device)
            return product.dtype, product.exp().dtype

    with pretend_gpu():
        assert types("cuda") == (torch.bfloat16, torch.float32)
    assert types("cpu") == (torch.bfloat16, torch.bfloat16) and not torch.cuda.is_available()


def waits_in_a_step(gpu, model, examples, rows, size):
    model.settings = replace(model.settings, micro_batch_size=size)
    trainer = Trainer(model, examples, 0, lambda event: None)
    batches = trainer.prepare(rows, 1)
    assert len(batches.micro_batches) == math.ceil(len(rows) / size)
    gpu.waits.clear()
    trainer.step(batches, 1, 1.0)
    return gpu.waits.copy()


def assert_no_wait_for_each_micro_batch(gpu, model, examples, rows):
    whole, in_pieces = (waits_in_a_step(gpu, model, examples, rows, size) for size in (len(rows), 2))
    assert whole and in_pieces == whole


@pytest.mark.parametrize("name", ["transe", "complex", "kgbert", "kgbert-relation", "kepler"])
def test_a_graph_models_micro_batches_are_queued_without_a_wait(tmp_path, encoders, name):
    with pretend_gpu() as gpu:
        model = build_model(name, tmp_path, encoders["bert"], device="cuda")
        assert_no_wait_for_each_micro_batch(gpu, model, tmp_path / "examples", table(TRAIN))


@pytest.mark.parametrize("name", ["wklm", "mlm", "colake"])
def test_a_corpus_models_micro_batches_are_queued_without_a_wait(tmp_path, name):
    with pretend_gpu() as gpu:
        model, examples = build(name, MadeUp(tmp_path, TINY), {"device": "cuda"})
        rows = read_table(examples / model.examples(model.settings).table)
        assert_no_wait_for_each_micro_batch(gpu, model, examples, rows)


def test_training_keeps_away_from_cudnn_attention(tmp_path):
    torch.backends.cuda.enable_cudnn_sdp(True)
    with pretend_gpu():
        Trainer(build_model("transe", tmp_path, device="cuda"), tmp_path / "examples", 0, lambda event: None)
    assert not torch.backends.cuda.cudnn_sdp_enabled()
    assert torch.backends.cuda.mem_efficient_sdp_enabled()
