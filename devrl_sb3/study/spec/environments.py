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

#: For each episode that has ended, its measures by name.
Ended = list[dict[str, float]]
_REDUCE: dict[str, Callable[[list[float]], float]] = {"mean": fmean, "sum": math.fsum, "last": itemgetter(-1)}


class _ReportingMonitor(Monitor):
    """Appends each episode to ``ended`` as the ``VecEnv`` starts the next, so that a step costs nothing more.

    ``kind`` is ``"train"`` or ``"test"``. ``further`` gives a test's other measures.
    """

    def __init__(
        self, env: gym.Env, recipe: Recipe, kind: str, ended: Ended, further: Callable[[], dict[str, float]] = dict
    ) -> None:
        super().__init__(env)
        self.report, self.further = ended.append, further  # A checkpoint would copy the list, and leaves its method.
        self.kind, self.discount = kind, recipe.discount if f"{kind}_discounted_return" in recipe.recorded else None

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        if self.episode_returns:
            kind, measures = self.kind, self.further()
            measures[f"{kind}_return"], measures[f"{kind}_length"] = (
                self.episode_returns.pop(),
                self.episode_lengths.pop(),
            )
            if self.discount is not None:
                weights = np.power(self.discount, np.arange(len(self.rewards)))
                measures[f"{kind}_discounted_return"] = float(np.dot(self.rewards, weights))
            self.episode_times.pop()
            self.report(measures)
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
    return make_env(recipe, recipe.setup["n_envs"], lambda env, _: _ReportingMonitor(env, recipe, "train", ended))


def testing_env(recipe: Recipe, ended: Ended, trained: VecNormalize | None) -> VecEnv:
    """One environment that reads the statistics of ``trained``, and never updates them."""
    numbers: dict[str, list[float]] = {key: [] for key in info_keys(recipe)}

    def from_info() -> dict[str, float]:
        parts = {name: name.split(".", 1) for name in recipe.recorded if "." in name}
        return {name: _REDUCE[how](numbers[key]) if numbers[key] else math.nan for name, (how, key) in parts.items()}

    def monitor(env: gym.Env, _: int) -> gym.Env:
        return _ReportingMonitor(_InfoKeeper(env, numbers) if numbers else env, recipe, "test", ended, from_info)

    env = make_env(recipe, 1, monitor, training=False)
    if trained is not None:
        share_statistics(env, trained)
    return env
