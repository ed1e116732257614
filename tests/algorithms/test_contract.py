"""What an SB3 user may expect of every algorithm."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from devrl_sb3 import DivergenceError
from tests.toys import (
    ALL,
    GRADIENT,
    OURS,
    Limbed,
    OnStep,
    Spaced,
    acts,
    probes,
    received,
    reloaded,
    several,
    small,
    weights,
)

every, ours = pytest.mark.parametrize("name", ALL), pytest.mark.parametrize("name", OURS)
TAIL = [{"limb": "tail", "perceive": 2, "control": 100}]


def learns(model, steps=40, **kwargs):
    before = weights(model)
    model.best_return = -np.inf  # So that a search moves to its next candidate.
    model.learn(steps, **kwargs)
    return np.isfinite(weights(model)).all() and not np.array_equal(weights(model), before)


@every
def test_save_and_load_give_the_same_predictions_and_learning_goes_on(name):
    model = small(name, development=TAIL).learn(20)
    assert np.array_equal(acts(reloaded(model)), acts(model))
    assert learns(reloaded(model, env=several(2), seed=5), 80)
    loaded = reloaded(model, seed=5)
    with pytest.raises((ValueError, AssertionError), match="environment"):
        loaded.learn(1)
    loaded.set_env(Limbed())
    assert learns(loaded, 80, reset_num_timesteps=False)
    assert loaded.num_timesteps == 100


@pytest.mark.parametrize("name", GRADIENT)
def test_a_load_restores_the_optimisers_and_the_statistics(name):
    model = small(name).learn(20)
    loaded = reloaded(model)
    loaded.policy.networks()
    torch.testing.assert_close(loaded.get_parameters()["policy"], model.get_parameters()["policy"], rtol=0, atol=0)
    for network in ("actor", "critic"):
        ours, theirs = (each.get_parameters()[f"policy.{network}.optimizer"]["state"] for each in (loaded, model))
        assert theirs[0]["step"] > 0
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@every
def test_parameters_can_be_read_and_set(name):
    donor, model = small(name).learn(20), small(name, seed=1)
    assert not np.array_equal(acts(model), acts(donor))
    expected = acts(donor)
    model.set_parameters(donor.get_parameters())
    assert np.array_equal(acts(model), expected)
    model.learn(20)
    assert np.array_equal(acts(donor), expected)


@every
def test_the_policy_saves_alone(name, tmp_path):
    model = small(name, development=TAIL).learn(20)
    model.policy.save(tmp_path / "policy.pt")
    policy = type(model.policy).load(tmp_path / "policy.pt", device="cpu")
    assert np.array_equal(policy.predict(probes(model), deterministic=True)[0], acts(model))


@every
def test_a_seed_repeats_a_run(name):
    first, second, other = (weights(small(name, several(2), seed=seed).learn(40)) for seed in (0, 0, 1))
    assert np.array_equal(first, second)
    assert not np.array_equal(first, other)


@ours
def test_nothing_that_a_callback_draws_or_predicts_changes_learning(name):
    def meddle(callback):
        np.random.seed(callback.n_calls)  # noqa: NPY002
        torch.rand(1)
        callback.model.predict(probes(callback.model), deterministic=bool(callback.n_calls % 2))

    development = [{"limb": "tail", "perceive": 20, "stochastic": True}]
    plain = small(name, development=development).learn(40)
    assert np.array_equal(weights(small(name, development=development).learn(40, OnStep(meddle))), weights(plain))


@every
@pytest.mark.parametrize(
    ("policy", "space"),
    [
        ("MultiInputPolicy", spaces.Dict(a=spaces.Box(-1, 1, (2, 2)), b=spaces.Discrete(3), c=spaces.MultiBinary(2))),
        ("CnnPolicy", spaces.Box(0, 255, (36, 36, 1), np.uint8)),
        ("MlpPolicy", spaces.MultiDiscrete([2, 3])),
        ("MlpPolicy", spaces.Box(-1, 1, (2, 3), np.float64)),
    ],
    ids=["dict", "image", "discrete", "matrix"],
)
def test_other_observation_spaces(name, policy, space):
    extra = {"diagonal": True} if name == "CMAES" else {}
    if policy == "CnnPolicy":
        extra["policy_kwargs"] = {"features_extractor_kwargs": {"features_dim": 4}}
    model = small(name, Spaced(space), policy, development=[{"actions": [1], "control": "never"}], **extra)
    assert learns(model, 10)
    observation = space.sample()
    action = acts(model, observation)
    assert action.shape == (2,)
    assert action[1] == 0
    assert np.array_equal(acts(reloaded(model), observation), action)


@ours
def test_any_box_bounds(name):
    low, high = np.array([[0, -100], [5, 3]]), np.array([[0.1, 300], [5, 4]])
    space = spaces.Box(low, high, dtype=np.float64)
    model = small(name, Spaced(spaces.Box(-1, 1, (3,)), space), policy_kwargs={"output_activation": "linear"})
    assert learns(model)  # The environment checks each action.
    assert all(space.contains(action) for action in acts(model, 1000 * probes(model)))


@ours
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("output", ["tanh", "linear"])
def test_bounds_as_wide_as_their_type_allows(name, dtype, output):
    class Indifferent(Spaced):
        def step(self, action):
            assert self.action_space.contains(action)
            return super().step(np.sign(action))

    space = spaces.Box(np.finfo(dtype).min, np.finfo(dtype).max, (2,), dtype)
    settings = {"development": [{"actions": [1], "control": "never"}], "policy_kwargs": {"output_activation": output}}
    model = small(name, Indifferent(spaces.Box(-1, 1, (3,)), space), **settings)
    assert learns(model)
    exported = model.policy(torch.from_numpy(probes(model))).detach().numpy()
    np.testing.assert_allclose(exported / space.high, acts(model) / space.high, atol=1e-6)


@ours
@pytest.mark.parametrize("wrap", [lambda env: env, VecNormalize], ids=["bare", "normalised"])
def test_a_vec_env_that_gives_no_terminal_observation(name, wrap):
    class Engine(DummyVecEnv):
        def step_wait(self):
            observations, rewards, dones, _ = super().step_wait()
            return observations, rewards, dones, [{"TimeLimit.truncated": done} for done in dones]

    model = small(name, wrap(Engine([Limbed] * 2)))
    assert learns(model)
    if name == "NFACQ":  # It bootstraps from its own episode, not from the start of the next.
        batch = model.replay_buffer.contents()
        np.testing.assert_allclose(batch.next_obs[batch.ends], batch.obs[batch.ends], atol=1e-5)


@every
def test_gymnasiums_vector_env_is_refused_with_what_to_use(name):
    with pytest.raises(ValueError, match=r"Gymnasium's VectorEnv.*make_vec_env"):
        small(name, gym.make_vec("Pendulum-v1", 2))


@every
def test_vec_normalize_and_frame_stack_and_evaluation_leaves_statistics_alone(name):
    model = small(name, VecNormalize(VecFrameStack(several(2), 2)))
    assert learns(model)
    before = copy.deepcopy(model.policy.state_dict()), model.get_vec_normalize_env().obs_rms.mean.copy()
    evaluate_policy(model, VecFrameStack(several(1), 2), 2, warn=False)
    torch.testing.assert_close(model.policy.state_dict(), before[0], rtol=0, atol=0)
    assert np.array_equal(model.get_vec_normalize_env().obs_rms.mean, before[1])


@every
def test_logs_tensorboard_progress_bar_and_eval_callback(name, tmp_path, capsys):
    model = small(name, tensorboard_log=str(tmp_path), verbose=1, development=TAIL)
    evaluation = EvalCallback(Monitor(Limbed()), n_eval_episodes=1, eval_freq=10, best_model_save_path=str(tmp_path))
    model.learn(30, evaluation, progress_bar=True)
    assert "ep_rew_mean" in capsys.readouterr().out
    assert type(model).load(tmp_path / "best_model").development == TAIL
    model.logger.close()
    events = EventAccumulator(str(next(tmp_path.glob("*_1")))).Reload()
    assert {"rollout/ep_rew_mean", "eval/mean_reward"} <= set(events.Tags()["scalars"])
    assert events.Scalars("development/tail_perceive")[-1].value == 1
    assert events.Scalars("development/tail_control")[-1].value == 0
    assert events.Scalars("unlock_episode/tail_perceive")[-1].value == 2


@every
def test_a_callback_can_stop_it(name):
    model = small(name).learn(1000, OnStep(lambda callback: callback.n_calls < 15))
    assert model.num_timesteps == len(received(model)) == 15
    assert (model.development_progress["steps"], model.development_progress["episodes"]) == (15, 3)


@ours
def test_callbacks_get_sb3s_events_and_locals(name):
    class Events(BaseCallback):
        seen = ""

        def _on_rollout_start(self):
            self.seen += "("

        def _on_rollout_end(self):
            self.seen += ")"

        def _on_step(self):
            assert np.array_equal(self.locals["actions"][0], received(self.model)[-1])
            assert {"new_obs", "rewards", "infos", "total_timesteps"} <= self.locals.keys()
            self.seen += "x" if self.locals["dones"][0] else "."
            return True

    small(name).learn(12, events := Events(), log_interval=None)
    assert events.seen == "(....x)(....x)(..)"


@ours
@pytest.mark.parametrize("n_envs", [1, 2])
def test_several_calls_equal_one_long_call(name, n_envs):
    development = [{"limb": "tail", "control": 5}]
    whole, parts = (small(name, several(n_envs), development=development) for _ in range(2))
    whole.learn(60)
    parts.learn(14).learn(99, OnStep(lambda callback: callback.num_timesteps < 26), reset_num_timesteps=False)
    parts.learn(34, reset_num_timesteps=False)
    assert np.array_equal(received(parts), received(whole))
    assert np.array_equal(weights(parts), weights(whole))


@ours
def test_a_deep_copy_goes_on_as_the_original_does(name):
    model = small(name, development=TAIL).learn(12)
    twin = copy.deepcopy(model)
    for each in (model, twin):
        each.learn(30, reset_num_timesteps=False)
    assert np.array_equal(received(twin), received(model))
    assert np.array_equal(weights(twin), weights(model))


@pytest.mark.parametrize("name", ["NFAC", "NFACQ"])
def test_a_call_that_resets_the_environment_keeps_the_unfinished_episode(name):
    model = small(name, trace="retrace").learn(8).learn(5)
    memory = model.replay_buffer.contents()
    assert np.flatnonzero(memory.ends).tolist() == [4, 7, 12]
    assert not memory.terminated.any()


@pytest.mark.parametrize("name", ["DeterministicAC", "StochasticAC"])
def test_sarsa_learns_from_every_step_once_when_episodes_end_at_different_times(name):
    lengths = iter([2, 3, 7])
    model, rows = small(name, make_vec_env(lambda: Limbed(length=next(lengths)), 3)), []
    model.update = lambda nets, batch, settings: rows.extend(map(tuple, batch.obs))
    model.learn(30).learn(0)
    assert len(rows) == len(set(rows)) == 30


@every
def test_the_policy_exports(name):
    class Deterministic(torch.nn.Module):
        def __init__(self, policy):
            super().__init__()
            self.policy = policy

        def forward(self, observations):
            return self.policy._predict(observations, deterministic=True)

    model = small(name, development=TAIL).learn(20)
    expected, observations = acts(model), torch.from_numpy(probes(model))
    module = model.policy if name in OURS else Deterministic(model.policy)
    torch.distributions.Distribution.set_default_validate_args(False)
    try:
        program = torch.export.export(module, (observations[:2],), dynamic_shapes=({0: torch.export.Dim.AUTO},))
    finally:
        torch.distributions.Distribution.set_default_validate_args(True)
    actions = program.module()(observations).detach().numpy()
    if model.policy.squash_output:
        actions = -1 + (actions + 1) * 1.7 / 2
    np.testing.assert_allclose(actions.clip(-1, 0.7), expected, atol=1e-6)


@ours
@pytest.mark.parametrize("fault", ["reward", "observation"])
def test_a_number_that_is_not_finite_stops_the_run_and_spoils_no_weight(name, fault):
    class Faulty(Limbed):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            if len(self.received) == 12:
                return (observation, np.nan, *rest) if fault == "reward" else (observation * np.nan, reward, *rest)
            return observation, reward, *rest

    model = small(name, Faulty())
    with pytest.raises(DivergenceError, match=f"{name} stopped at step"):
        model.learn(200)
    assert all(tensor.isfinite().all() for tensor in model.policy.state_dict().values())


@every
def test_weights_that_are_not_finite_are_never_saved(name, tmp_path):
    model = small(name)
    next(model.policy.parameters()).data[0] = np.nan
    with pytest.raises(DivergenceError, match="not saved"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
