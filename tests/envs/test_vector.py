"""The native vector environment is `SyncVectorEnv`, step for step."""

import copy
import os
import subprocess
import sys

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from devrl_envs import ALL_ENV_IDS, DivergenceError
from devrl_envs.vector import BodyVectorEnv

CHEETAH = "DevRL/HalfCheetah-v0"


@pytest.fixture(autouse=True)
def gymnasiums_time_limit(monkeypatch):
    """Importing RL Zoo, as other tests do, replaces it with a subclass."""
    stock = next(cls for cls in gym.wrappers.TimeLimit.__mro__ if cls.__name__ == "TimeLimit")
    monkeypatch.setattr(gym.wrappers, "TimeLimit", stock)


def both(env_id, mode=AutoresetMode.NEXT_STEP, num_threads=1, **kwargs):
    native = gym.make_vec(env_id, 3, autoreset_mode=mode, num_threads=num_threads, **kwargs)
    plain = gym.make_vec(env_id, 3, "sync", vector_kwargs={"autoreset_mode": mode}, **kwargs)
    assert (type(native), type(plain)) == (BodyVectorEnv, SyncVectorEnv)
    assert data_equivalence(native.reset(seed=3), plain.reset(seed=3), exact=True)
    native.action_space.seed(0)
    return native, plain


def agree(native, plain, steps, convert=lambda actions: actions):
    ends = 0
    for _ in range(steps):
        actions = convert(1.5 * native.action_space.sample())
        results = native.step(actions)
        assert data_equivalence(results, plain.step(actions), exact=True)
        ended = results[2] | results[3]
        ends += ended.sum()
        if native.autoreset_mode == AutoresetMode.DISABLED and ended.any():
            resets = (env.reset(options={"reset_mask": ended.copy()}) for env in (native, plain))
            assert data_equivalence(*resets, exact=True)
    return ends


@pytest.mark.parametrize("env_id", ALL_ENV_IDS)
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("num_threads", [1, 2])
def test_every_result_and_info_is_equal_through_several_episodes(env_id, mode, num_threads, monkeypatch):
    native, plain = both(env_id, mode, num_threads, max_episode_steps=45)
    if mode != AutoresetMode.DISABLED:
        monkeypatch.setattr(native, "_add_info", native._add_info if mode == AutoresetMode.SAME_STEP else None)
    assert agree(native, plain, 100) >= 6
    assert native.metadata["autoreset_mode"] == mode


def test_lists_arguments_calls_and_copies():
    native, plain = both("DevRL/CartPole-v0", observe_rates=False)
    agree(native, plain, 9, lambda actions: actions.round().astype(int).tolist())
    agree(native, plain, 9)
    for env in (native, plain):
        env.call("set_state", [0.1, 0], [0, 0])
    agree(copy.deepcopy(native), copy.deepcopy(plain), 60)
    assert agree(native, plain, 60)


def test_gymnasiums_wrappers_take_it():
    results = []
    for env in both(CHEETAH, max_episode_steps=5):
        env = gym.wrappers.vector.RecordEpisodeStatistics(gym.wrappers.vector.NormalizeObservation(env))
        env.reset(seed=0)
        observations, _, _, _, info = [env.step(np.full((3, 6), 0.3)) for _ in range(11)][-1]
        results.append((observations, info["episode"]["r"], info["episode"]["l"]))
    assert data_equivalence(*results, exact=True)


@pytest.mark.parametrize("num_threads", [1, 2])
def test_faults_are_those_of_a_single_body(num_threads):
    native = gym.make_vec(CHEETAH, 3, num_threads=num_threads)
    with pytest.raises(gym.error.ResetNeeded):
        native.step(np.zeros((3, 6)))
    native.reset()
    with pytest.raises(ValueError, match="finite"):
        native.step(np.full((3, 6), np.nan))
    with pytest.raises(ValueError, match="shape"):
        native.step(np.zeros((3, 5)))
    native.envs[1].unwrapped.set_state(np.zeros(9), np.full(9, 1e9))
    with pytest.raises(DivergenceError, match="HalfCheetahEnv diverged"):
        native.step(np.zeros((3, 6)))


def test_an_exception_in_a_python_callback_of_mujocos_comes_back():
    def fail(*_):
        if is_armed:
            raise KeyError("mine")

    is_armed = False
    env, plain = gym.make_vec(CHEETAH, 2), gym.make(CHEETAH)
    plain.reset()
    expected = plain.step(np.full(6, 0.5))
    mujoco.set_mjcb_control(fail)
    try:
        env.reset()
        observations, rewards, *_ = env.step(np.full((2, 6), 0.5))
        assert data_equivalence((observations[0], float(rewards[0])), expected[:2], exact=True)
        is_armed = True
        with pytest.raises(KeyError, match="mine"):
            env.step(np.zeros((2, 6)))
    finally:
        mujoco.set_mjcb_control(None)


EXTREMES = """
import gymnasium as gym, mujoco, numpy as np, devrl_envs
mujoco.set_mju_user_warning(lambda _: None)
rng, diverged = np.random.default_rng(0), 0
for env in (gym.make(env_id).unwrapped for env_id in devrl_envs.ENV_IDS):
    for _ in range(int(__import__("sys").argv[1])):
        env.reset(seed=0)
        for values in (env.data.qpos, env.data.qvel):
            sizes = 10 ** rng.uniform(-3, rng.choice([0, 3, 6, 12, 300]), len(values))
            values += rng.normal(size=len(values)) * sizes * (rng.random(len(values)) < rng.random())
        try:
            for _ in range(5):
                env.step(rng.choice([-1.0, 1.0], env.model.nu))
        except devrl_envs.DivergenceError:
            diverged += 1
print(diverged)
"""


@pytest.mark.slow
def test_no_extreme_state_ends_the_process(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", EXTREMES, "2000"], cwd=tmp_path, env=os.environ)
    assert 1000 < int(output) < 8000


def test_under_rl_zoos_time_limit_too(monkeypatch):
    from rl_zoo3.gym_patches import PatchedTimeLimit

    monkeypatch.setattr(gym.wrappers, "TimeLimit", PatchedTimeLimit)
    assert agree(*both(CHEETAH, max_episode_steps=20), 50) >= 6
