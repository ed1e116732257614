"""What ``devrl train --optimize`` searches for our own learners.

The spaces hold numbers and sizes. They leave out the switches that choose a variant, which stay as configured.
"""

from collections.abc import Callable
from typing import Any

from optuna import Trial

Suggestion = Callable[[Trial, str], Any]


def _log_uniform(low: float, high: float) -> Suggestion:
    return lambda trial, name: trial.suggest_float(name, low, high, log=True)


def _uniform(low: float, high: float) -> Suggestion:
    return lambda trial, name: trial.suggest_float(name, low, high)


def _count(low: int, high: int) -> Suggestion:
    return lambda trial, name: trial.suggest_int(name, low, high, log=True)


def _one_of(*choices: Any) -> Suggestion:
    return lambda trial, name: trial.suggest_categorical(name, choices)


_GRADIENT = {
    "one_minus_gamma": _log_uniform(0.002, 0.1),
    "learning_rate": _log_uniform(1e-5, 1e-2),
    "critic_learning_rate": _log_uniform(1e-4, 1e-2),
    "sigma": _log_uniform(0.05, 0.6),
    "net_arch": _one_of("25", "50x25", "64x64"),
    "activation_fn": _one_of("leaky_relu", "relu", "tanh"),
}
_FITTED = {**_GRADIENT, "critic_iterations": _count(1, 30), "actor_steps": _count(1, 30)}
_DIRECT = {
    "sigma": _log_uniform(0.03, 1.0),
    # CMA-ES's covariance grows with the square of the number of weights.
    "net_arch": _one_of("4", "10", "25"),
    "activation_fn": _one_of("leaky_relu", "relu", "tanh"),
}

SEARCH_SPACES: dict[str, dict[str, Suggestion]] = {
    "nfac": {**_FITTED, "gae_lambda": _uniform(0.0, 1.0)},
    "penfac": {
        **_FITTED,
        "gae_lambda": _uniform(0.5, 1.0),
        "episodes_per_update": _count(1, 20),
        "target_distance": _log_uniform(0.005, 0.2),
    },
    # Its λ is tied to `next_value`, and so chooses a variant.
    "nfacq": {**_FITTED, "iterations": _count(1, 3), "buffer_episodes": _count(1, 25)},
    "cacla": _GRADIENT,
    "deterministic_ac": _GRADIENT,
    "stochastic_ac": {**_GRADIENT, "n_draws": _count(2, 30)},
    "thesis_ddpg": {**_GRADIENT, "batch_size": _one_of(32, 64, 128), "tau": _log_uniform(0.001, 0.05)},
    "cmaes": {**_DIRECT, "population_size": _count(8, 100)},
    "random_search": _DIRECT,
}


def sample(algo: str, trial: Trial, n_actions: int, n_envs: int, additional_args: dict[str, Any]) -> dict[str, Any]:
    """Draw one trial's settings. After ``algo``, the arguments are those of the Zoo's samplers."""
    settings = convert({name: suggest(trial, name) for name, suggest in SEARCH_SPACES[algo].items()})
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
