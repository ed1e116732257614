"""`max_grad_norm`, on both backends."""

import numpy as np
import pytest
import torch

from devrl_sb3.networks.optimizers import AUTOMATIC, UNLIMITED
from tests.networks.test_equality import BACKENDS, make
from tests.toys import GRADIENT, Limbed, reloaded, several, small, weights

SGD = {"optimizer_class": "sgd"}


def vector(module):
    return torch.nn.utils.parameters_to_vector(module.parameters()).detach().numpy().copy()


def step_lengths(backend, limit, norms):
    """Of a linear critic at the rate 1, whose gradient is that of its bias alone."""
    critic = make(backend, net_arch=[], critic="v", **SGD).networks()["critic"]
    critic.set_learning_rate(1.0)
    critic.gradient_limit[0] = limit
    for norm in norms:
        before = vector(critic.module)
        critic.forward(np.zeros((1, 4), np.float32))
        critic.descend(np.float32([norm]))
        yield np.linalg.norm(vector(critic.module) - before)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("limit", "norms", "lengths"),
    [
        (UNLIMITED, [3, -400], [3, 400]),
        (10, [3, -400, 0], [3, 10, 0]),
        # The typical norm starts at 2. The 1000 counts as 4, which makes it 2.006.
        (AUTOMATIC, [0, 2, 1000, 0, -1000, 1], [0, 2, 3, 0, 3.009, 1]),
    ],
)
def test_a_gradient_is_scaled_down_to_the_limit(backend, limit, norms, lengths):
    assert list(step_lengths(backend, limit, norms)) == pytest.approx(lengths, abs=1e-4)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", GRADIENT)
def test_each_step_of_each_network_has_the_length_of_a_small_limit(name, backend):
    settings = {"learning_rate": 1, "critic_learning_rate": 2, "max_grad_norm": 1e-4, "policy_kwargs": SGD}
    settings |= {"actor_steps": 1, "critic_iterations": 1} if "NFAC" in name else {}
    model, lengths = small(name, backend=backend, **settings), {}
    for _ in range(60):
        before = {each: vector(getattr(model.policy, each)) for each in model.policy.trained()}
        model.learn(1, reset_num_timesteps=False)
        for each, old in before.items():
            lengths.setdefault(each, []).append(np.linalg.norm(vector(getattr(model.policy, each)) - old))
    for each, found in lengths.items():
        moved = np.array(found)[np.nonzero(found)]
        assert np.median(moved) == pytest.approx(1e-4 if each == "actor" else 2e-4, rel=0.01)


@pytest.mark.parametrize("name", ["ThesisDDPG", "DeterministicAC", "StochasticAC", "NFACQ"])
def test_a_fixed_limit_is_on_the_actors_summed_gradient_and_on_the_critics_mean_one(name):
    def first_steps(limit):
        settings = {"ThesisDDPG": {"batch_size": 4, "learning_starts": 0}, "NFACQ": {"actor_steps": 1}}.get(name, {})
        env = Limbed(length=4) if name == "NFACQ" else several(4, length=1)
        model = small(name, env, max_grad_norm=limit, learning_rate=1.0, policy_kwargs=SGD, **settings)
        before = [vector(each) for each in (model.policy.actor, model.policy.critic)]
        model.learn(4)
        return vector(model.policy.actor) - before[0], vector(model.policy.critic) - before[1]

    (actor, critic), (summed_actor, same_critic) = first_steps(None), first_steps(1e9)
    assert np.abs(actor).max() > 1e-4
    np.testing.assert_allclose(summed_actor, 4 * actor, atol=1e-6)
    assert np.array_equal(critic, same_critic)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_typical_norm_is_saved_with_the_optimiser(backend):
    model = small("NFAC", max_grad_norm="auto", backend=backend).learn(30)
    for name in ("actor", "critic"):
        assert getattr(reloaded(model).policy, name).typical_norm() == getattr(model.policy, name).typical_norm() > 0


def test_an_assigned_limit_applies():
    assigned = small("CACLA", max_grad_norm=None).learn(0)
    assigned.max_grad_norm = 1e-3
    assert np.array_equal(weights(assigned.learn(20)), weights(small("CACLA", max_grad_norm=1e-3).learn(0).learn(20)))
    assert not np.array_equal(weights(assigned), weights(small("CACLA", max_grad_norm=None).learn(0).learn(20)))
