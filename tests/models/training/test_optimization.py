import copy

import pytest
import torch

from e2vts.models.networks.layers import Conv
from e2vts.models.training import optimization
from e2vts.models.training.optimization import OptimizationLoop


def compute_squared_error(network, batch):
    return (network(batch[0]) - batch[1]).square().mean()


@pytest.fixture
def create_loop(monkeypatch):
    monkeypatch.setattr(optimization, "select_compute_dtype", lambda _: torch.float32)
    torch.manual_seed(0)
    network = torch.nn.Sequential(Conv({"input": 3, "output": 4}, "input", "output", norm=False))
    return lambda: OptimizationLoop(copy.deepcopy(network), compute_squared_error, 1.0, torch.device("cpu"))


def test_accumulating_unequal_parts_equals_one_large_batch(create_loop):
    batch = torch.randn(7, 3, 4, 4), torch.randn(7, 4, 4, 4)
    whole = create_loop()
    accumulated = create_loop()
    for _ in range(3):
        whole.step(batch, 0)
        for part in (tuple(tensor[:2] for tensor in batch), tuple(tensor[2:] for tensor in batch)):
            accumulated.accumulate_gradient(part, weight=len(part[0]))
        accumulated.update_weights(0)
    torch.testing.assert_close(accumulated.network.state_dict(), whole.network.state_dict())
    assert not torch.allclose(whole.network[0].conv.weight, create_loop().network[0].conv.weight, atol=1e-3)


def test_a_gradient_that_overflows_leaves_the_weights_finite(create_loop):
    loop = create_loop()
    loop.step((torch.full((1, 3, 4, 4), 1e30), torch.zeros(1, 4, 4, 4)), 0)
    assert all(parameter.isfinite().all() for parameter in loop.network.parameters())
