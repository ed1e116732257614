"""Checks an entry's keys and values, and turns its plain data into what SB3's classes expect."""

import pkgutil
import re
from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import torch
from rl_zoo3 import ALGOS, exp_manager, linear_schedule

from devrl_envs import ENV_IDS
from devrl_sb3.cli.tuning import SEARCH_SPACES
from devrl_sb3.settings import SCHEDULES, Count, checked, constructor_parameters, unknown

# The Zoo acts on these itself, and passes the other keys to the constructor.
ZOO_KEYS = (
    "n_timesteps",
    "n_envs",
    "normalize",
    "frame_stack",
    "env_kwargs",
    "env_wrapper",
    "vec_env_wrapper",
    "monitor_kwargs",
    "callback",
)
NOISE_KEYS = ("noise_type", "noise_std")
FLAGS = {
    "env": "--env",
    "seed": "--seed",
    "verbose": "--verbose",
    "device": "--device",
    "tensorboard_log": "--tensorboard-log",
}
TORCH_CLASSES: dict[str, dict[str, type]] = {
    "activation_fn": {
        "elu": torch.nn.ELU,
        "leaky_relu": torch.nn.LeakyReLU,
        "relu": torch.nn.ReLU,
        "tanh": torch.nn.Tanh,
    },
    "optimizer_class": {"adam": torch.optim.Adam, "rprop": torch.optim.Rprop, "sgd": torch.optim.SGD},
}


class Configuration:
    """The rules for the Zoo's own numbers, written as `checked` reads them."""

    def __init__(self, n_timesteps: Count, n_envs: Count, frame_stack: Count | None, noise_std: float) -> None: ...


def is_own_learner(algo: str) -> bool:
    """Our nine learners check and convert their own settings. SB3's, and so the Dev* ones, do not."""
    return algo in SEARCH_SPACES


def check_entry(algo: str, entry: dict[str, Any]) -> dict[str, Any]:
    """Refuse unknown and missing keys, which ``-i`` would not notice, and give numbers their right type."""
    parameters = constructor_parameters(ALGOS[algo])
    known = [name for name in parameters if name not in FLAGS and not name.startswith("_")]
    known += [*ZOO_KEYS, *(NOISE_KEYS if "action_noise" in parameters else ())]
    for key in entry:
        if key in FLAGS:
            raise ValueError(f"{key} is not a setting of the configuration; use {FLAGS[key]}")
        if key == "development" and key not in known and f"dev_{algo}" in ALGOS:
            raise ValueError(f"{algo} takes no development; use --algo dev_{algo}")
    _check_keys(f"{algo} setting", entry, known)
    for key in ("policy", "n_timesteps", *(["noise_std"] if entry.get("noise_type") else [])):
        if key not in entry:
            raise ValueError(f"the configuration has no {key}")

    entry = dict(entry)
    for key, value in entry.items():
        if key in constructor_parameters(Configuration):
            entry[key] = checked(Configuration, key, value)
        elif key in SCHEDULES and isinstance(value, str):
            entry[key] = _number_or_schedule(key, value)
        elif key in parameters and parameters[key].annotation in (int, float, bool):
            entry[key] = checked(ALGOS[algo], key, value)
    if "noise_type" in entry and entry["noise_type"] is None:  # The Zoo would pass both on to the constructor.
        entry = {key: value for key, value in entry.items() if key not in NOISE_KEYS}
    return entry


def check_env_kwargs(env_id: str, env_kwargs: Any) -> None:
    """Name the nearest argument of one of our bodies. Other environments speak for themselves."""
    if not isinstance(env_kwargs, dict):
        raise ValueError(f"env_kwargs should map names to values, not be {env_kwargs!r}")
    if env_id in ENV_IDS:
        parameters = constructor_parameters(pkgutil.resolve_name(str(gym.spec(env_id).entry_point)))
        known = [name for name, parameter in parameters.items() if parameter.kind is parameter.KEYWORD_ONLY]
        _check_keys(f"argument of {env_id}", env_kwargs, [*known, "max_episode_steps", "disable_env_checker"])


def with_schedules(settings: dict[str, Any]) -> dict[str, Any]:
    """Turn each ``lin_VALUE`` into a schedule, and leave numbers as they are."""
    return settings | {
        key: linear_schedule(settings[key].removeprefix("lin_"))
        for key in SCHEDULES
        if isinstance(settings.get(key), str)
    }


def evaluated(value: Any) -> Any:
    """A setting such as ``"dict(activation_fn=nn.ReLU)"``, read as the Zoo reads it."""
    return eval(value, dict(vars(exp_manager))) if isinstance(value, str) else value


def policy_class(algo: str, policy: str | type) -> type:
    """The class that an entry's ``policy`` stands for."""
    if not isinstance(policy, str):
        return policy
    _check_keys("policy", [policy], ALGOS[algo].policy_aliases)
    return ALGOS[algo].policy_aliases[policy]


def sb3_policy_kwargs(policy_class: type, policy_kwargs: dict[str, Any]) -> dict[str, Any]:
    """Let SB3's policies take activations and optimisers by name, as ours do."""
    _check_keys("key in policy_kwargs", policy_kwargs, constructor_parameters(policy_class))
    converted = dict(policy_kwargs)
    for key, classes in TORCH_CLASSES.items():
        if isinstance(name := converted.get(key), str):
            _check_keys(key, [name], classes)
            converted[key] = classes[name]
    return converted


def _check_keys(kind: str, keys: Iterable[str], known: Iterable[str]) -> None:
    for key in keys:
        if key not in known:
            raise ValueError(unknown(kind, key, known))


def _number_or_schedule(key: str, text: str) -> float | str:
    # The Zoo would take any word before the underscore to mean "linear".
    if not re.fullmatch(r"(lin_)?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text):
        raise ValueError(f"{key}={text!r} should be a number, or lin_NUMBER for a linear decay to 0")
    return text if text.startswith("lin_") else float(text)
