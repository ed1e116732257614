"""Keeping actions within their bounds. Actions have shape (B, d)."""

import numpy as np

from devrl_sb3.jit import jit, jit_in_place

_HALF_OF_LARGEST = np.finfo(np.float64).max / 2


@jit
def inverted(ascent: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Inverting gradients: ∂Q/∂a times (1 − a)/2 where it would raise a, and times (a + 1)/2 where it would lower it.

    Beyond a bound the factor is negative, which turns the action back.
    """
    return np.float32(0.5) * (ascent - np.abs(ascent) * actions)


@jit_in_place
def penalize_saturation(ascent: np.ndarray, actions: np.ndarray, penalty: float) -> None:
    """Add, in place, the gradient of −penalty × z² with respect to a = tanh z. It doesn't vanish as a nears ±1."""
    for row in range(actions.shape[0]):
        for column in range(actions.shape[1]):
            action = actions[row, column]
            if abs(action) < 1:
                ascent[row, column] -= penalty * np.log((1 + action) / (1 - action)) / (1 - action * action)


@jit
def smoothed(actions: np.ndarray, spread: float, limit: float, rng: np.random.Generator) -> np.ndarray:
    """TD3's target actions: with Gaussian noise that is clipped to ±``limit``, and then clipped to the bounds."""
    noisy = np.empty_like(actions)
    for row in range(actions.shape[0]):
        for column in range(actions.shape[1]):
            noise = min(max(spread * rng.standard_normal(), -limit), limit)
            noisy[row, column] = np.minimum(np.maximum(actions[row, column] + noise, -1.0), 1.0)
    return noisy


@jit
def weakened(actions: np.ndarray, neutral: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """neutral + g (a − neutral), and exactly a where g = 1. With 1 / g it goes back."""
    weak = np.empty(actions.shape, actions.dtype)
    for row in range(actions.shape[0]):
        for i in range(actions.shape[1]):
            action = actions[row, i]
            weak[row, i] = action if strength[i] == 1 else neutral[i] + strength[i] * (action - neutral[i])
    return weak


@jit_in_place
def to_bounds(
    actions: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    mask: np.ndarray,
    neutral: np.ndarray,
    strength: np.ndarray,
    sent: np.ndarray,
) -> None:
    """Into ``sent``: map [-1, 1] to [low, high] and clip, then weaken, and write ``neutral`` where the mask is 0."""
    for row in range(actions.shape[0]):
        for column in range(actions.shape[1]):
            bottom, top, action = np.float64(low[column]), np.float64(high[column]), np.float64(actions[row, column])
            if len(mask) and mask[row if len(mask) > 1 else 0, column] == 0:
                action = neutral[column]
            elif bottom > -_HALF_OF_LARGEST and top < _HALF_OF_LARGEST:
                action = (top + bottom) / 2 + (top - bottom) / 2 * action
            else:  # The difference of the widest float64 bounds is infinite.
                action = top * min((1 + action) / 2, 1.0) + bottom * min((1 - action) / 2, 1.0)
            action, rest = np.minimum(np.maximum(action, bottom), top), neutral[column]
            sent[row, column] = action if strength[column] == 1 else rest + strength[column] * (action - rest)


@jit_in_place
def hold(taken: np.ndarray, proposed: np.ndarray, mask: np.ndarray, is_open: np.ndarray) -> None:
    """Undo, in place, the exploration of the actions that the mask locks. ``is_open`` gets the others."""
    for row in range(taken.shape[0]):
        for column in range(taken.shape[1]):
            is_open[row, column] = len(mask) == 0 or mask[row if len(mask) > 1 else 0, column] != 0
            if not is_open[row, column]:
                taken[row, column] = proposed[row, column]
