"""The exploring policy μ around the actor's output u. Actions have shape (B, d) and lie in [-1, 1]."""

import math
from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import get_cython_function_address, overload
from scipy import special

from devrl_common.kernel_cache import JIT_IS_DISABLED
from devrl_sb3.jit import inner_loop, jit


def _from_scipy(name: str) -> Any:
    if JIT_IS_DISABLED:
        return lambda value, _: getattr(special, name)(value)
    # Linked by name, not by address, so that the kernels which call it can be cached on disk.
    llvmlite.binding.add_symbol(f"devrl_{name}", get_cython_function_address("scipy.special.cython_special", name))
    return types.ExternalFunction(f"devrl_{name}", types.float64(types.float64, types.intc))


_quantile = _from_scipy("ndtri")
_quantile_of_log = _from_scipy("ndtri_exp")
_FAR_TAIL = -35.0  # Standard deviations beyond which Φ nears the smallest float64.
_LARGEST_QUANTILE = 8.0  # Soon beyond it Φ rounds to 1, whose quantile is infinite.


def _sigma_at(sigmas: Any, row: int, column: int) -> float:
    """Of one number for all, one for each action, or a row of those for each sample."""
    return sigmas[(row, column)[2 - sigmas.ndim :]] if np.ndim(sigmas) else sigmas


@overload(_sigma_at, strict=False)
def _(sigmas: Any, row: Any, column: Any) -> Any:
    return (
        lambda sigmas, row, column: sigmas,
        lambda sigmas, row, column: sigmas[column],
        lambda sigmas, row, column: sigmas[row, column],
    )[getattr(sigmas, "ndim", 0)]


@inner_loop
def _cdf(z: float) -> float:
    return 0.5 * math.erfc(-z / math.sqrt(2.0))


@inner_loop
def _far_log_cdf(z: float) -> float:
    return -0.5 * z * z - math.log(-z * math.sqrt(2.0 * math.pi)) + math.log1p((3.0 / (z * z) - 1.0) / (z * z))


@jit
def truncated_gaussian(proposed: np.ndarray, sigmas: Any, uniforms: np.ndarray) -> np.ndarray:
    """Draws of N(u, σ²) truncated to [-1, 1], as its quantiles at ``uniforms``: exact, however far out u lies."""
    actions = np.empty(proposed.shape, np.float32)
    for row in range(proposed.shape[0]):
        for column in range(proposed.shape[1]):
            # Mirror the problem so that the bounds lie in the lower tail, where Φ keeps its precision.
            side = 1.0 if proposed[row, column] >= 0.0 else -1.0
            mean, sigma = side * proposed[row, column], _sigma_at(sigmas, row, column)
            level = uniforms[row, column] if side > 0.0 else 1.0 - uniforms[row, column]
            low, high = (-1.0 - mean) / sigma, (1.0 - mean) / sigma
            if high > _FAR_TAIL:
                z = _quantile((1.0 - level) * _cdf(low) + level * _cdf(high), 0)
            else:
                ratio = math.exp(_far_log_cdf(low) - _far_log_cdf(high))
                z = _quantile_of_log(_far_log_cdf(high) + math.log((1.0 - level) * ratio + level), 0)
            actions[row, column] = side * np.minimum(np.maximum(mean + sigma * z, -1.0), 1.0)
    return actions


@jit
def clipped_gaussian(proposed: np.ndarray, sigmas: Any, uniforms: np.ndarray, bound: float) -> np.ndarray:
    """Draws of N(u, σ²), as its quantiles at ``uniforms``. Those beyond a bound land on it."""
    actions = np.empty(proposed.shape, np.float32)
    for row in range(proposed.shape[0]):
        for column in range(proposed.shape[1]):
            action = proposed[row, column] + _sigma_at(sigmas, row, column) * _quantile(uniforms[row, column], 0)
            actions[row, column] = np.minimum(np.maximum(action, -bound), bound)
    return actions


@jit
def correlate(uniforms: np.ndarray, earlier: np.ndarray, correlation: float) -> None:
    """Make each of these rows follow the next, and the last follow ``earlier``, in place. They stay uniform.

    Their normal quantiles are then an autoregressive process, the discrete form of Ornstein and Uhlenbeck's.
    """
    own_share = math.sqrt(1 - correlation**2)
    for column in range(uniforms.shape[1]):
        z = _quantile(earlier[column], 0)
        for row in range(len(uniforms) - 1, -1, -1):
            z = correlation * z + own_share * _quantile(uniforms[row, column], 0)
            z = min(max(z, -_LARGEST_QUANTILE), _LARGEST_QUANTILE)
            uniforms[row, column] = _cdf(z)


@inner_loop
def _log_cdf(z: float) -> float:
    if z > 0:
        return math.log1p(-_cdf(-z))
    return math.log(_cdf(z)) if z > _FAR_TAIL else _far_log_cdf(z)


@jit
def log_density(actions: np.ndarray, proposed: np.ndarray, sigmas: Any, is_open: np.ndarray) -> np.ndarray:
    """log μ(a | s) of the truncated Gaussian, summed over the dimensions where ``is_open``. Shape (B,)."""
    densities = np.zeros(len(actions))
    for row in range(actions.shape[0]):
        for column in range(actions.shape[1]):
            if is_open[row, column]:
                mean, sigma = np.float64(proposed[row, column]), _sigma_at(sigmas, row, column)
                upper, lower = _log_cdf((1 - abs(mean)) / sigma), _log_cdf((-1 - abs(mean)) / sigma)
                log_mass = upper + math.log(-math.expm1(lower - upper))
                z = (actions[row, column] - mean) / sigma
                densities[row] += -0.5 * z * z - math.log(sigma * math.sqrt(2 * math.pi)) - log_mass
    return densities


@jit
def epsilon_greedy(proposed: np.ndarray, epsilon: float, chances: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """For each row, a uniform action if its number in ``chances`` is under ε, and otherwise u. All are in [0, 1)."""
    actions = np.empty(proposed.shape, np.float32)
    for row in range(proposed.shape[0]):
        for column in range(proposed.shape[1]):
            greedy = np.minimum(np.maximum(proposed[row, column], -1.0), 1.0)
            actions[row, column] = 2 * uniforms[row, column] - 1 if chances[row] < epsilon else greedy
    return actions
