"""Builds a configuration's model. Classes and schedules are looked up by name in closed lists: nothing is evaluated."""

import inspect
import pkgutil
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common import buffers, torch_layers
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

from devrl_sb3.config.configuration import Configuration
from devrl_sb3.settings import SCHEDULES, copy_containers
from devrl_sb3.training.base_agent import SET_BY_THE_ALGORITHM

#: The arguments that a command sets itself, or that don't bear on what is learned.
RESERVED = frozenset({"env", "seed", "verbose", "tensorboard_log", "_init_setup_model"})
#: The policy's arguments that its algorithm sets.
RESERVED_BY_ALGORITHM = SET_BY_THE_ALGORITHM | {"lr_schedule"}
NOISES = {"normal": NormalActionNoise, "ornstein-uhlenbeck": OrnsteinUhlenbeckActionNoise}


def _subclasses(module: Any, parent: type, *others: type) -> dict[str, type]:
    found = [cls for cls in vars(module).values() if inspect.isclass(cls) and issubclass(cls, parent)]
    return {cls.__name__: cls for cls in (*found, *others) if cls is not parent}


#: For each argument that takes a class, the classes that a configuration may name.
CLASSES = {
    "activation_fn": _subclasses(torch.nn.modules.activation, torch.nn.Module),
    "optimizer_class": _subclasses(torch.optim, torch.optim.Optimizer, RMSpropTFLike),
    "features_extractor_class": _subclasses(torch_layers, torch_layers.BaseFeaturesExtractor),
    "replay_buffer_class": _subclasses(buffers, buffers.ReplayBuffer, HerReplayBuffer),
    "rollout_buffer_class": _subclasses(buffers, buffers.RolloutBuffer),
}


def algorithm_class(class_path: str) -> type[BaseAlgorithm]:
    return pkgutil.resolve_name(class_path)


def build_model(configuration: Configuration, env: VecEnv, **others: Any) -> BaseAlgorithm:
    """``others`` are the arguments that the command sets, such as the seed."""
    return algorithm_class(configuration.class_path)(env=env, **constructor_arguments(configuration, env) | others)


def constructor_arguments(configuration: Configuration, env: VecEnv) -> dict[str, Any]:
    arguments, setup = _with_classes(copy_containers(configuration.arguments)), configuration.setup
    if "policy_kwargs" in arguments:
        arguments["policy_kwargs"] = _with_classes(arguments["policy_kwargs"])
    if isinstance(env.observation_space, gym.spaces.Dict) and isinstance(policy := arguments["policy"], str):
        for_dicts = policy.replace("Mlp", "MultiInput")
        arguments["policy"] = (
            for_dicts if for_dicts in algorithm_class(configuration.class_path).policy_aliases else policy
        )
    for name in SCHEDULES:
        if isinstance(value := arguments.get(name), str):
            arguments[name] = LinearSchedule(float(value.removeprefix("lin_")), 0.0, 1.0)
    if isinstance(arguments.get("train_freq"), list):
        arguments["train_freq"] = tuple(arguments["train_freq"])
    if noise := setup["noise_type"]:
        if not isinstance(env.action_space, gym.spaces.Box):
            raise ValueError(f"noise_type needs a Box of actions, not {env.action_space}")
        shape = env.action_space.shape
        arguments["action_noise"] = NOISES[noise](np.zeros(shape), np.full(shape, setup["noise_std"]))
    return arguments


def _with_classes(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: CLASSES[name].get(value, value) if name in CLASSES else value for name, value in arguments.items()}
