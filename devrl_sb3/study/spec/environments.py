"""A recipe's environments, which report their episodes to the protocol."""

import importlib
import math
from collections.abc import Callable, Iterable
from numbers import Real
from operator import itemgetter
from statistics import fmean
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from devrl_sb3.config.environments import import_packages, make_env, share_statistics
from devrl_sb3.study.spec.plan import Recipe
from devrl_sb3.study.spec.schema import DISCOUNTED

#: The return and the length of episodes that have ended.
Ended = list[tuple[float, int]]
#: For each test episode that has ended, its value of each of the recipe's further measures.
Measured = list[dict[str, float]]
_REDUCE: dict[str, Callable[[list[float]], float]] = {"mean": fmean, "sum": math.fsum, "last": itemgetter(-1)}


class _ReportingMonitor(Monitor):
    """Appends each episode to ``ended`` as the ``VecEnv`` starts the next, so that a step costs nothing more."""

    def __init__(self, env: gym.Env, ended: Ended, on_end: Callable[[list[float]], None] | None = None) -> None:
        super().__init__(env)
        self.report, self.on_end = ended.append, on_end  # A checkpoint would copy the list, and leaves its method.

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        if self.episode_returns:
            self.report((self.episode_returns.pop(), self.episode_lengths.pop()))
            self.episode_times.pop()
            if self.on_end is not None:
                self.on_end(self.rewards)
        return super().reset(**kwargs)


class _InfoKeeper(gym.Wrapper):
    """Has the present episode's numbers under some keys of ``info``."""

    def __init__(self, env: gym.Env, numbers: dict[str, list[float]]) -> None:
        super().__init__(env)
        self.numbers = numbers

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        for values in self.numbers.values():
            values.clear()
        return super().reset(**kwargs)

    def step(self, action: Any) -> Any:
        *results, info = self.env.step(action)
        for key, values in self.numbers.items():
            values += [float(info[key])] if is_number(info.get(key)) else []
        return *results, info


def is_number(value: Any) -> bool:
    return isinstance(value, Real | np.bool_)


def info_keys(recipe: Recipe) -> list[str]:
    return sorted({name.partition(".")[2] for name in recipe.recorded} - {""})


def register_env(packages: Iterable[str], env_id: str) -> None:
    import_packages(packages)
    if env_id not in gym.registry:  # Only then is RL Zoo worth its seconds: it registers a few environments.
        importlib.import_module("rl_zoo3.import_envs")


def training_env(recipe: Recipe, ended: Ended) -> VecEnv:
    return make_env(recipe, recipe.setup["n_envs"], lambda env, _: _ReportingMonitor(env, ended))


def testing_env(recipe: Recipe, ended: Ended, measured: Measured, trained: VecNormalize | None) -> VecEnv:
    """One environment that reads the statistics of ``trained``, and never updates them."""
    numbers: dict[str, list[float]] = {key: [] for key in info_keys(recipe)}

    def measure(rewards: list[float]) -> None:
        measured.append({})
        for name in recipe.recorded:
            reduction, _, key = name.partition(".")
            if name == DISCOUNTED:
                measured[-1][name] = float(np.dot(rewards, np.power(recipe.discount or 0.0, np.arange(len(rewards)))))
            else:
                measured[-1][name] = _REDUCE[reduction](numbers[key]) if numbers[key] else math.nan

    def monitor(env: gym.Env, _: int) -> gym.Env:
        return _ReportingMonitor(_InfoKeeper(env, numbers) if numbers else env, ended, measure)

    env = make_env(recipe, 1, monitor, training=False)
    if trained is not None:
        share_statistics(env, trained)
    return env
