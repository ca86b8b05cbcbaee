import pytest
import torch

from tests.support.graph_models import BASELINES, build_model, collate, mean_losses, on_cpu, perturbed


@pytest.mark.parametrize("source", ["own", "shared"])
@pytest.mark.parametrize(
    ("name", "values"),
    [(name, {}) for name in BASELINES] + [("rgcn", {"decomposition": "block", "layers": 2})],
    ids=str,
)
def test_bf16_gives_nearly_the_same_loss_and_every_weight_a_gradient(tmp_path, name, values, source):
    settings = on_cpu(name, dimension=6, filters=4, negatives=3, negative_source=source, **values)
    model = perturbed(build_model(name, tmp_path, **settings))
    batch = collate(model)
    with torch.autocast("cpu", torch.bfloat16):
        halved, sums = mean_losses(model, batch), model(model.tensors(batch))
    assert halved == pytest.approx(mean_losses(model, batch), rel=0.05)
    sum(sums.values()).backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
