"""A recipe's environments, which report their episodes to the protocol."""

import importlib
from collections.abc import Iterable
from typing import Any

import gymnasium as gym
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from devrl_sb3.config.environments import import_packages, make_env, share_statistics
from devrl_sb3.study.spec.plan import Recipe

#: The return and the length of episodes that have ended.
Ended = list[tuple[float, int]]


class _ReportingMonitor(Monitor):
    """Appends each episode to ``ended`` as the ``VecEnv`` starts the next, so that a step costs nothing more."""

    def __init__(self, env: gym.Env, ended: Ended) -> None:
        super().__init__(env)
        self.ended = ended

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        if self.episode_returns:
            self.ended.append((self.episode_returns.pop(), self.episode_lengths.pop()))
            self.episode_times.pop()
        return super().reset(**kwargs)


def register_env(packages: Iterable[str], env_id: str) -> None:
    import_packages(packages)
    if env_id not in gym.registry:  # Only then is RL Zoo worth its seconds: it registers a few environments.
        importlib.import_module("rl_zoo3.import_envs")


def training_env(recipe: Recipe, ended: Ended) -> VecEnv:
    return make_env(recipe, recipe.setup["n_envs"], lambda env, _: _ReportingMonitor(env, ended))


def testing_env(recipe: Recipe, ended: Ended, trained: VecNormalize | None) -> VecEnv:
    """One environment that reads the statistics of ``trained``, and never updates them."""
    env = make_env(recipe, 1, lambda env, _: _ReportingMonitor(env, ended), training=False)
    if trained is not None:
        share_statistics(env, trained)
    return env
