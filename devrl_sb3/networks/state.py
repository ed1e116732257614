"""The passes of a compiled network, on the struct that holds its weights, its optimiser and its latest call."""

from typing import Any

import numpy as np

from devrl_common.errors import DivergenceError
from devrl_sb3.jit import jit
from devrl_sb3.maths.actions import weakened
from devrl_sb3.maths.arrays import aligned
from devrl_sb3.maths.masks import OPEN, draw_mask
from devrl_sb3.networks import kernels, optimizers
from devrl_sb3.networks.network import ACTOR_DIVERGED, CRITIC_DIVERGED
from devrl_sb3.networks.normalizer import OBSERVATION_DIVERGED

SGD, ADAM, RPROP = range(3)
#: What a forward pass is for. Training is given empty masks, and draws its own.
#: Acting leaves the latest training pass as it is.
TRAINING, AGAIN, ACTING = range(3)


@jit
def forward(
    state: Any,
    purpose: int,
    weights: np.ndarray,
    observations: np.ndarray,
    actions: np.ndarray,
    sensor_mask: np.ndarray,
    motor_mask: np.ndarray,
) -> np.ndarray:
    if purpose == AGAIN:
        observations, actions = state.observations, state.actions
        sensor_mask, motor_mask = state.sensor_mask, state.motor_mask
    elif purpose == TRAINING:
        if state.sensor_kind[0] != OPEN:
            sensor_mask = draw_mask(state.sensors, state.sensor_kind[0], len(observations), state.rng)
        if state.motor_kind[0] != OPEN:
            motor_mask = draw_mask(state.motors, state.motor_kind[0], len(observations), state.rng)
        state.observations, state.actions = observations, actions
        state.sensor_mask, state.motor_mask = sensor_mask, motor_mask
    if state.is_weak[0] and actions.size:
        actions = weakened(actions, state.motor_neutral, state.strength)
    size = kernels.tape_size(state.layers, len(observations))
    if purpose == ACTING and size > len(state.acting_tape):
        state.acting_tape = np.empty(size, np.float32)
    elif purpose != ACTING and size > len(state.tape):
        state.tape, state.adjoints = aligned(2 * size), aligned(2 * size)
    tape = state.acting_tape if purpose == ACTING else state.tape
    output = np.empty(len(observations) * state.layers[-1, 1], np.float32)
    kernels.forward(
        weights,
        state.layers,
        tape,
        observations,
        actions,
        state.statistics,
        state.clip,
        sensor_mask,
        motor_mask,
        state.neutral,
        output,
    )
    return output


@jit
def descend(state: Any, output_gradient: np.ndarray) -> None:
    weights, gradient, is_actor = state.weights, state.gradient, len(state.neutral) > 0
    mask, rows = state.motor_mask if is_actor else state.motor_mask[:0], len(state.observations)
    norm = kernels.backward(weights, state.layers, state.tape, state.adjoints, rows, output_gradient, mask, gradient)
    if not np.isfinite(norm):
        if is_actor:
            raise DivergenceError(ACTOR_DIVERGED)
        raise DivergenceError(CRITIC_DIVERGED)
    factor = np.float32(optimizers.clip_factor(norm, state.gradient_limit[0], state.typical_norm))
    for i in range(len(gradient) if factor < 1 else 0):
        gradient[i] *= factor
    first, second, third, fourth = state.constants
    if state.optimizer == ADAM:
        optimizers.adam(weights, gradient, state.moments, state.steps, state.rate[0], first, second, third)
    elif state.optimizer == RPROP:
        optimizers.rprop(weights, gradient, state.moments, state.steps, first, second, third, fourth)
    else:
        optimizers.sgd(weights, gradient, state.rate[0])


@jit
def action_gradient(state: Any) -> np.ndarray:
    (rows, width), inputs, mask = state.observations.shape, state.layers[0, 0], state.motor_mask
    ones, no_gradient = np.ones(rows, np.float32), state.gradient[:0]
    kernels.backward(state.weights, state.layers, state.tape, state.adjoints, rows, ones, mask[:0], no_gradient)
    gradient, adjoints = np.empty((rows, inputs - width), np.float32), state.adjoints
    for row in range(rows):
        for i in range(inputs - width):
            gradient[row, i] = adjoints[row * inputs + width + i] * state.strength[i]
    kernels.apply_mask(gradient.reshape(-1), inputs - width, np.intp(0), mask)
    return gradient


@jit
def observe(state: Any, observations: np.ndarray) -> None:
    if state.statistics.size and not kernels.update_statistics(state.statistics, observations, state.decay):
        raise DivergenceError(OBSERVATION_DIVERGED)


@jit
def reset(state: Any) -> None:
    """Draw the weights that don't rest, and start the optimiser again."""
    weights, moments = state.weights, state.moments
    for i in range(len(weights)):
        drawn = state.spreads[i] * state.rng.standard_normal()
        weights[i] = weights[i] if state.resting[i] else drawn
        for row in range(len(moments)):
            moments[row, i] = state.rate[0] if state.optimizer == RPROP and row == 1 else 0.0
    for i in range(len(state.steps)):
        state.steps[i] = 0
    state.typical_norm[0] = 0
