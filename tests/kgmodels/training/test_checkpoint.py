import copy

import pytest
import torch
from safetensors.torch import load_file, save_file

from kgmodels.training.checkpoint import Progress, load_checkpoint, save_checkpoint

PROGRESS = Progress(7, {"train_loss": [[5, 0.5]]}, [{"margin": 0.25}])


def untrained(width=50):
    model = torch.nn.Linear(width, 4)
    return model, [torch.optim.AdamW(model.parameters())]


@pytest.fixture
def saved(tmp_path):
    model, optimisers = untrained()
    model(torch.ones(50)).sum().backward()
    optimisers[0].step()
    save_checkpoint(file := tmp_path / "checkpoint.safetensors", PROGRESS, model, optimisers)
    return file, model


@pytest.mark.parametrize("is_format_1", [False, True])
def test_an_intact_checkpoint_is_restored(saved, is_format_1):
    file, trained = saved
    if is_format_1:
        metadata = {"curves": '{"train_loss": [[5, 0.5]]}', "recent": '[{"margin": 0.25}]', "later": "?"}
        save_file(load_file(file), file, metadata)
    model, optimisers = untrained()
    assert load_checkpoint(file, model, optimisers) == PROGRESS
    torch.testing.assert_close(model.state_dict(), trained.state_dict(), rtol=0, atol=0)
    assert optimisers[0].state[model.weight]["step"] == 1


@pytest.mark.parametrize(
    ("harm", "width"),
    [
        (lambda content: b"", 50),
        (lambda content: content[:-100], 50),
        (lambda content: bytes(len(content)), 50),
        (lambda content: content[:-100] + bytes(100), 50),
        (lambda content: content, 51),
    ],
)
def test_a_damaged_checkpoint_is_named_and_changes_nothing(saved, caplog, harm, width):
    file, _ = saved
    file.write_bytes(harm(file.read_bytes()))
    model, optimisers = untrained(width)
    before = copy.deepcopy(model.state_dict())
    assert load_checkpoint(file, model, optimisers) == Progress()
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert not optimisers[0].state and f"{file} is damaged" in caplog.text
