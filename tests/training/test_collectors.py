"""Long rollouts, compiled rules and the fused collector all give what single steps in Python give, bit for bit."""

import functools

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

import devrl_sb3
from devrl_envs.cartpole import CartPoleEnv
from devrl_sb3 import DivergenceError
from devrl_sb3.training.collectors import EpisodePlayer
from tests.stored.reference_runs import VARIANTS
from tests.toys import CARTPOLE, CHEETAH, GRADIENT, OURS, Limbed, OnStep, received, small, weights

ours = pytest.mark.parametrize("name", OURS)
LATE = [
    {"limb": "tail", "perceive": 33, "control": 77, "unit": "steps", "neutral": 0.1},
    {"limb": "arm", "control": "auto", "min_episodes": 4, "max_episodes": 9},
]
FALLING = {"start": 1e-3, "end": 0, "end_step": 7000}
EVERY_STEP = OnStep(lambda _: True)


def in_python(name):
    """The same learner, whose rule is not compiled."""
    cls = getattr(devrl_sb3, name)
    if name not in GRADIENT:
        return cls
    return type(name, (cls,), {"update": staticmethod(functools.wraps(cls.update)(lambda *args: cls.update(*args)))})


def wrapped(env_id, **kwargs):
    """A wrapper that the fused collector does not know."""
    return gym.Wrapper(gym.make(env_id, **kwargs))


def state(model):
    episodes = [(episode["r"], episode["l"]) for episode in model.ep_info_buffer]
    counts = model.num_timesteps, model._n_updates, model._episode_num
    return weights(model), model._last_obs, counts, model.development_progress, episodes


@ours
@pytest.mark.parametrize("development", [None, LATE], ids=["whole", "developing"])
def test_on_a_toy_with_lopsided_bounds(name, development):
    settings = {"development": development}
    if name in GRADIENT:
        settings |= {"reward_clip": 0.5} | ({} if development else {"learning_rate": FALLING})
    plain = small(name, Limbed(length=20), cls=in_python(name), **settings).learn(290, EVERY_STEP)
    fast = small(name, Limbed(length=20), **settings).learn(290)
    assert fast.rollout.length > 1 == plain.rollout.length
    assert np.array_equal(received(fast), received(plain))
    np.testing.assert_equal(state(fast), state(plain))


@pytest.mark.parametrize(("name", "settings"), [(name, each) for name in VARIANTS for each in VARIANTS[name]])
def test_each_variant_of_a_rule_compiles_and_gives_pythons_numbers(name, settings):
    plain, fast = (small(name, cls=cls, **settings).learn(60) for cls in (in_python(name), None))
    assert fast._learner.failed_to_compile is None
    np.testing.assert_allclose(weights(fast), weights(plain), atol=1e-6)  # NumPy sums and exponentiates in its own way.


@ours
@pytest.mark.parametrize("n_envs", [1, 3])
@pytest.mark.parametrize("is_stochastic", [False, True])
def test_fused_on_the_cheetah_where_any_rounding_would_grow(name, n_envs, is_stochastic):
    settings = {"development": [{"limb": "ankles", "perceive": 2, "control": 4, "stochastic": is_stochastic}]}
    plain, fused = (
        small(name, make_vec_env(functools.partial(make, CHEETAH, max_episode_steps=70), n_envs), **settings).learn(600)
        for make in (wrapped, gym.make)
    )
    assert (plain.is_fused, fused.is_fused) == (False, True)
    np.testing.assert_equal(state(fused), state(plain))


@pytest.mark.parametrize("name", ["NFAC", "CACLA"])
@pytest.mark.parametrize("body", ["Acrobot", "CartPole", "Humanoid"])
def test_fused_on_the_other_bodies(name, body):
    plain, fused = (small(name, make(f"devrl_envs:DevRL/{body}-v0")).learn(1100) for make in (wrapped, gym.make))
    assert fused.is_fused
    np.testing.assert_equal(state(fused), state(plain))
    np.testing.assert_equal(*(each.env.get_attr("total_steps") for each in (fused, plain)))


def test_a_bodys_own_step_and_mujocos_callbacks_are_never_skipped():
    class Counted(CartPoleEnv):
        def step(self, action):
            calls.append(action)
            return super().step(action)

    calls = []
    assert not small("CACLA", Counted()).learn(50).is_fused
    assert len(calls) == 50
    model, calls = small("CACLA", CARTPOLE).learn(50), []
    mujoco.set_mjcb_passive(lambda *_: calls.append(None))
    try:
        model.learn(50)
    finally:
        mujoco.set_mjcb_passive(None)
    assert len(calls) >= 50


def test_physics_that_diverges_in_the_fused_loop_is_an_error_that_leaves_the_model_usable():
    model = small("NFAC", CHEETAH).learn(10)
    model.env.envs[0].unwrapped.data.qvel[:] = 1e9
    with pytest.raises(DivergenceError, match="stopped at step 10"):
        model.learn(50, reset_num_timesteps=False)
    assert model.learn(50, reset_num_timesteps=False).num_timesteps == 60


@pytest.mark.parametrize("name", ["NFAC", "CACLA"])
def test_sb3s_periodic_callbacks_act_at_the_same_steps(name, tmp_path):
    results = []
    for folder, others in ((tmp_path / "plain", [EVERY_STEP]), (tmp_path / "fast", [])):
        tested = Monitor(gym.make(CARTPOLE))
        tested.reset(seed=0)
        tests = EvalCallback(tested, n_eval_episodes=1, eval_freq=13, log_path=str(folder), verbose=0)
        model = small(name, CARTPOLE)
        model.learn(70, [tests, CheckpointCallback(30, str(folder)), *others], progress_bar=True)
        saved = sorted(path.name for path in folder.glob("*.zip"))
        results.append((tests.n_calls, tests.evaluations_timesteps, tests.evaluations_results, saved, state(model)))
    assert model.rollout.length > 1
    assert results[0][:2] == (70, [13, 26, 39, 52, 65])
    np.testing.assert_equal(*results)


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

    models = [small(name, Interrupted(length=20)) for _ in range(2)]
    for model, callback in zip(models, (None, EVERY_STEP), strict=True):
        with pytest.raises(KeyboardInterrupt):
            model.learn(100, callback)
        assert model.num_timesteps == 13
        model.learn(50, reset_num_timesteps=False)
    np.testing.assert_equal(*map(state, models))


@pytest.mark.parametrize("output", ["tanh", "linear"])
@pytest.mark.parametrize("make", [lambda: Limbed(length=300), lambda: gym.make(CHEETAH, max_episode_steps=300)])
def test_a_test_episode_played_at_once_is_that_of_predict(make, output):
    development = [{"observations": [1], "actions": [0], "control": 3, "stochastic": True}]
    model = small("NFAC", make(), development=development, policy_kwargs={"output_activation": output}).learn(320)
    env, expected, is_over = make(), [], False
    observation, _ = env.reset(seed=1)
    while not is_over:
        observation, reward, *endings, _ = env.step(model.predict(observation, deterministic=True)[0])
        expected.append(reward)
        is_over = any(endings)
    tested = DummyVecEnv([lambda: Monitor(make())])
    tested.seed(1)
    EpisodePlayer(model.policy, tested).play(tested.reset())
    assert tested.envs[0].get_episode_rewards() == [sum(expected)]
