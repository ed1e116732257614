"""A ``DummyVecEnv`` that copies only what has to be copied."""

from copy import deepcopy
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

_IMMUTABLE = frozenset({bool, int, float, str, type(None), np.bool_, np.int64, np.float32, np.float64})


class LeanVecEnv(DummyVecEnv):
    """Gives the same results as ``DummyVecEnv`` on any environment, without its deep copies at every step."""

    def step(self, actions: np.ndarray) -> VecEnvStepReturn:
        self.actions = actions
        return self.step_wait()

    def step_wait(self) -> VecEnvStepReturn:
        key = self.keys[0]
        if key is not None:  # Dict and Tuple observations.
            return super().step_wait()
        observations, rewards, dones = self.buf_obs[key], self.buf_rews, self.buf_dones
        infos = []
        for index, env in enumerate(self.envs):
            observation, rewards[index], terminated, truncated, info = env.step(self.actions[index])
            dones[index] = done = terminated or truncated
            info["TimeLimit.truncated"] = truncated and not terminated
            self.buf_infos[index] = info
            if done:
                info["terminal_observation"] = observation
            # An environment may reuse its info, and the arrays in it.
            infos.append(info.copy() if _IMMUTABLE.issuperset(map(type, info.values())) else _copied(info))
            if done:
                observation, self.reset_infos[index] = env.reset()
            observations[index] = observation
        return observations.copy(), rewards.copy(), dones.copy(), infos


def _copied(value: Any) -> Any:
    """As ``deepcopy``, and several times as quick on what the end of an episode puts in an info."""
    if type(value) is dict:
        return {key: item if type(item) in _IMMUTABLE else _copied(item) for key, item in value.items()}
    return value.copy() if type(value) is np.ndarray and not value.dtype.hasobject else deepcopy(value)
