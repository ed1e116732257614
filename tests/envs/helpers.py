import copy
import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np

import devrl_envs  # noqa: F401

BODIES = ["CartPole", "Acrobot", "HalfCheetah", "Humanoid", "EarlyCartPole", "EarlyAcrobot"]


def make(body, **kwargs):
    env = gym.make(f"DevRL/{body}-v0", **kwargs)
    env.reset(seed=0)
    return env


def random_actions(env, count, seed=0, scale=1.0):
    return np.random.default_rng(seed).uniform(-scale, scale, (count, *env.action_space.shape)).astype(np.float32)


def play(env, policy):
    """Return the transitions of the current episode, to its end."""
    transitions = [env.step(policy(None))]
    while not any(transitions[-1][2:4]):
        transitions.append(env.step(policy(transitions[-1][0])))
    return transitions


def recorded_episodes(body):
    """Of the author's simulator. A row has the episode, the step, the action, and the observation after it."""
    path = Path(__file__).parent / "reference" / f"{body.lower().replace('early', 'early_')}_ode.csv"
    rows = np.genfromtxt(path, delimiter=",", skip_header=1)
    return np.split(rows, np.flatnonzero(rows[:, 1] == 0)[1:])


def idle(env):
    return lambda _: np.zeros(env.action_space.shape)


def full_state(env):
    model, data = env.unwrapped.model, env.unwrapped.data
    state = np.empty(mujoco.mj_stateSize(model, mujoco.mjtState.mjSTATE_INTEGRATION))
    mujoco.mj_getState(model, data, state, mujoco.mjtState.mjSTATE_INTEGRATION)
    return state


def poses_ahead(env, action, physics_steps):
    """Simulate a copy with plain MuJoCo. Yield it now and after each physics step, with nothing lagging."""
    model, data = env.unwrapped.model, copy.copy(env.unwrapped.data)
    data.ctrl[:] = np.clip(action, -1, 1)
    for _ in range(physics_steps + 1):
        mujoco.mj_forward(model, data)
        yield data
        mujoco.mj_step(model, data)


def run_python(code, cwd, prefix=(), **variables):
    """Run code in a new interpreter and return what it printed. A variable given as None is unset."""
    environment = {name: str(value) for name, value in (os.environ | variables).items() if value is not None}
    command = [*prefix, sys.executable, "-c", code]
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result.stdout
