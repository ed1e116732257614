"""Learners by the name that ``devrl train`` and studies know them under, and what ``--optimize`` searches for each.

A search space holds numbers and sizes. It leaves out the switches that choose a variant, which stay as configured.
"""

import re
from collections.abc import Callable
from typing import Any

#: Given an Optuna trial and a setting's name, it draws a value.
Suggestion = Callable[[Any, str], Any]
SearchSpace = dict[str, Suggestion]

LEARNERS: dict[str, type] = {}
#: Each is told of every learner that is registered from now on.
LISTENERS: list[Callable[[str, type], None]] = []


def log_uniform(low: float, high: float) -> Suggestion:
    return lambda trial, name: trial.suggest_float(name, low, high, log=True)


def uniform(low: float, high: float) -> Suggestion:
    return lambda trial, name: trial.suggest_float(name, low, high)


def count(low: int, high: int) -> Suggestion:
    return lambda trial, name: trial.suggest_int(name, low, high, log=True)


def one_of(*choices: Any) -> Suggestion:
    return lambda trial, name: trial.suggest_categorical(name, choices)


GRADIENT_SPACE = {
    "one_minus_gamma": log_uniform(0.002, 0.1),
    "learning_rate": log_uniform(1e-5, 1e-2),
    "critic_learning_rate": log_uniform(1e-4, 1e-2),
    "sigma": log_uniform(0.05, 0.6),
    "net_arch": one_of("25", "50x25", "64x64"),
    "activation_fn": one_of("leaky_relu", "relu", "tanh"),
}
FITTED_SPACE = {"critic_iterations": count(1, 30), "actor_steps": count(1, 30)}
DIRECT_SPACE = {
    # CMA-ES's covariance grows with the square of the number of weights.
    "net_arch": one_of("4", "10", "25"),
    "activation_fn": one_of("leaky_relu", "relu", "tanh"),
}


def register[Learner: type](name: str, search: SearchSpace | None = None) -> Callable[[Learner], Learner]:
    """Make a learner known as ``--algo name``. Tuning draws the settings in ``search``, besides its parent's."""
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_]*", name)):
        raise ValueError(f"@register takes a name of small letters, digits and underscores, not {name!r}")

    def decorate(cls: Any) -> Any:
        if (taken := LEARNERS.get(name, cls)) is not cls and repr(taken) != repr(cls):  # A notebook runs a cell again.
            raise ValueError(f"the name {name!r} is taken, by {taken.__module__}.{taken.__qualname__}")
        for setting in (search or {}).keys() - cls.settings.keys():
            raise ValueError(f"{cls.__name__} has no setting {setting!r} to search")
        cls.search_space = cls.search_space | (search or {})
        for listener in LISTENERS:
            listener(name, cls)
        LEARNERS[name] = cls
        return cls

    return decorate


def sample(cls: Any, trial: Any, *_: Any) -> dict[str, Any]:
    """Draw one trial's settings. After ``cls``, the arguments are those of the Zoo's samplers."""
    settings = convert({name: suggest(trial, name) for name, suggest in cls.search_space.items()})
    if "gamma" in settings:
        trial.set_user_attr("gamma", settings["gamma"])
    return settings


def convert(sampled_params: dict[str, Any]) -> dict[str, Any]:
    """Turn a trial's values, as Optuna stores them, into constructor arguments."""
    settings = dict(sampled_params)
    if "one_minus_gamma" in settings:
        settings["gamma"] = 1 - settings.pop("one_minus_gamma")
    settings["policy_kwargs"] = {
        "net_arch": [int(width) for width in settings.pop("net_arch").split("x")],
        "activation_fn": settings.pop("activation_fn"),
    }
    return settings
