"""How fast the algorithms train on HalfCheetah, beside the same steps with no learner.

What a physics step costs depends on the contacts, and so on the policy. The steps with no learner therefore replay the
learner's own actions, through the same states. The two take turns, so that a change of load meets both.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from devrl_sb3.vec_env import LeanVecEnv

CHEETAH = "devrl_envs:DevRL/HalfCheetah-v0"
TURNS = 10  # In each repeat. A call to `learn` costs a few milliseconds, so a turn should be much longer.


class Recorder(gym.Wrapper):
    """Keeps the actions and where episodes start, and with a ``path`` saves them on closing."""

    def __init__(self, env: gym.Env, path: str | None = None) -> None:
        super().__init__(env)
        self.path = path
        self.actions: list[Any] = []
        self.starts: list[int] = []

    def reset(self, **kwargs: Any) -> Any:
        self.starts.append(len(self.actions))
        return self.env.reset(**kwargs)

    def step(self, action: Any) -> Any:
        self.actions.append(action)
        return self.env.step(action)

    def close(self) -> None:
        if self.path is not None:
            np.savez(self.path, actions=self.actions, starts=self.starts)
        super().close()


class Race:
    """One learner, and a twin of its VecEnv that replays what it did."""

    def __init__(self, make: Callable[[VecEnv], BaseAlgorithm], n_envs: int = 1, vec_env: Any = LeanVecEnv) -> None:
        self.env, self.twin = (
            make_vec_env(lambda: gym.make(CHEETAH), n_envs, wrapper_class=Recorder, vec_env_cls=vec_env) for _ in "ab"
        )
        self.model = make(self.env)
        self.twin.reset()

    def turn(self, steps: int) -> tuple[int, float, float]:
        """The steps made, and the CPU seconds that they took with the learner and without."""
        start = time.process_time()
        self.model.learn(steps, reset_num_timesteps=False)
        learning = time.process_time() - start
        actions = np.stack([_take_actions(env) for env in _recorders(self.env)], axis=1)
        step, start = self.twin.step, time.process_time()
        for action in actions:
            step(action)
        replaying = time.process_time() - start
        for ours, theirs in zip(_recorders(self.env), _recorders(self.twin), strict=True):
            theirs.actions.clear()
            if not np.array_equal(ours.get_wrapper_attr("data").qpos, theirs.get_wrapper_attr("data").qpos):
                raise RuntimeError("the replay left the learner's states, so their rates don't compare")
        return actions.shape[0] * actions.shape[1], learning, replaying


def run(races: dict[str, tuple[Race, int]], repeats: int) -> dict[str, np.ndarray]:
    """For each race, of so many steps a repeat: microseconds a step with and without the learner, a row a repeat."""
    totals = {name: np.zeros((1 + repeats, 3)) for name in races}
    for repeat in range(1 + repeats):
        for _ in range(TURNS):
            for name, (race, steps) in races.items():
                totals[name][repeat] += race.turn(steps // TURNS)
    return {name: 1e6 * rows[1:, 1:] / rows[1:, :1] for name, rows in totals.items()}  # The first repeat warms up.


def physics_seconds(path: Path) -> float:
    """The CPU time of bare `mj_step` on the actions that a ``Recorder`` saved, episode by episode."""
    env: Any = gym.make(CHEETAH)
    model, data, frame_skip = env.unwrapped.model, env.unwrapped.data, env.unwrapped.frame_skip
    recorded, ctrl, seconds = np.load(path), data.ctrl, 0.0
    for episode in map(list, np.split(recorded["actions"].astype(float), recorded["starts"])):
        env.reset()
        start = time.process_time()
        for action in episode:
            ctrl[:] = action
            mujoco.mj_step(model, data, frame_skip)
        seconds += time.process_time() - start
    return seconds


def _recorders(env: VecEnv) -> list[Any]:
    assert isinstance(env, DummyVecEnv)
    return env.envs


def _take_actions(recorder: Recorder) -> np.ndarray:
    actions, recorder.actions = recorder.actions, []
    return np.array(actions)
