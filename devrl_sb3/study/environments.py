"""Makes a recipe's environments, wrapped in the order that RL Zoo wraps them."""

import importlib
from collections.abc import Iterable
from copy import deepcopy
from functools import partial
from typing import Any

import gymnasium as gym
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, VecNormalize

import devrl_envs  # noqa: F401 (registers the ids)
from devrl_sb3.study.plan import Recipe
from devrl_sb3.vec_env import LeanVecEnv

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


def import_packages(packages: Iterable[str], env_id: str) -> None:
    for package in packages:
        importlib.import_module(package)
    if env_id not in gym.registry:  # Only then is RL Zoo worth its seconds: it registers a few environments.
        importlib.import_module("rl_zoo3.import_envs")


def bare_env(recipe: Recipe) -> gym.Env:
    return gym.make(recipe.env, **deepcopy(recipe.setup["env_kwargs"]))


def training_env(recipe: Recipe, ended: Ended) -> VecEnv:
    env: VecEnv = LeanVecEnv([partial(_monitored, recipe, ended)] * recipe.setup["n_envs"])
    if recipe.setup["normalize"]:
        env = VecNormalize(env, **recipe.setup["normalize"])
    return _stacked(recipe, env)


def testing_env(recipe: Recipe, ended: Ended, trained: VecNormalize | None) -> VecEnv:
    """One environment that reads the statistics of ``trained``, and never updates them."""
    env: VecEnv = LeanVecEnv([partial(_monitored, recipe, ended)])
    if trained is not None and trained.norm_obs:
        env = VecNormalize(env, **recipe.setup["normalize"] | {"training": False, "norm_reward": False})
        env.obs_rms = trained.obs_rms
    return _stacked(recipe, env)


def _monitored(recipe: Recipe, ended: Ended) -> gym.Env:
    env = _ReportingMonitor(bare_env(recipe), ended)
    if not recipe.setup["env_wrapper"]:
        return env
    # Wrappers come from the installed Zoo configurations only: a study file can't name one.
    from rl_zoo3.utils import get_wrapper_class

    wrap = get_wrapper_class(recipe.setup)
    assert wrap is not None
    return wrap(env)


def _stacked(recipe: Recipe, env: VecEnv) -> VecEnv:
    return VecFrameStack(env, recipe.setup["frame_stack"]) if recipe.setup["frame_stack"] else env
