"""Growing strength and locking again, by the actions that the environment gets."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy import stats
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from tests.toys import (
    ALL,
    CHEETAH,
    GRADIENT,
    OURS,
    SEARCHES,
    Limbed,
    OnStep,
    acts,
    probes,
    received,
    reloaded,
    several,
    small,
    weights,
)

WEAK = {"limb": "tail", "strength": 0.25, "grown": "never"}
GROWING = [{"limb": "tail", "strength": 0.25, "control": 10, "grown": 50, "unit": "steps", "neutral": 0.2}]
EVERY_STEP = ["CACLA", "DeterministicAC", "StochasticAC", "ThesisDDPG", "LeanTD3", "DevDDPG", "DevTD3", "DevSAC"]
WITH_REPLAY = EVERY_STEP[3:]


def frozen(name):
    """Settings under which the weights stay, so that a twin with other strength draws the same actions."""
    return {"learning_rate": 0} if name not in SEARCHES else {}


def with_strengths(model, steps):
    """The strength with which each step was made."""
    seen = []
    model.learn(steps, OnStep(lambda _: seen.append(model.policy.body.strength[2].item())))
    return np.array(seen)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("n_envs", [1, 2])
def test_the_action_is_drawn_towards_the_neutral_through_warm_up_and_noise(name, n_envs):
    steps, whole = (10 if name in SEARCHES else 70) * n_envs, {"limb": "tail", "neutral": 0.2}
    twin = small(name, several(n_envs, length=10), development=[whole], **frozen(name)).learn(steps)
    model = small(name, several(n_envs, length=10), development=[WEAK | whole], **frozen(name)).learn(steps)
    for env in range(n_envs):
        expected = received(twin, env)
        expected[:, 2] = 0.2 + 0.25 * (expected[:, 2] - 0.2)
        np.testing.assert_allclose(received(model, env), expected, atol=1e-6)
    assert np.ptp(received(model)[:, 2]) > 0


@pytest.mark.parametrize("name", ALL)
def test_strength_rises_in_a_line_and_only_between_an_on_policy_learners_updates(name):
    model, updates = small(name, development=GROWING), []
    seen = []
    model.learn(160, OnStep(lambda _: (seen.append(model.policy.body.strength[2]), updates.append(model._n_updates))))
    line, changes = 0.25 + 0.75 * np.clip((np.arange(160) - 10) / 40, 0, 1), np.flatnonzero(np.diff(seen)) + 1
    if name in EVERY_STEP:
        assert seen == pytest.approx(line)
    else:
        assert np.take(seen, changes) == pytest.approx(line[changes])
        assert np.all(np.diff(updates)[changes - 1] > 0)
    assert (seen[0], seen[-1], model.stage) == (0.25, 1, {"tail": 1})
    offsets = received(model)[:, 2] - np.float32(0.2)
    assert not offsets[:10].any()
    assert np.all((offsets >= -1.2 * np.array(seen) - 1e-6) & (offsets <= 0.5 * np.array(seen) + 1e-6))


@pytest.mark.parametrize("name", ALL)
def test_at_full_strength_training_is_bit_for_bit_as_without(name):
    model = small(name, development=[{"limb": "all", "strength": 1, "grown": 30, "unit": "steps"}]).learn(50)
    plain = small(name).learn(50)
    assert np.array_equal(weights(model), weights(plain))
    assert np.array_equal(received(model), received(plain))


@pytest.mark.parametrize("name", [*WITH_REPLAY, "NFACQ"])
def test_a_memory_holds_the_actions_that_were_sent(name):
    model = small(name, several(2), development=GROWING).learn(40 if name == "NFACQ" else 80)
    scaled = [(received(model, env) + 0.15) / 0.85 for env in range(2)]
    if name == "NFACQ":
        stored, sent = model.replay_buffer.contents().action, np.reshape(scaled, (2, 4, 5, 3)).swapaxes(0, 1)
    else:
        stored, sent = model.replay_buffer.actions[:40], np.swapaxes(scaled, 0, 1)
    np.testing.assert_allclose(stored.ravel(), sent.ravel(), atol=1e-6)


@pytest.mark.parametrize("name", ["ThesisDDPG", "LeanTD3", "NFACQ", "DeterministicAC", "StochasticAC"])
def test_a_q_critic_is_fitted_on_actions_that_were_sent_however_strength_has_grown_since(name):
    lengths = iter([3, 7])
    env = DummyVecEnv([lambda: Limbed(-1, 1, next(lengths))] * 2)
    settings = {"actor_steps": 1, "critic_iterations": 1} if name == "NFACQ" else {}
    model, inputs = small(name, env, development=GROWING, **settings), []
    critic = model.policy.critic
    critic.dense[0].register_forward_hook(lambda _, given, __: inputs.append(given[0][:, -1].detach()))
    fitted = []
    critic.optimizer.register_step_post_hook(lambda *_: fitted.extend(inputs[-1].tolist()))
    model.learn(90)
    sent = np.concatenate([[0], *(received(model, env)[:, 2] for env in range(2))])  # Locked, it sees 0.
    assert len(set(fitted)) > 30
    assert np.abs(np.subtract.outer(fitted, sent)).min(axis=1).max() < 1e-6


def test_a_memorys_densities_are_those_of_the_actions_as_they_were_sent():
    lengths = iter([3, 7])
    env = DummyVecEnv([lambda: Limbed(-1, 1, next(lengths))] * 2)
    growing = [{"limb": "all", "strength": 0.25, "grown": 60, "unit": "steps"}]
    model = small("NFACQ", env, development=growing, gae_lambda=0.5, sigma=0.3, buffer_episodes=99)
    strengths, memory = with_strengths(model, 42), model.replay_buffer.contents()
    sent = np.concatenate([received(model, env) for env in range(2)])
    g = np.tile(strengths, 2)[np.abs(memory.action[:, None] - sent).sum(axis=2).argmin(axis=1), None]
    assert len(set(g.ravel())) > 5
    bounds = ((bound * g - memory.proposed) / (0.3 * g) for bound in (-1, 1))
    expected = stats.truncnorm.logpdf(memory.action, *bounds, memory.proposed, 0.3 * g).sum(axis=1)
    assert memory.log_density == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["LeanTD3", "DevTD3", "DevDDPG", "DevSAC"])
def test_every_action_that_a_critic_or_its_target_is_asked_about_is_within_reach(name):
    settings = {"target_policy_noise": 5, "target_noise_clip": 5} if "TD3" in name else {}
    model, inputs = small(name, Limbed(-1, 1), development=[WEAK], **settings), []
    for critic in (model.policy.critic, model.policy.critic_target):
        first = next(each for each in critic.modules() if isinstance(each, torch.nn.Linear))
        first.register_forward_hook(lambda _, given, __: inputs.append(given[0][:, -3:].detach()))
    model.learn(40)
    whole, _, weak = torch.cat(inputs).abs().amax(dim=0)
    assert 0.1 < weak <= 0.25 + 1e-6 < whole


@pytest.mark.parametrize("name", GRADIENT)
def test_both_backends_agree(name):
    compiled, autograd = (
        small(name, several(2), backend=each, development=GROWING).learn(60) for each in ("compiled", "autograd")
    )
    np.testing.assert_allclose(weights(compiled), weights(autograd), atol=1e-4)


@pytest.mark.parametrize("name", OURS)
def test_the_fused_loop_gives_the_plain_loops_run(name):
    growing = [{"joints": "*_ankle", "strength": 0.3, "grown": 2500, "unit": "steps", "body": {"stiffness": 50}}]
    fused, plain = (small(name, gym.make(CHEETAH, max_episode_steps=40), development=growing) for _ in range(2))
    assert np.array_equal(weights(fused.learn(600)), weights(plain.learn(600, OnStep(lambda _: True))))
    assert fused.is_fused
    assert 0 < fused.stage["entry_0"] < 1


@pytest.mark.parametrize("name", ALL)
def test_a_saved_model_and_an_export_have_its_strength(name, monkeypatch):
    model = small(name, development=GROWING).learn(45 if name == "CMAES" else 30)
    loaded, actions = reloaded(model), acts(model)
    assert loaded.stage == model.stage
    assert 0 < model.stage["tail"] < 1
    assert np.array_equal(acts(loaded), actions)
    strong = copy.deepcopy(loaded.policy)
    strong.body.set_strength(np.ones(3))
    g, unweakened = model.policy.body.strength[2], strong.predict(probes(model), deterministic=True)[0]
    np.testing.assert_allclose(actions[:, 2], 0.2 + g * (unweakened[:, 2] - 0.2), atol=1e-6)

    class Acting(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.policy = loaded.policy

        def forward(self, observations):
            output = self.policy(observations, deterministic=True)
            return output[0] if name == "DevPPO" else output

    observations = torch.tensor(probes(model))
    monkeypatch.setattr(torch.distributions.Distribution, "_validate_args", False)  # It branches on values.
    exported = torch.export.export(Acting(), (observations,)).module()(observations).detach().numpy()
    scaled = name in ("DevDDPG", "DevTD3", "DevSAC")  # As SB3's own, they give [-1, 1].
    np.testing.assert_allclose(exported * 0.85 - 0.15 if scaled else exported, actions, atol=1e-5)


@pytest.mark.parametrize("name", ALL)
def test_a_resumed_run_is_the_unbroken_one(name, tmp_path):
    constant = {"learning_rate": 1e-3} | ({"critic_learning_rate": 1e-3, "sigma": 0.2} if name in GRADIENT else {})
    settings = {"development": [GROWING[0] | {"relock": [35, 45]}]} | (constant if name not in SEARCHES else {})
    model = small(name, Limbed(length=7), **settings).learn(30)
    model.checkpoint(tmp_path / "run")
    model.learn(40, reset_num_timesteps=False)
    resumed = type(model).resume(tmp_path / "run", Limbed(length=7), "cpu").learn(40)
    assert np.array_equal(received(resumed), received(model))


def test_rolling_the_weights_back_during_training_keeps_the_strength():
    model = small("CACLA", development=GROWING)
    young, seen = copy.deepcopy(model.get_parameters()), []
    model.learn(60, OnStep(lambda _: (model.set_parameters(young), seen.append(model.stage["tail"]))))
    assert seen[-1] == 1
    model.set_parameters(young)
    assert (model.stage, model.policy.body.strength[2]) == ({"tail": 0}, 0.25)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["NFAC", "DevPPO", "DevTD3"])
def test_in_subprocesses(name):
    env = SubprocVecEnv([Limbed] * 2, start_method="fork")
    model = small(name, env, development=GROWING).learn(80)
    assert np.array_equal(received(model, 1), received(small(name, several(2), development=GROWING).learn(80), 1))
    env.close()


@pytest.mark.parametrize("name", ALL)
def test_a_limb_is_locked_again_and_its_weights_rest_meanwhile(name):
    model = small(name, development=[{"limb": "tail", "control": 2, "relock": [8, 14], "neutral": 0.2}])
    rows = []

    def watch(_):
        last = (each for each in model.policy.limb_weights() if each.layer is model.policy.body.motors)
        trained = [each for each in last if any(each.parameter is one for one in actor.parameters())]
        rows.append(torch.cat([each.slices(each.parameter)[2].ravel() for each in trained]))

    actor = getattr(model.policy, "actor", model.policy)
    is_locked = received(model.learn(100, OnStep(watch)))[:, 2] == np.float32(0.2)
    assert is_locked.tolist() == [True] * 10 + [False] * 30 + [True] * 30 + [False] * 30
    assert torch.equal(rows[41], rows[69])
    assert [(each["kind"], each["episode"]) for each in model.unlocks] == [
        ("control", 2),
        ("relock", 8),
        ("release", 14),
    ]
    assert reloaded(model).policy.body.is_whole


def test_the_logger_shows_the_growth():
    model = small("CACLA", development=[GROWING[0] | {"name": "tip"}])
    model.set_logger(logger := Logger(None, []))
    logger.dump = lambda step: None
    model.learn(30)
    assert logger.name_to_value["development/tip_grown"] == 0.5
    assert logger.name_to_value["development/tip_strength"] == 0.625


def test_all_is_what_no_other_entry_has():
    model = small("NFAC", development=[{"limb": "all", "control": 3}, {"limb": "tail"}])
    assert model.limbs["all"] == {"observations": [0, 1, 2], "actions": [0, 1], "joints": []}
