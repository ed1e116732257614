"""A recipe's model, its files, and the settings that it took from its classes."""

import io
import pickle
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from devrl_sb3.config import building
from devrl_sb3.config.building import RESERVED, RESERVED_BY_ALGORITHM
from devrl_sb3.policies.thesis import MlpPolicy
from devrl_sb3.settings import constructor_parameters
from devrl_sb3.study.spec.plan import Recipe
from devrl_sb3.training.model import check_finite


def build_model(recipe: Recipe, env: VecEnv, seed: int) -> BaseAlgorithm:
    model = building.build_model(recipe, env, seed=seed, verbose=0)
    model.set_logger(Logger(None, []))  # SB3's own makes a temporary folder for each model, and leaves it.
    return model


def model_files(model: BaseAlgorithm) -> dict[str, bytes]:
    """The model as it is now, by the suffix of each file."""
    check_finite(model)
    archive = io.BytesIO()
    model.save(archive)
    files = {".zip": archive.getvalue()}
    if (statistics := model.get_vec_normalize_env()) is not None:
        files[".vecnormalize.pkl"] = pickle.dumps(statistics)  # What `VecNormalize.save` writes.
    return files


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
