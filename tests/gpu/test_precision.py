"""fp16 with loss scaling."""

import math

import pytest
import torch

from kgmodels.errors import BadInput
from kgmodels.runtime.devices import choose_precision
from kgmodels.training import loss_scaling
from kgmodels.training.loss_scaling import INITIAL_SCALE, LossScale
from kgmodels.training.trainer import Trainer
from tests.support.graph_models import TRAIN, build_model, table
from tests.support.pretend_gpu import pretend_gpu


def trainer_of(folder, precision, **values):
    model = build_model("dkrl", folder, device="cuda", precision=precision, **values)
    return Trainer(model, folder / "examples", 0, lambda event: None)


def gradients_at_the_step(trainer):
    found = {}

    def record():
        found.update({name: p.grad.to_dense().cpu() for name, p in trainer.model.named_parameters()})

    trainer.model.clip = record
    trainer.step(trainer.prepare(table(TRAIN), 1), 1, 1.0)
    return found


@pytest.mark.parametrize(("has_bf16", "expected"), [(True, "bf16"), (False, "fp16")])
def test_auto_takes_fp16_on_a_card_without_bf16_and_never_on_a_cpu(has_bf16, expected):
    with pretend_gpu(has_bf16=has_bf16):
        assert choose_precision("auto", "cuda") == expected
        assert choose_precision("auto", "cpu") != "fp16"


def test_an_overflowing_step_is_made_again_and_has_the_gradients_of_fp32(tmp_path):
    with pretend_gpu():
        expected = gradients_at_the_step(trainer_of(tmp_path, "fp32", norm="l2"))
        trainer = trainer_of(tmp_path, "fp16", norm="l2")
        trainer.progress.loss_scale.factor = 2.0**24
        found = gradients_at_the_step(trainer)
    assert 1 < trainer.progress.loss_scale.factor < 2.0**24
    assert expected["encoder.words.weight"].any()
    for name, gradient in expected.items():
        assert (found[name] - gradient).norm() < 0.02 * gradient.norm(), name


def test_scaling_saves_gradients_that_fp16_would_round_to_zero(tmp_path):
    def tiny_gradient(factor):
        trainer = trainer_of(tmp_path, "fp16")
        trainer.progress.loss_scale.factor = factor
        trainer.model.register_forward_hook(lambda _, __, losses: {k: 1e-8 * v for k, v in losses.items()})
        return gradients_at_the_step(trainer)["first.weight"]

    with pretend_gpu():
        assert not tiny_gradient(1.0).any() and tiny_gradient(INITIAL_SCALE).any()


@pytest.mark.parametrize("bad", [math.inf, math.nan])
def test_an_overflow_in_a_sparse_table_alone_counts(bad):
    dense, sparse = torch.nn.Parameter(torch.ones(2)), torch.nn.Parameter(torch.ones(2, 2))
    dense.grad, sparse.grad = torch.ones(2), torch.tensor([[0, 0], [1, bad]]).to_sparse(1)
    scale = LossScale(8.0, 5)
    assert not scale.unscale([dense, sparse]) and scale == LossScale(4.0, 0)


def test_gradients_that_overflow_at_every_scale_end_the_training(tmp_path):
    with pretend_gpu():
        trainer = trainer_of(tmp_path, "fp16")
        trainer.progress.loss_scale.factor = 4.0
        trainer.model.relations.register_hook(lambda gradient: gradient * math.inf)
        with pytest.raises(BadInput, match=r"overflow fp16 at step 1.*precision to fp32"):
            gradients_at_the_step(trainer)


def test_the_scale_grows_and_a_resumed_training_goes_on_with_it(tmp_path, monkeypatch):
    monkeypatch.setattr(loss_scaling, "GROWTH_INTERVAL", 2)

    def trained(file, steps):
        trainer = trainer_of(tmp_path, "fp16", max_steps=steps)
        trainer.progress.loss_scale.factor = 4.0
        trainer.train(tmp_path / file, checkpoint_seconds=0)
        return trainer.progress.loss_scale, {k: v.cpu() for k, v in trainer.model.state_dict().items()}

    with pretend_gpu():
        whole, _, resumed = trained("whole", 5), trained("broken", 3), trained("broken", 5)
    assert whole[0] == resumed[0] == LossScale(16.0, 1)
    torch.testing.assert_close(resumed[1], whole[1], rtol=0, atol=0)
