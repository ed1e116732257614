"""Builds a recipe's model. Classes and schedules are looked up by name in closed lists: nothing is evaluated."""

import inspect
import pkgutil
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common import buffers, torch_layers
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

from devrl_sb3.policies.thesis import MlpPolicy
from devrl_sb3.settings import SCHEDULES, constructor_parameters
from devrl_sb3.study.plan import Recipe

#: The arguments that a study sets itself, or that don't bear on what is learned.
RESERVED = frozenset({"env", "seed", "verbose", "tensorboard_log", "_init_setup_model"})
#: The policy's arguments that its algorithm sets.
RESERVED_BY_ALGORITHM = frozenset(
    {"observation_space", "action_space", "lr_schedule", "critic", "target_networks", "backend"}
)
NOISES = {"normal": NormalActionNoise, "ornstein-uhlenbeck": OrnsteinUhlenbeckActionNoise}


def _subclasses(module: Any, parent: type, *others: type) -> dict[str, type]:
    found = [cls for cls in vars(module).values() if inspect.isclass(cls) and issubclass(cls, parent)]
    return {cls.__name__: cls for cls in (*found, *others) if cls is not parent}


#: For each argument that takes a class, the classes that a study may name.
CLASSES = {
    "activation_fn": _subclasses(torch.nn.modules.activation, torch.nn.Module),
    "optimizer_class": _subclasses(torch.optim, torch.optim.Optimizer, RMSpropTFLike),
    "features_extractor_class": _subclasses(torch_layers, torch_layers.BaseFeaturesExtractor),
    "replay_buffer_class": _subclasses(buffers, buffers.ReplayBuffer, HerReplayBuffer),
    "rollout_buffer_class": _subclasses(buffers, buffers.RolloutBuffer),
}


def algorithm_class(class_path: str) -> type[BaseAlgorithm]:
    return pkgutil.resolve_name(class_path)


def build_model(recipe: Recipe, env: VecEnv, seed: int) -> BaseAlgorithm:
    arguments = _with_classes(deepcopy(recipe.arguments))
    if "policy_kwargs" in arguments:
        arguments["policy_kwargs"] = _with_classes(arguments["policy_kwargs"])
    for name in SCHEDULES:
        if isinstance(value := arguments.get(name), str):
            arguments[name] = LinearSchedule(float(value.removeprefix("lin_")), 0.0, 1.0)
    if isinstance(arguments.get("train_freq"), list):
        arguments["train_freq"] = tuple(arguments["train_freq"])
    if noise := recipe.setup["noise_type"]:
        shape = env.action_space.shape or ()
        arguments["action_noise"] = NOISES[noise](np.zeros(shape), np.full(shape, recipe.setup["noise_std"]))
    model = algorithm_class(recipe.class_path)(env=env, seed=seed, verbose=0, **arguments)
    model.set_logger(Logger(None, []))  # SB3's own makes a temporary folder for each model, and leaves it.
    return model


def defaults_of(model: BaseAlgorithm, given: dict[str, Any]) -> dict[str, Any]:
    """The settings that the model took from its classes, since ``given`` does not have them."""
    policy = _signature_defaults(type(model.policy)) | model.policy_kwargs
    if isinstance(model.policy, MlpPolicy):
        policy |= model.policy.settings
    omitted = RESERVED_BY_ALGORITHM | set(given.get("policy_kwargs", ()))
    defaults = {name: value for name, value in _signature_defaults(type(model)).items() if name not in given}
    defaults["policy_kwargs"] = {name: value for name, value in policy.items() if name not in omitted}
    return plain({name: value for name, value in defaults.items() if name not in RESERVED})


def plain(value: Any) -> Any:
    """``value`` as JSON would give it back. Anything else goes by its name, which is the same in every process."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return getattr(value, "__name__", type(value).__name__)


def _signature_defaults(cls: type) -> dict[str, Any]:
    parameters = constructor_parameters(cls).items()
    return {name: parameter.default for name, parameter in parameters if parameter.default is not parameter.empty}


def _with_classes(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: CLASSES[name].get(value, value) if name in CLASSES else value for name, value in arguments.items()}
