"""A compiled network as one object, which Python and other kernels can both drive."""

from typing import Any

import numpy as np
from numba import types
from numba.experimental import structref
from numba.extending import overload_method

from devrl_common.errors import DivergenceError
from devrl_sb3.jit import jit, struct_constructor
from devrl_sb3.networks import kernels
from devrl_sb3.networks.network import ACTOR_DIVERGED, CRITIC_DIVERGED
from devrl_sb3.networks.normalizer import OBSERVATION_DIVERGED

SGD, ADAM, RPROP = range(3)
_FIELDS = (
    *("weights", "layers", "neutral", "statistics", "clip", "decay"),  # The module.
    *("optimizer", "rate", "constants", "state", "steps", "gradient"),  # Its optimiser.
    *("rows", "width", "tape", "adjoints", "sensor_mask", "motor_mask"),  # The latest call.
)


class PlainStructType(types.StructRef):
    """A field that starts as a constant may take other values."""

    def preprocess_fields(self, fields: Any) -> Any:
        return tuple((name, types.unliteral(kind)) for name, kind in fields)


@structref.register
class MachineType(PlainStructType):
    pass


class Machine(structref.StructRefProxy):
    """Holds references to the arrays that it is given, not copies."""


_construct = struct_constructor(Machine, MachineType, _FIELDS)


@jit
def build(module: tuple[Any, ...], optimizer: tuple[Any, ...]) -> Any:
    nothing, no_mask = np.empty(0, np.float32), np.empty((0, 0), np.float32)
    return _construct(*(module + optimizer + (0, 0, nothing, nothing, no_mask, no_mask)))


@jit
def set_masks(machine: Any, sensor_mask: np.ndarray, motor_mask: np.ndarray) -> None:
    machine.sensor_mask, machine.motor_mask = sensor_mask, motor_mask


@jit
def forward(machine: Any, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
    layers = machine.layers
    machine.rows, machine.width = observations.shape
    size = (machine.rows + 2) * (layers[0, 0] + layers[:, 1].sum())
    if size > len(machine.tape):
        machine.tape, machine.adjoints = np.empty(2 * size, np.float32), np.empty(2 * size, np.float32)
    return kernels.forward(
        machine.weights,
        layers,
        machine.tape,
        observations,
        actions,
        machine.statistics,
        machine.clip,
        machine.sensor_mask,
        machine.motor_mask,
        machine.neutral,
    )


@jit
def descend(machine: Any, output_gradient: np.ndarray) -> None:
    weights, gradient, is_actor = machine.weights, machine.gradient, len(machine.neutral) > 0
    mask = machine.motor_mask if is_actor else machine.motor_mask[:0]
    if not kernels.backward(
        weights, machine.layers, machine.tape, machine.adjoints, machine.rows, output_gradient, mask, gradient
    ):
        if is_actor:
            raise DivergenceError(ACTOR_DIVERGED)
        raise DivergenceError(CRITIC_DIVERGED)
    first, second, third, fourth = machine.constants
    if machine.optimizer == ADAM:
        kernels.adam(weights, gradient, machine.state, machine.steps, machine.rate[0], first, second, third)
    elif machine.optimizer == RPROP:
        kernels.rprop(weights, gradient, machine.state, machine.steps, first, second, third, fourth)
    else:
        kernels.sgd(weights, gradient, machine.rate[0])


@jit
def action_gradient(machine: Any) -> np.ndarray:
    rows, width, inputs, mask = machine.rows, machine.width, machine.layers[0, 0], machine.motor_mask
    ones, no_gradient = np.ones(rows, np.float32), machine.gradient[:0]
    kernels.backward(machine.weights, machine.layers, machine.tape, machine.adjoints, rows, ones, mask[:0], no_gradient)
    gradient = np.empty((rows, inputs - width), np.float32)
    for row in range(rows):
        for i in range(inputs - width):
            gradient[row, i] = machine.adjoints[row * inputs + width + i]
    kernels.apply_mask(gradient, 0, mask)
    return gradient


@jit
def observe(machine: Any, observations: np.ndarray) -> None:
    if machine.statistics.size and not kernels.update_statistics(machine.statistics, observations, machine.decay):
        raise DivergenceError(OBSERVATION_DIVERGED)


# The methods of `Network` that a compiled rule may call.
overload_method(MachineType, "forward")(lambda self, x: lambda self, x: forward(self, x, np.empty((0, 0), np.float32)))
overload_method(MachineType, "q")(lambda self, x, actions: lambda self, x, actions: forward(self, x, actions))
overload_method(MachineType, "descend")(lambda self, gradient: lambda self, gradient: descend(self, gradient.ravel()))
overload_method(MachineType, "action_gradient")(lambda self: lambda self: action_gradient(self))
overload_method(MachineType, "observe")(lambda self, x: lambda self, x: observe(self, x))
overload_method(MachineType, "follow")(
    lambda self, source, tau: lambda self, source, tau: kernels.follow(self.weights, source.weights, tau)
)
