"""How much an action taken by an earlier policy μ_b still counts for the current one, μ.

Each rule gives the weight w of every transition, shape (T,). The trace is c = λw, but for importance sampling, c = w.
"""

from typing import Literal

import numpy as np

from devrl_sb3.jit import either_way
from devrl_sb3.maths.exploration import log_density

Trace = Literal["importance_sampling", "tree_backup", "q_lambda", "retrace", "l2_distance"]
NEED_DENSITIES = ("importance_sampling", "tree_backup", "retrace")


@either_way
def importance_sampling(current: np.ndarray, behaviour: np.ndarray) -> np.ndarray:
    """μ(a|s) / μ_b(a|s), from the two log-densities."""
    return np.exp(current - behaviour)


@either_way
def tree_backup(current: np.ndarray) -> np.ndarray:
    """μ(a|s) over its largest value in the batch, since a density can be far above 1."""
    return np.exp(current - current.max())


@either_way
def q_lambda(steps: int) -> np.ndarray:
    """1: no correction."""
    return np.ones(steps)


@either_way
def retrace(current: np.ndarray, behaviour: np.ndarray) -> np.ndarray:
    """min(1, μ(a|s) / μ_b(a|s)), from the two log-densities."""
    return np.exp(np.minimum(current - behaviour, 0))


@either_way
def l2_distance(taken: np.ndarray, proposed: np.ndarray, current: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """1 − min(‖a − π(s)‖, ‖u − π(s)‖) / 2d, over the d open dimensions, and never below 0."""
    squares = np.minimum(
        ((taken - current) ** 2 * is_open).sum(axis=1), ((proposed - current) ** 2 * is_open).sum(axis=1)
    )
    return np.maximum(1 - np.sqrt(squares) / (2 * np.maximum(is_open.sum(axis=1), 1)), 0)


@either_way
def weights_and_traces(
    trace: Trace,
    gae_lambda: float,
    current: np.ndarray,
    sigma: float,
    taken: np.ndarray,
    proposed: np.ndarray,
    behaviour: np.ndarray,
    is_open: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """w and c of the named rule, for an actor that now outputs ``current`` where it had ``proposed``."""
    if trace == "q_lambda":
        weights = q_lambda(len(taken))
    elif trace == "l2_distance":
        weights = l2_distance(taken, proposed, current, is_open).astype(np.float64)
    elif trace == "tree_backup":
        weights = tree_backup(log_density(taken, current, sigma, is_open))
    elif trace == "retrace":
        weights = retrace(log_density(taken, current, sigma, is_open), behaviour)
    else:
        weights = importance_sampling(log_density(taken, current, sigma, is_open), behaviour)
    return weights.astype(np.float32), weights * (1.0 if trace == "importance_sampling" else gae_lambda)
