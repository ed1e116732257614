"""LeanTD3 can stand in for SB3's TD3 and DDPG."""

import copy

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples

from devrl_sb3.maths.actions import penalize_saturation
from devrl_sb3.toolkit import Transitions
from tests.toys import Limbed, received, reloaded, small, weights

AS_SB3 = {"learning_rate": 1e-3, "critic_learning_rate": 1e-3, "max_grad_norm": None, "saturation_penalty": 0}
AS_SB3 |= {"pessimism": 1, "error_clip": None, "tau": 0.005}
PLAIN = {"layer_norm": False, "normalize_actor_input": False, "normalize_critic_input": False}
TD3 = {"policy_delay": 2, "target_policy_noise": 0.2, "target_noise_clip": 0.3}
DDPG = {"policy_delay": 1, "target_policy_noise": 0}


def pairs(ours, theirs):
    """Each network of ours, with SB3's of the same part."""
    for target in ("", "_target"):
        yield getattr(ours.policy, f"actor{target}"), getattr(theirs, f"actor{target}")
        for index, network in enumerate(getattr(theirs, f"critic{target}").q_networks):
            yield getattr(ours.policy, f"critic{target}" + (f"_{index + 1}" if index else "")), network


@pytest.mark.parametrize("backend", ["compiled", "autograd"])
@pytest.mark.parametrize(("cls", "settings", "n_critics"), [(sb3.TD3, TD3, 2), (sb3.TD3, TD3, 3), (sb3.DDPG, DDPG, 1)])
def test_with_sb3s_settings_weights_batches_and_noise_its_updates_are_sb3s(
    cls, settings, n_critics, backend, monkeypatch
):
    shape = {"net_arch": [24, 16], "n_critics": n_critics}
    theirs = cls("MlpPolicy", Limbed(), buffer_size=1, seed=0, device="cpu", policy_kwargs=dict(shape))
    vars(theirs).update(settings if cls is sb3.TD3 else {})
    theirs.set_logger(Logger(None, []))
    # Our critics descend half of SB3's loss. Adam undoes that, but for its ε.
    theirs.critic.optimizer.param_groups[0]["eps"] *= 2
    ours = small("LeanTD3", policy_kwargs=shape | PLAIN, backend=backend, **AS_SB3, **settings)
    for own, other in pairs(ours, theirs):
        own.write_weights(torch.nn.utils.parameters_to_vector(other.parameters()).detach().numpy())
    learning, before, rng = ours.learn(0)._learner, weights(ours), np.random.default_rng(0)

    for _ in range(20):
        obs, next_obs = 3 * rng.standard_normal((2, 32, 4), np.float32)
        action, reward = np.float32(rng.uniform(-1, 1, (32, 3))), rng.standard_normal(32, np.float32)
        terminated, discount = rng.random(32) < 0.2, 0.99 ** rng.integers(1, 4, 32)
        columns = (each[:, None] for each in (terminated, reward, discount))
        samples = ReplayBufferSamples(*(torch.tensor(each).float() for each in (obs, action, next_obs, *columns)))
        noise = torch.tensor(copy.deepcopy(learning.nets.rng).standard_normal((32, 3))).float()
        monkeypatch.setattr(theirs.replay_buffer, "sample", lambda *_, samples=samples, **__: samples)
        monkeypatch.setattr(torch.Tensor, "normal_", lambda _, mean, std, noise=noise: mean + std * noise)
        theirs.train(1, 32)
        batch = Transitions(obs, action, reward, next_obs, terminated, discount)
        learning.update.call(learning.nets, batch, *learning.arguments)
        learning.n_updates[0] += 1

    assert np.abs(weights(ours) - before).max() > 0.01
    for own, other in pairs(ours, theirs):
        torch.testing.assert_close(list(own.parameters()), list(other.parameters()), rtol=0, atol=2e-6)


def adam_steps(module):
    return int(next(iter(module.optimizer.state.values()))["step"])


def test_the_delay_and_the_rounds_count_across_calls_and_a_load():
    model = small("LeanTD3", policy_delay=3, train_freq=2, gradient_steps=4, learning_starts=0, batch_size=1)
    for _ in range(5):
        model.learn(1, reset_num_timesteps=False)
    assert [adam_steps(each) for each in (model.policy.critic, model.policy.critic_2, model.policy.actor)] == [8, 8, 2]
    model = reloaded(model, env=Limbed(), gradient_steps=1).learn(2)
    assert [adam_steps(each) for each in (model.policy.critic, model.policy.actor)] == [9, 3]


@pytest.mark.parametrize(
    ("pessimism", "terminates", "next_value"),
    [(1, False, 1), (0, True, 2), (0.5, False, 1.5), (None, False, 2), (None, True, 1)],
)
def test_the_next_value_lies_between_the_critics_mean_and_their_least(pessimism, terminates, next_value):
    model = small("LeanTD3", pessimism=pessimism, critic_learning_rate=0, policy_kwargs={"net_arch": []})
    for name, value in {"critic_2": 0, "critic_target": 3, "critic_target_2": 1}.items():
        getattr(model.policy, name).write_weights(np.float32([0] * 7 + [value]))
    learning, obs = model.learn(0)._learner, np.ones((1, 4), np.float32)
    batch = Transitions(obs, obs[:, :3].copy(), np.float32([0]), obs, np.array([False]), np.ones(1))
    learning.update.call(learning.nets, batch._replace(terminated=np.array([terminates])), *learning.arguments)
    assert learning.update.call(learning.nets, batch, *learning.arguments) == pytest.approx(-next_value)


def test_the_warm_up_is_uniform_and_happens_once():
    model = small("LeanTD3", Limbed(-1, 1), learning_starts=400, sigma=0.01, learning_rate=0).learn(450)
    sent = received(model.learn(50))
    assert sent[:400].std() == pytest.approx(3**-0.5, rel=0.05)
    assert np.abs(sent[395:400]).max() > 0.5 > np.abs(sent[400:]).max()


def test_the_saturation_penalty_is_that_of_the_output_before_its_tanh():
    before = torch.tensor([[-5.0, -0.3, 0.0, 2.0]], requires_grad=True)
    actions, ascent = torch.tanh(before), np.zeros((1, 4), np.float32)
    penalize_saturation(ascent, actions.detach().numpy(), 0.1)
    actions.backward(torch.tensor(ascent))
    torch.testing.assert_close(before.grad, -0.2 * before.detach(), rtol=1e-3, atol=1e-6)
