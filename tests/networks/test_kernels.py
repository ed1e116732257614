import gc

import numpy as np
import pytest
import torch
from gymnasium import spaces
from numba.core.runtime import _nrt_python, rtsys

from devrl_sb3.networks import kernels
from devrl_sb3.policies.thesis import MlpPolicy
from tests.toys import CARTPOLE, small


def test_tanh_is_within_one_rounding_of_the_true_value_and_keeps_nan():
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 20_000), np.linspace(0, 12, 200_000), [np.inf]])
    x = np.concatenate([sizes, -sizes]).astype(np.float32)
    found, exact = x.copy(), np.tanh(x.astype(float))
    kernels._activate(found, kernels.TANH)
    assert (np.abs(found - exact) <= 0.51 * np.spacing(np.abs(found))).all()
    assert np.abs(found).max() == 1
    assert np.isnan(kernels.tanh(np.float32("nan")))


@pytest.mark.parametrize("rows", [2, 16, 37, 900])
@pytest.mark.parametrize("width", [1, 50, 300])
def test_batches_of_any_size_give_torchs_outputs_and_gradients(rows, width):
    """Large batches go to BLAS in blocks, and large matrices without being transposed first."""
    observations, results = np.random.default_rng(0).normal(size=(rows, 30)).astype(np.float32), []
    for backend in ("compiled", "autograd"):
        torch.manual_seed(0)
        settings = {"weight_init": "fan_in", "optimizer_class": "sgd", "backend": backend}
        policy = MlpPolicy(spaces.Box(-9, 9, (30,)), spaces.Box(-1, 1, (3,)), [width, 25], critic="v", **settings)
        actor = policy.networks()["actor"]
        actor.set_learning_rate(1.0)
        outputs = actor.forward(observations)
        actor.descend(observations[:, :3] / rows)
        results.append(np.concatenate([outputs.ravel(), policy.parameters_to_vector()]))
    np.testing.assert_allclose(*results, atol=2e-6)


def test_a_networks_memory_goes_when_it_does():
    def blocks_in_use():
        gc.collect()
        counts = rtsys.get_allocation_stats()
        return counts.mi_alloc - counts.mi_free

    small("CACLA", CARTPOLE).learn(20)
    _nrt_python.memsys_enable_stats()
    try:
        before = blocks_in_use()
        model = small("CACLA", CARTPOLE).learn(500)
        assert blocks_in_use() > before
        del model
        assert blocks_in_use() <= before
    finally:
        _nrt_python.memsys_disable_stats()
