"""How fast the environments step, beside bare `mj_step` and Gymnasium's `InvertedPendulum-v5`.

Every rate is in physics steps a second of this thread's CPU time. The contenders take turns, an episode each, so
that a change in the machine's load meets them all alike.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np
from numpy.typing import NDArray

import devrl_envs  # noqa: F401 (registers the ids)


@dataclass(frozen=True)
class _Episode:
    seed: int
    actions: list[NDArray[np.float32]]
    physics_steps: list[int]  # For each action. Acrobot's last decision may stop early.
    last_qpos: NDArray[np.float64]


def legged_step_rates(env_id: str, repeats: int = 5, physics_steps: int = 25_000) -> dict[str, list[float]]:
    """Return one rate a repeat for "step" (through `gym.make`'s wrappers) and for "mj_step" on the same states."""
    env = gym.make(env_id)
    return _race({"step": (env, _time_env), "mj_step": (env, _time_physics)}, repeats, physics_steps)


def pendulum_step_rates(env_id: str, repeats: int = 5, physics_steps: int = 25_000) -> dict[str, list[float]]:
    """Return what `legged_step_rates` does, and the rates of "InvertedPendulum-v5" as `gym.make` gives it."""
    env, peer = gym.make(env_id), gym.make("InvertedPendulum-v5")
    contenders = {"step": (env, _time_env), "mj_step": (env, _time_physics), "InvertedPendulum-v5": (peer, _time_env)}
    return _race(contenders, repeats, physics_steps)


def vector_seconds(env_id: str, repeats: int = 5, steps: int = 400, bodies: int = 16) -> dict[str, NDArray[np.float64]]:
    """Return the wall time of each repeat on the same random actions, for each kind of vector environment.

    "mj_step" is for a body with a fixed start, and leaves out the resets.
    """
    envs = {
        "native": gym.make_vec(env_id, bodies),
        "threads": gym.make_vec(env_id, bodies, num_threads=2),
        "sync": gym.make_vec(env_id, bodies, vectorization_mode="sync"),
    }
    actions = np.random.default_rng(0).uniform(-1, 1, (steps, *(envs["sync"].action_space.shape or ())))
    body: Any = gym.make(env_id).unwrapped
    model, data, ctrl = body.model, body.data, body.data.ctrl
    seconds = {name: np.zeros(1 + repeats) for name in (*envs, "mj_step")}
    for repeat in range(1 + repeats):
        for name, env in envs.items():
            env.reset(seed=0)
            start = time.perf_counter()
            endings = [env.step(each)[2:4] for each in actions]
            seconds[name][repeat] = time.perf_counter() - start
        ends = np.any(endings, axis=1)
        for index in range(bodies):
            # The step after an episode's last only resets.
            for episode in np.split(actions[:, index], np.flatnonzero(ends[:, index]) + 2):
                body.reset()
                decisions, start = list(episode[:-1]), time.perf_counter()
                for action in decisions:
                    ctrl[:] = action
                    mujoco.mj_step(model, data, body.frame_skip)
                seconds["mj_step"][repeat] += time.perf_counter() - start
    return {name: each[1:] for name, each in seconds.items()}


def _race(
    contenders: Mapping[str, tuple[gym.Env, Callable[[Any, _Episode], float]]], repeats: int, physics_steps: int
) -> dict[str, list[float]]:
    envs = {env for env, _ in contenders.values()}
    episodes = {env: list(_record(env, physics_steps)) for env in envs}
    # Each turn is placed by how far it is through its contender's episodes, which may be more or fewer than another's.
    turns = [
        (index / len(episodes[env]), name, partial(timer, env, episode))
        for name, (env, timer) in contenders.items()
        for index, episode in enumerate(episodes[env])
    ]
    turns.sort(key=lambda turn: turn[0])

    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(1 + repeats):
        seconds = dict.fromkeys(contenders, 0.0)
        for _, name, play in turns:
            seconds[name] += play()
        for name, (env, _) in contenders.items():
            rates[name].append(sum(sum(episode.physics_steps) for episode in episodes[env]) / seconds[name])
    for env in envs:
        env.close()
    return {name: values[1:] for name, values in rates.items()}  # The first round warms up.


def _record(env: Any, physics_steps: int) -> Iterator[_Episode]:
    """Play episodes of uniform random actions, until they hold this many physics steps."""
    model, data = env.unwrapped.model, env.unwrapped.data
    env.action_space.seed(0)
    seed = 0
    while physics_steps > 0:
        env.reset(seed=seed)
        actions, counts, ended = [], [], False
        while not ended:
            actions.append(env.action_space.sample())
            before = data.time
            ended = any(env.step(actions[-1])[2:4])
            counts.append(round((data.time - before) / model.opt.timestep))
        yield _Episode(seed, actions, counts, data.qpos.copy())
        physics_steps -= sum(counts)
        seed += 1


def _time_env(env: Any, episode: _Episode) -> float:
    env.reset(seed=episode.seed)
    start = time.thread_time()
    for action in episode.actions:
        env.step(action)
    return time.thread_time() - start


def _time_physics(env: Any, episode: _Episode) -> float:
    """Time the least that replays the episode: set the controls, and make one call a decision."""
    env.reset(seed=episode.seed)
    model, data, ctrl = env.unwrapped.model, env.unwrapped.data, env.unwrapped.data.ctrl
    decisions = list(zip(np.array(episode.actions, np.float64), episode.physics_steps, strict=True))
    start = time.thread_time()
    for action, count in decisions:
        ctrl[:] = action
        mujoco.mj_step(model, data, count)
    seconds = time.thread_time() - start
    if not np.array_equal(data.qpos, episode.last_qpos):
        raise RuntimeError(f"mj_step did not pass through the states of {env.spec.id}, so their rates don't compare")
    return seconds
