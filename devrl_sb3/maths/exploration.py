"""The exploring policy μ around the actor's output u. Actions have shape (B, d) and lie in [-1, 1]."""

import math
from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import get_cython_function_address
from scipy import special

from devrl_common.kernel_cache import JIT_IS_DISABLED
from devrl_sb3.jit import jit


def _from_scipy(name: str) -> Any:
    if JIT_IS_DISABLED:
        return lambda value, _: getattr(special, name)(value)
    # Linked by name, not by address, so that the kernels which call it can be cached on disk.
    llvmlite.binding.add_symbol(f"devrl_{name}", get_cython_function_address("scipy.special.cython_special", name))
    return types.ExternalFunction(f"devrl_{name}", types.float64(types.float64, types.intc))


_quantile = _from_scipy("ndtri")
_quantile_of_log = _from_scipy("ndtri_exp")
_FAR_TAIL = -35.0  # Standard deviations beyond which Φ nears the smallest float64.
NOISE_BLOCK = 256  # Decisions.


class Noise:
    """Uniform numbers of one ``shape`` for each decision. A call to the generator costs as much as the actor."""

    def __init__(self, rng: np.random.Generator, shape: tuple[int, int]) -> None:
        self._rng, self._shape = rng, shape
        self._block = np.empty((0, *shape))
        self.used = 0

    def ahead(self) -> np.ndarray:
        """Those of the next decisions, at least one. The caller adds as many as it takes to ``used``."""
        if self.used == len(self._block):
            self._block, self.used = self._rng.random((NOISE_BLOCK, *self._shape))[::-1].copy(), 0
        return self._block[self.used :]

    def take(self) -> np.ndarray:
        uniforms = self.ahead()[0]
        self.used += 1
        return uniforms


@jit
def _cdf(z: float) -> float:
    return 0.5 * math.erfc(-z / math.sqrt(2.0))


@jit
def _far_log_cdf(z: float) -> float:
    return -0.5 * z * z - math.log(-z * math.sqrt(2.0 * math.pi)) + math.log1p((3.0 / (z * z) - 1.0) / (z * z))


@jit
def truncated_gaussian(proposed: np.ndarray, sigma: float, uniforms: np.ndarray) -> np.ndarray:
    """Draws of N(u, σ²) truncated to [-1, 1], as its quantiles at ``uniforms``: exact, however far out u lies."""
    actions = np.empty(proposed.shape, np.float32)
    for row in range(proposed.shape[0]):
        for column in range(proposed.shape[1]):
            # Mirror the problem so that the bounds lie in the lower tail, where Φ keeps its precision.
            side = 1.0 if proposed[row, column] >= 0.0 else -1.0
            mean = side * proposed[row, column]
            level = uniforms[row, column] if side > 0.0 else 1.0 - uniforms[row, column]
            low, high = (-1.0 - mean) / sigma, (1.0 - mean) / sigma
            if high > _FAR_TAIL:
                z = _quantile((1.0 - level) * _cdf(low) + level * _cdf(high), 0)
            else:
                ratio = math.exp(_far_log_cdf(low) - _far_log_cdf(high))
                z = _quantile_of_log(_far_log_cdf(high) + math.log((1.0 - level) * ratio + level), 0)
            actions[row, column] = side * np.minimum(np.maximum(mean + sigma * z, -1.0), 1.0)
    return actions


def log_density(actions: np.ndarray, proposed: np.ndarray, sigma: float, is_open: np.ndarray) -> np.ndarray:
    """log μ(a | s) of the truncated Gaussian, summed over the dimensions where ``is_open``. Shape (B,)."""
    mean = proposed.astype(np.float64)
    upper, lower = special.log_ndtr((1 - np.abs(mean)) / sigma), special.log_ndtr((-1 - np.abs(mean)) / sigma)
    log_mass = upper + np.log(-np.expm1(lower - upper))
    terms = -0.5 * ((actions - mean) / sigma) ** 2 - math.log(sigma * math.sqrt(2 * math.pi)) - log_mass
    return np.sum(terms, axis=1, where=is_open)


def epsilon_greedy(proposed: np.ndarray, epsilon: float, rng: np.random.Generator) -> np.ndarray:
    """For each row, a uniform action with probability ε, and otherwise u."""
    explores = rng.random((len(proposed), 1)) < epsilon
    return np.where(explores, rng.uniform(-1, 1, proposed.shape), proposed.clip(-1, 1)).astype(np.float32)
