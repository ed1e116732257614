"""The compiled networks compute what autograd does."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

from devrl_sb3 import DivergenceError
from devrl_sb3.networks.kernels import update_statistics
from devrl_sb3.policies.thesis import MlpPolicy
from tests.toys import OURS, received, several, small, weights

BACKENDS = ("compiled", "autograd")


def make(backend, sensors=(1, 1, 1, 1), motors=(1, 1), **settings):
    torch.manual_seed(0)
    settings = {"net_arch": [7, 5], "weight_init": "fan_in", "critic": "q", "target_networks": True} | settings
    policy = MlpPolicy(spaces.Box(-9, 9, (4,)), spaces.Box(-1, 0.7, (2,)), backend=backend, **settings)
    policy.body.set_neutral(np.zeros(2))
    policy.body.set_openness(np.array(sensors), np.array(motors))
    policy.body.rng = np.random.default_rng(0)
    return policy


def exercise(policy, rows):
    networks, rng, seen = policy.networks(), np.random.default_rng(1), []
    actor, critic = networks["actor"], networks["critic"]
    for step in range(5):
        observations = rng.normal(1, 2, (rows, 4)).astype(np.float32)
        actor.observe(observations)
        critic.observe(observations)
        actions = actor.forward(observations)
        seen += [actions, critic.forward(observations, actions), critic.action_gradient(), critic.again()]
        critic.descend(rng.normal(size=rows))
        actor.descend(rng.normal(size=(rows, 2)))
        networks["critic_target"].polyak_update(critic, 0.3)
        seen += [actor.again(), networks["critic_target"].forward(observations, actions)]
        if step == 2:
            critic.reset()
    optimizers = [module.optimizer.state_dict()["state"] for module in (policy.actor, policy.critic)]
    states = [state[key] for each in optimizers for state in each.values() for key in sorted(state)]
    return seen + [tensor.numpy() for tensor in (*policy.state_dict().values(), *states)]


@pytest.mark.parametrize("rows", [1, 9, 37])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"activation_fn": "relu", "output_activation": "linear"},
        {"activation_fn": "tanh", "optimizer_kwargs": {"betas": [0.9, 0.99]}},
        {"activation_fn": "lecun_tanh", "optimizer_class": "sgd"},
        {"optimizer_class": "rprop"},
        {"net_arch": []},
        {"layer_norm": True, "activation_fn": "relu"},
        {"layer_norm": "critic", "activation_fn": "tanh", "net_arch": [70, 19, 8], "optimizer_class": "sgd"},
        {"net_arch": {"pi": [1], "qf": [3, 4, 2]}},
        {"normalize_actor_input": True, "normalize_critic_input": True, "input_clip": 1.5},
        {"sensors": (1, 0, 1, 1), "motors": (0, 1), "normalize_actor_input": True},
        {"sensors": (1, 0.5, 0, 1), "motors": (0.5, 1)},
    ],
    ids=str,
)
def test_outputs_gradients_weights_and_optimiser_states_agree(settings, rows):
    compiled, autograd = (exercise(make(backend, **settings), rows) for backend in BACKENDS)
    for ours, theirs in zip(compiled, autograd, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=2e-5)


@pytest.mark.parametrize("name", OURS)
@pytest.mark.parametrize("development", [None, [{"limb": "tail", "perceive": 4, "control": 8, "stochastic": True}]])
def test_whole_runs_agree(name, development):
    compiled, autograd = (small(name, several(2), backend=each, development=development).learn(60) for each in BACKENDS)
    assert (compiled.active_backend, autograd.active_backend) == BACKENDS
    np.testing.assert_allclose(received(compiled), received(autograd), atol=1e-4)
    np.testing.assert_allclose(weights(compiled), weights(autograd), atol=1e-4)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("gradient", [np.nan, np.inf, 1e25])
def test_a_gradient_that_is_not_finite_or_whose_square_is_not_changes_nothing(backend, gradient):
    policy = make(backend)
    actor, before = policy.networks()["actor"], policy.parameters_to_vector()
    actor.forward(np.ones((2, 4), np.float32))
    with pytest.raises(DivergenceError, match="actor"):
        actor.descend(np.full((2, 2), gradient))
    assert np.array_equal(policy.parameters_to_vector(), before)


def test_adams_moments_never_become_denormal():
    policy = make("compiled", optimizer_kwargs={"betas": (0.5, 0.5)})
    actor = policy.networks()["actor"]
    for step in range(140):
        actor.forward(np.ones((1, 4), np.float32))
        actor.descend(np.full((1, 2), float(step == 0)))
        for state in policy.actor.optimizer.state.values():
            moments = torch.cat([state["exp_avg"].ravel(), state["exp_avg_sq"].ravel()]).abs()
            assert not torch.any((moments > 0) & (moments < torch.finfo(torch.float32).tiny))


@pytest.mark.parametrize("decay", [0.5, 0.999, 1.0])
def test_running_statistics_are_the_debiased_weighted_mean_and_variance(decay):
    batches = np.random.default_rng(0).normal(1000, 2, (6, 3, 2)).astype(np.float32)
    statistics = np.array([[0.0, 0], [1, 1], [0, 0]])
    for batch in batches:
        assert update_statistics(statistics, batch, decay)
    rows, shares = batches.reshape(-1, 2).astype(float), np.repeat(decay ** np.arange(6.0)[::-1], 3)
    mean = np.average(rows, axis=0, weights=shares)
    assert statistics[0] == pytest.approx(mean)
    assert statistics[1] == pytest.approx(np.average((rows - mean) ** 2, axis=0, weights=shares))


def test_the_policys_own_defaults_are_the_thesis():
    policy = MlpPolicy(spaces.Box(-9, 9, (18,)), spaces.Box(-1, 1, (6,)), critic="v")
    actor = torch.nn.utils.parameters_to_vector(policy.actor.parameters())
    assert len(actor) == 2381
    assert actor.std().item() == pytest.approx(0.01, rel=0.1)
    assert policy.actor.optimizer.defaults["betas"] == (0, 0.999)
