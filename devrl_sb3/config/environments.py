"""Makes a configuration's environments, wrapped in the order that RL Zoo wraps them."""

import difflib
import importlib
import sys
from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, VecNormalize, unwrap_vec_normalize

import devrl_envs  # noqa: F401 (registers the ids)
from devrl_sb3.config.configuration import Configuration
from devrl_sb3.limits import LONGEST_EPISODE
from devrl_sb3.training.vec_env import LeanVecEnv

#: Puts a ``Monitor`` around the environment that has this index in its ``VecEnv``.
Monitoring = Callable[[gym.Env, int], gym.Env]


def allow_local_modules() -> None:
    """Let imports find the current folder, as they do under ``python -m``. Child processes inherit this."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def import_packages(packages: Iterable[str]) -> None:
    """Those of ``--gym-packages``, which register a user's environments and algorithms."""
    for package in packages:
        allow_local_modules()
        importlib.import_module(package)


def nearest_id(env_id: str) -> str | None:
    """The registered id that was probably meant. Leaving out the namespace is nearer than any other slip."""
    qualified = [known for known in gym.registry if known.endswith(f"/{env_id}")]
    return next(iter(qualified or difflib.get_close_matches(env_id, gym.registry, n=1)), None)


def bare_env(configuration: Configuration, training: bool = True) -> gym.Env:
    return _made(gym.spec(configuration.env), configuration.setup["env_kwargs"], training)


def make_env(
    configuration: Configuration,
    n_envs: int,
    monitor: Monitoring,
    training: bool = True,
    vec_env_class: Callable[..., VecEnv] = LeanVecEnv,
) -> VecEnv:
    """Unless it is for ``training``, it gives true rewards, leaves its statistics alone, and has a time limit."""
    setup = configuration.setup
    # A child process gets the spec itself, since its registry may lack the id.
    one = partial(_monitored, gym.spec(configuration.env), setup, training, monitor)
    env = _wrapped(vec_env_class([partial(one, index) for index in range(n_envs)]), setup, "vec_env_wrapper")
    if setup["normalize"]:
        env = VecNormalize(env, **setup["normalize"] | ({} if training else {"training": False, "norm_reward": False}))
    if setup["frame_stack"]:
        env = VecFrameStack(env, setup["frame_stack"])
    return BaseAlgorithm._wrap_env(env)  # It transposes images, as a model would.


def share_statistics(env: VecEnv, source: VecNormalize) -> None:
    """Make the ``VecNormalize`` in ``env`` use the very statistics of ``source``."""
    shared: dict[str, Any] = {name: vars(source)[name] for name in ("obs_rms", "ret_rms") if name in vars(source)}
    vars(unwrap_vec_normalize(env)).update(shared)


def _made(spec: EnvSpec, env_kwargs: dict[str, Any], training: bool) -> gym.Env:
    env_kwargs = deepcopy(env_kwargs)
    if not (training or env_kwargs.get("max_episode_steps") or spec.max_episode_steps):
        env_kwargs["max_episode_steps"] = LONGEST_EPISODE  # A policy without noise may never end its episode.
    return gym.make(spec, **env_kwargs)


def _monitored(spec: EnvSpec, setup: dict[str, Any], training: bool, monitor: Monitoring, index: int) -> gym.Env:
    return _wrapped(monitor(_made(spec, setup["env_kwargs"], training), index), setup, "env_wrapper")


def _wrapped(env: Any, setup: dict[str, Any], key: str) -> Any:
    if not setup.get(key):
        return env
    from rl_zoo3.utils import get_wrapper_class  # It takes seconds, which a study's workers can mostly save.

    wrap = get_wrapper_class(setup, key)
    assert wrap is not None
    return wrap(env)
