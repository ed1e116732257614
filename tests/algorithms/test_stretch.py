"""Playing many steps at once gives what single steps give, bit for bit."""

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

from devrl_sb3.algorithms.stretch import Stretch, play_episode
from tests.toys import GRADIENT, OURS, Limbed, OnStep, received, small, weights

ours = pytest.mark.parametrize("name", OURS)
CHEETAH = "devrl_envs:DevRL/HalfCheetah-v0"
LATE = [
    {"limb": "tail", "perceive": 33, "control": 77, "unit": "steps", "neutral": 0.1},
    {"limb": "arm", "control": "auto", "min_episodes": 4, "max_episodes": 9},
]


@pytest.fixture
def stretched(monkeypatch):
    """The length of each stretch that is played."""
    lengths, play = [], Stretch.play

    def spy(self, *args):
        result = play(self, *args)
        lengths.append(self.time + 1)
        return result

    monkeypatch.setattr(Stretch, "play", spy)
    return lengths


def stepwise(make):
    return DummyVecEnv([lambda: Monitor(make())])


def state(model):
    episodes = [(episode["r"], episode["l"]) for episode in model.ep_info_buffer]
    counts = model.num_timesteps, model._n_updates, model._episode_num
    return weights(model), model._last_obs, counts, model.development_progress, episodes


@ours
@pytest.mark.parametrize("development", [None, LATE], ids=["whole", "developing"])
def test_on_a_toy_with_lopsided_bounds(name, development, stretched):
    settings = {"development": development}
    if name in GRADIENT:
        settings |= {"reward_clip": 0.5} | ({} if development else {"learning_rate": lambda left: 1e-3 * left})
    if name in ("NFAC", "NFACQ"):
        settings |= {"n_steps": 7, "trace": "retrace", "gae_lambda": 0.5}
    plain = small(name, stepwise(lambda: Limbed(length=20)), **settings).learn(290)
    assert not stretched
    fast = small(name, Limbed(length=20), **settings).learn(290)
    assert sum(stretched) > 280
    assert np.array_equal(received(fast), received(plain))
    np.testing.assert_equal(state(fast), state(plain))


@pytest.mark.parametrize("name", ["NFAC", "PeNFAC", "CACLA", "ThesisDDPG", "CMAES"])
def test_on_the_cheetah_where_any_rounding_would_grow(name, stretched):
    settings = {"policy_kwargs": {"net_arch": [50, 25]}, "development": [{"limb": "ankles", "control": 3}]}
    plain, fast = (small(name, env, **settings).learn(1500) for env in (stepwise(lambda: gym.make(CHEETAH)), CHEETAH))
    assert max(stretched) > 50
    np.testing.assert_equal(state(fast), state(plain))


@pytest.mark.parametrize("name", ["NFAC", "CACLA"])
def test_sb3s_periodic_callbacks_act_at_the_same_steps(name, stretched, tmp_path):
    results = []
    for folder, others in ((tmp_path / "plain", [OnStep(lambda _: True)]), (tmp_path / "fast", [])):
        assert not stretched
        tested = Monitor(Limbed())
        tested.reset(seed=0)
        tests = EvalCallback(tested, n_eval_episodes=1, eval_freq=13, log_path=str(folder), verbose=0)
        model = small(name, Limbed(length=20))
        model.learn(70, [tests, CheckpointCallback(30, str(folder)), *others], progress_bar=True)
        saved = sorted(path.name for path in folder.glob("*.zip"))
        results.append((tests.n_calls, tests.evaluations_timesteps, tests.evaluations_results, saved, state(model)))
    assert max(stretched) == 13
    assert results[0][:2] == (70, [13, 26, 39, 52, 65])
    np.testing.assert_equal(*results)


def test_behind_a_wrapper_whose_first_step_is_watched(stretched):
    model = small("NFAC", gym.Wrapper(Monitor(Limbed())), development=LATE).learn(10)
    assert stretched == [5, 5]
    assert len(received(model)) == 10


def test_a_subclass_of_a_periodic_callback_sees_every_step(tmp_path):
    class Watchful(CheckpointCallback):
        def _on_step(self):
            seen.append(self.num_timesteps)
            return True

    seen = []
    small("NFAC").learn(12, Watchful(100, str(tmp_path)))
    assert seen == list(range(1, 13))


@ours
def test_an_interrupted_model_has_counted_its_steps_and_goes_on_as_after_single_steps(name):
    class Interrupted(Limbed):
        calls = 0

        def step(self, action):
            self.calls += 1
            if self.calls == 14:
                raise KeyboardInterrupt
            return super().step(action)

    models = [small(name, env) for env in (Interrupted(length=20), stepwise(lambda: Interrupted(length=20)))]
    for model in models:
        with pytest.raises(KeyboardInterrupt):
            model.learn(100)
        assert model.num_timesteps == 13
        model.learn(50, reset_num_timesteps=False)
    np.testing.assert_equal(*map(state, models))


@pytest.mark.parametrize("output", ["tanh", "linear"])
def test_an_episode_played_at_once_is_that_of_predict(output):
    model = small("NFAC", development=LATE, policy_kwargs={"output_activation": output}).learn(20)
    env, expected = Limbed(length=300), []
    observation, _ = env.reset(seed=1)
    for _ in range(300):
        observation, reward, *_ = env.step(model.predict(observation, deterministic=True)[0])
        expected.append(reward)
    assert play_episode(model.policy, env, env.reset(seed=1)[0]) == expected
