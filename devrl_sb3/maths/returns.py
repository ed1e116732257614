"""Temporal-difference errors and their sums. A batch is one or more trajectories, end to end, T steps in all."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from devrl_sb3.jit import jit, jit_in_place


def _at(values: Any, index: int) -> Any:
    """An array's element, or a number that stands for all of them."""
    return values[index] if isinstance(values, np.ndarray) else values


@overload(_at, strict=False)
def _(values: Any, index: Any) -> Any:
    return (lambda values, index: values[index]) if isinstance(values, types.Array) else lambda values, index: values


@jit
def bootstrap(rewards: np.ndarray, next_values: np.ndarray, terminated: np.ndarray, gamma: Any) -> np.ndarray:
    """rₜ + γ V(sₜ₊₁), or rₜ alone where sₜ₊₁ is absorbing. All shapes are (T,), and γ may be one number."""
    if not len(rewards) == len(next_values) == len(terminated):
        raise ValueError("bootstrap: the arrays differ in length")
    targets = np.empty(len(rewards), np.float32)
    for t in range(len(rewards)):
        targets[t] = rewards[t] if terminated[t] else rewards[t] + _at(gamma, t) * next_values[t]
    return targets


@jit
def discounted_sums(rewards: np.ndarray, lengths: np.ndarray, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """r₀ + γ r₁ + … for each row of ``rewards``, and γⁿ, n being its length."""
    sums, discounts = np.empty(len(rewards), np.float32), np.empty(len(rewards))
    for row in range(len(rewards)):
        total, discount = 0.0, 1.0
        for t in range(lengths[row]):
            total, discount = total + discount * rewards[row, t], discount * gamma
        sums[row], discounts[row] = total, discount
    return sums, discounts


@jit
def following(values: np.ndarray, ends: np.ndarray, last_values: np.ndarray) -> np.ndarray:
    """The value that follows each step: the next step's, or at the k-th end of a trajectory ``last_values[k]``."""
    next_values = np.empty(len(values), np.float32)
    trajectory = 0
    for t in range(len(values)):
        if ends[t]:
            next_values[t] = last_values[trajectory]
            trajectory += 1
        else:
            next_values[t] = values[t + 1]
    return next_values


@jit
def gae(deltas: np.ndarray, traces: Any, ends: np.ndarray, gamma: float) -> np.ndarray:
    """Aₜ = δₜ + γ cₜ₊₁ Aₜ₊₁, and Aₜ = δₜ where a trajectory ends. All shapes are (T,), and c may be one number.

    With c = λ this is generalised advantage estimation, and V + A is the λ-return.
    """
    advantages = np.empty(len(deltas), np.float32)
    advantage = 0.0
    for t in range(len(deltas) - 1, -1, -1):
        advantage = deltas[t] if ends[t] else deltas[t] + gamma * _at(traces, t + 1) * advantage
        advantages[t] = advantage
    return advantages


@jit_in_place
def clip_finite(values: np.ndarray, limit: float) -> None:
    """In place. An infinite value is a fault, not a large value, and stays for the update to find."""
    for i in range(len(values)):
        if limit < abs(values[i]) < np.inf:
            values[i] = np.sign(values[i]) * limit


@jit
def loss_gradient(errors: np.ndarray, error_clip: float | None = None) -> np.ndarray:
    """Of half the mean squared error, each error being limited to ``error_clip`` times the typical size.

    That is Huber's loss, with a threshold that needs no unit. The typical size is (mean √|e|)². On normal errors it is
    their median size, a few huge ones hardly move it, and it needs no sorting.
    """
    gradient = errors / np.float32(len(errors))
    if error_clip is not None:
        roots = np.float32(0)
        for i in range(len(gradient)):
            roots += np.sqrt(abs(gradient[i]))
        clip_finite(gradient, error_clip * (roots / len(gradient)) ** 2)  # type: ignore[arg-type]
    return gradient


@jit_in_place
def add_rewards(totals: np.ndarray, rewards: np.ndarray, discounts: np.ndarray, gamma: float) -> None:
    """Add to each environment's total, in place. ``rewards`` holds one step of each, then the next, and so on.

    :param discounts: the weight of each environment's next reward, which then shrinks by ``gamma``.
    """
    for i in range(len(rewards)):
        env = i % len(totals)
        totals[env] += discounts[env] * rewards[i]
        discounts[env] *= gamma


@jit_in_place
def track_returns(
    returns: np.ndarray, moments: np.ndarray, rewards: np.ndarray, dones: np.ndarray, gamma: float
) -> float:
    """Advance each environment's Rₜ = γ Rₜ₋₁ + rₜ in place, and give 1 / RMS(R) over all steps so far.

    ``rewards`` and ``dones`` hold one step of each environment, then the next, and so on. ``moments`` holds the number
    of steps and the sum of R². Until some reward is not 0, the result is 1.
    """
    for i in range(len(rewards)):
        running = gamma * returns[i % len(returns)] + rewards[i]
        returns[i % len(returns)] = 0.0 if dones[i] else running
        if np.isfinite(running):  # The update that meets this reward stops the run, and the scale must outlive it.
            moments[0] += 1.0
            moments[1] += running * running
    return np.sqrt(moments[0] / moments[1]) if moments[1] > 0.0 else 1.0


@jit_in_place
def scale_rewards(
    rewards: np.ndarray,
    dones: np.ndarray,
    returns: np.ndarray,
    moments: np.ndarray,
    gamma: float,
    clip: float,
    scale: float,
) -> float:
    """Clip new rewards in place, and give their scale. A ``clip`` of 0 is none, and a ``scale`` of 0 is automatic."""
    if clip:
        clip_finite(rewards, clip)
    return scale or track_returns(returns, moments, rewards, dones, gamma)


@jit_in_place
def mean_square(values: np.ndarray) -> float:
    total = 0.0
    for value in values:
        total += np.float64(value) ** 2
    return total / len(values)
