"""What is trained on a GPU agrees with the CPU, moves to it, and resumes."""

import numpy as np
import pytest
import torch

from tests.toys import ALL, GRADIENT, STOCK, Limbed, acts, received, reloaded, small, weights

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

LATE = [{"limb": "tail", "perceive": 2, "control": 6}]


@pytest.mark.parametrize("name", GRADIENT)
def test_a_run_agrees_with_the_cpus(name):
    cpu, cuda = (small(name, device=device, development=LATE).learn(40) for device in ("auto", "cuda"))
    assert (cpu.device.type, cpu.active_backend) == ("cpu", "compiled")
    assert (cuda.device.type, cuda.active_backend) == ("cuda", "autograd")
    np.testing.assert_allclose(received(cpu), received(cuda), atol=1e-4)


@pytest.mark.parametrize("name", ALL)
def test_a_closed_motor_gets_its_neutral_action_until_it_opens(name):
    tail = received(small(name, device="cuda", development=LATE).learn(60))[:, 2]
    assert np.all(tail[:30] == 0)
    assert np.all(tail[40:] != 0)


@pytest.mark.parametrize("name", GRADIENT + STOCK)
@pytest.mark.parametrize(("trained", "loaded"), [("cuda", "cpu"), ("cpu", "cuda"), ("cuda", "cuda")])
def test_a_model_loads_on_either_device_and_learns_on(name, trained, loaded):
    model = small(name, device=trained, development=LATE).learn(20)
    copy = reloaded(model, device=loaded, env=Limbed())
    assert {each.device.type for each in copy.policy.parameters()} == {loaded}
    np.testing.assert_allclose(acts(copy), acts(model), atol=1e-5)
    assert not np.array_equal(weights(copy.learn(40, reset_num_timesteps=False)), weights(model))


@pytest.mark.parametrize("name", GRADIENT + STOCK)
def test_a_resumed_run_ends_as_an_unbroken_one(name, tmp_path):
    unbroken = small(name, device="cuda", development=LATE).learn(20)
    unbroken.checkpoint(tmp_path / "run")
    unbroken.learn(30, reset_num_timesteps=False)
    resumed = type(unbroken).resume(tmp_path / "run", Limbed(), device="cuda").learn(30)
    assert np.array_equal(weights(resumed), weights(unbroken))
