"""What becomes of a network's gradient, compiled: its clip, and a step of the flat weights."""

import numpy as np

from devrl_sb3.jit import inner_loop, jit_in_place

#: In the place of a gradient's limit.
UNLIMITED, AUTOMATIC = np.inf, 0.0

_ZERO = np.float32(0)
# The moments of a weight with no gradient decay into denormal numbers, on which a processor is many times slower.
_NEGLIGIBLE = np.float32(1e-30)
# The automatic limit is this many times the typical norm, which follows each new one at this rate.
_HEADROOM, _FOLLOWING = 1.5, 0.003


@jit_in_place
def clip_factor(norm: float, limit: float, typical: np.ndarray) -> float:
    """What scales a gradient of this norm down to the limit. An automatic one brings ``typical[0]`` up to date.

    A norm counts for at most twice the typical one there, so that a fall's huge error doesn't raise the limit.
    """
    if limit == AUTOMATIC and norm > 0:
        earlier = typical[0] or norm
        limit, typical[0] = _HEADROOM * earlier, earlier + _FOLLOWING * (min(norm, 2 * earlier) - earlier)
    return limit / norm if norm > limit else 1.0


@inner_loop
def adam(
    weights: np.ndarray,
    gradient: np.ndarray,
    state: np.ndarray,
    steps: np.ndarray,
    rate: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> None:
    """One step of ``torch.optim.Adam``. The rows of ``state`` are its first and second moments."""
    for i in range(len(steps)):
        steps[i] += 1
    step_size = np.float32(rate / (1.0 - beta1 ** np.float64(steps[0])))
    correction = np.float32(1.0 / np.sqrt(1.0 - beta2 ** np.float64(steps[0])))
    keep1, take1, keep2, take2 = np.float32(beta1), np.float32(1 - beta1), np.float32(beta2), np.float32(1 - beta2)
    floor, first, second = np.float32(epsilon), state[0], state[1]
    for i in range(len(weights)):
        mean = keep1 * first[i] + take1 * gradient[i]
        square = keep2 * second[i] + take2 * gradient[i] * gradient[i]
        first[i] = mean if abs(mean) > _NEGLIGIBLE else _ZERO
        second[i] = square if square > _NEGLIGIBLE else _ZERO
        weights[i] -= step_size * mean / (np.sqrt(square) * correction + floor)


@inner_loop
def sgd(weights: np.ndarray, gradient: np.ndarray, rate: float) -> None:
    for i in range(len(weights)):
        weights[i] -= np.float32(rate) * gradient[i]


@inner_loop
def rprop(
    weights: np.ndarray,
    gradient: np.ndarray,
    state: np.ndarray,
    steps: np.ndarray,
    shrink: float,
    grow: float,
    smallest: float,
    largest: float,
) -> None:
    """One step of ``torch.optim.Rprop``. The rows of ``state`` are the previous gradient and the step size."""
    for i in range(len(steps)):
        steps[i] += 1
    previous, size = state[0], state[1]
    for i in range(len(weights)):
        agreement = gradient[i] * previous[i]
        factor = np.float32(grow if agreement > 0 else shrink if agreement < 0 else 1.0)
        size[i] = min(max(size[i] * factor, np.float32(smallest)), np.float32(largest))
        previous[i] = _ZERO if agreement < 0 else gradient[i]
        weights[i] -= np.sign(previous[i]) * size[i]


@jit_in_place
def polyak_update(target: np.ndarray, source: np.ndarray, tau: float) -> None:
    share = np.float32(tau)
    for i in range(len(target)):
        target[i] += share * (source[i] - target[i])
