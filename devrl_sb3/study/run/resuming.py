"""A model between two rollouts, as bytes: a checkpoint of ours, or the same of one of SB3's own classes."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from devrl_sb3.config.building import algorithm_class
from devrl_sb3.study.spec.plan import Recipe
from devrl_sb3.training import checkpoints
from devrl_sb3.training.model import Model


def can_go_on_exactly(model: BaseAlgorithm) -> bool:
    """Another library's class may have state that ``save`` leaves out. gSDE draws before a rollout's first callback."""
    is_stock = type(model).__module__.startswith(("stable_baselines3.", "sb3_contrib."))
    is_known = isinstance(model, Model) or (is_stock and isinstance(model, OnPolicyAlgorithm | OffPolicyAlgorithm))
    has_odd_memory = isinstance(getattr(model, "replay_buffer", None), HerReplayBuffer)
    return is_known and not (has_odd_memory or model.use_sde or getattr(model, "optimize_memory_usage", False))


def memory_bytes(model: BaseAlgorithm) -> int:
    parts = getattr(getattr(model, "replay_buffer", None), "__dict__", {}).values()
    return sum(each.nbytes for each in parts if isinstance(each, np.ndarray))


def frozen(model: BaseAlgorithm) -> bytes | None:
    """Between two rollouts. None if its environments' state is out of reach."""
    is_ours = isinstance(model, Model)
    parts = model._state_dict() if is_ours else {"replay_buffer": getattr(model, "replay_buffer", None)}  # type: ignore[attr-defined]
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "run.zip")
        return path.read_bytes() if checkpoints.write(model, path, parts, True) else None


def thawed(recipe: Recipe, content: bytes, env: VecEnv) -> BaseAlgorithm:
    cls: Any = algorithm_class(recipe.class_path)
    with TemporaryDirectory() as folder:
        (path := Path(folder, "run.zip")).write_bytes(content)
        if issubclass(cls, Model):
            model = cls.resume(path, env, recipe.arguments["device"])
        else:
            model = cls.load(path, env, recipe.arguments["device"], force_reset=False)
            vars(model).update({name: part for name, part in checkpoints.read(model, path)[0].items() if part})
    model.set_logger(Logger(None, []))
    return model
