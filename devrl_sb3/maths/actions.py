"""Keeping actions within their bounds. Actions have shape (B, d)."""

import numpy as np

from devrl_sb3.jit import jit

_HALF_OF_LARGEST = np.finfo(np.float64).max / 2


@jit
def inverted(ascent: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Inverting gradients: ∂Q/∂a times (1 − a)/2 where it would raise a, and times (a + 1)/2 where it would lower it.

    Beyond a bound the factor is negative, which turns the action back.
    """
    return np.float32(0.5) * (ascent - np.abs(ascent) * actions)


@jit
def to_bounds(
    actions: np.ndarray, low: np.ndarray, high: np.ndarray, mask: np.ndarray, neutral: np.ndarray
) -> np.ndarray:
    """Map [-1, 1] to [low, high] and clip, then write ``neutral`` where the mask is 0.

    The mask has one row for each action, one for all, or none if nothing is locked.
    """
    sent = np.empty(actions.shape, low.dtype)
    for row in range(actions.shape[0]):
        for column in range(actions.shape[1]):
            if len(mask) and mask[row % len(mask), column] == 0:
                sent[row, column] = neutral[column]
            else:
                bottom, top = np.float64(low[column]), np.float64(high[column])
                share = (np.float64(actions[row, column]) + 1) / 2
                # The difference of the widest float64 bounds is infinite.
                is_narrow = top < _HALF_OF_LARGEST and bottom > -_HALF_OF_LARGEST
                action = (top + bottom) / 2 + (top - bottom) / 2 * actions[row, column]
                action = action if is_narrow else top * min(share, 1.0) + bottom * min(1 - share, 1.0)
                sent[row, column] = np.minimum(np.maximum(action, bottom), top)
    return sent


@jit
def hold(taken: np.ndarray, proposed: np.ndarray, mask: np.ndarray) -> None:
    """Undo, in place, the exploration of the actions that the mask locks."""
    for row in range(taken.shape[0]):
        for column in range(taken.shape[1]):
            if mask[row % len(mask), column] == 0:
                taken[row, column] = proposed[row, column]
