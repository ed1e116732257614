"""The implementation for a plain perceptron on the CPU, where torch's cost per call dwarfs the arithmetic."""

import math
from copy import copy
from itertools import pairwise
from operator import attrgetter
from typing import Any, Self

import numpy as np
import torch
from numba import types
from numba.extending import overload
from stable_baselines3.common.torch_layers import FlattenExtractor
from torch import nn
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

from devrl_common.structs import Kernel, Struct, StructType, compile_methods
from devrl_sb3.development.layer import DevelopmentalLayer
from devrl_sb3.maths.arrays import aligned
from devrl_sb3.networks import kernels, optimizers, state
from devrl_sb3.networks.network import NO_ROWS, Network
from devrl_sb3.networks.normalizer import Normalizer
from devrl_sb3.networks.perceptron import LeCunTanh, Perceptron

_ACTIVATIONS = {
    nn.LeakyReLU: kernels.LEAKY_RELU,
    nn.ReLU: kernels.RELU,
    nn.Tanh: kernels.TANH,
    LeCunTanh: kernels.LECUN_TANH,
}
_OPTIMIZERS: dict[type, tuple[int, tuple[str, ...]]] = {
    torch.optim.Adam: (state.ADAM, ("exp_avg", "exp_avg_sq")),
    torch.optim.Rprop: (state.RPROP, ("prev", "step_size")),
    torch.optim.SGD: (state.SGD, ()),
}
_CONSTANTS = ("betas", "eps", "etas", "step_sizes")
_UNSUPPORTED_OPTIONS = ("amsgrad", "maximize", "momentum", "weight_decay")
_FIXED_OPTIONS = _CONSTANTS + _UNSUPPORTED_OPTIONS
_MODULE_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_GRADIENT_HOOKS = attrgetter("_backward_hooks", "_post_accumulate_grad_hooks")
_PARAMETER_STATE = attrgetter("requires_grad", "_backward_hooks", "_post_accumulate_grad_hooks")


def obstacle(module: Perceptron) -> str | None:
    """Why the kernels can't run this module, or None if they can."""
    optimizer = module.optimizer
    groups = [] if optimizer is None else optimizer.param_groups
    parameters = list(module.parameters())
    obstacles = {
        "the observations are not a Box of measurements": module.flattener.is_dict
        or not module.flattener.continuous.all(),
        "it has a custom features extractor": type(module.extractor) is not FlattenExtractor,
        "it has a custom activation": any(
            type(each) not in _ACTIVATIONS or getattr(each, "negative_slope", 0.01) != 0.01
            for each in module.activations
        ),
        "it has a custom layer": (
            type(module) is not Perceptron
            or any(type(each) is not nn.Linear for each in module.dense)
            or any(map(_is_custom_norm, module.layer_norms))
            or type(module.normalizer) not in (Normalizer, type(None))
            or any(type(each) is not DevelopmentalLayer for each in module.body.children())
            or any("forward" in vars(each) for each in module.modules())
        ),
        "it has a hook": any(_hook_tables(module)) or any(map(any, map(_GRADIENT_HOOKS, parameters))),
        "it is not in float32 on the CPU": any(not each.is_cpu or each.dtype != torch.float32 for each in parameters),
        "its optimiser is not plain Adam, SGD or Rprop": optimizer is not None
        and (
            type(optimizer) not in _OPTIMIZERS
            or "step" in vars(optimizer)
            or [len(group["params"]) for group in groups] != [len(parameters)]
            or any(groups[0].get(option) for option in _UNSUPPORTED_OPTIONS)
        ),
        "some of its weights are frozen": optimizer is not None and not all(each.requires_grad for each in parameters),
    }
    return next((reason for reason, applies in obstacles.items() if applies), None)


def _is_custom_norm(norm: nn.Module) -> bool:
    return type(norm) is not nn.LayerNorm or norm.elementwise_affine or norm.eps != kernels.LAYER_VARIANCE_FLOOR


def _hook_tables(module: Perceptron) -> list[dict[int, Any]]:
    """Where torch keeps the hooks that would run with this module or its optimiser."""
    tables = [getattr(each, name) for each in module.modules() for name in _MODULE_HOOKS]
    tables += [getattr(nn.modules.module, f"_global{name}") for name in _MODULE_HOOKS]
    if (optimizer := module.optimizer) is not None:
        tables += [optimizer._optimizer_step_pre_hooks, optimizer._optimizer_step_post_hooks]
        tables += [_global_optimizer_pre_hooks, _global_optimizer_post_hooks]
    return tables


def as_rows(array: np.ndarray) -> np.ndarray:
    """As the one type that the kernels are compiled for."""
    return np.ascontiguousarray(array, np.float32)


@overload(as_rows, strict=False)
def _(array: Any) -> Any:
    if (array.dtype, array.layout, array.mutable) == (types.float32, "C", True):
        return lambda array: array
    return lambda array: np.ascontiguousarray(array.astype(np.float32))


class CompiledNetworkType(StructType):
    pass


class CompiledNetwork(Struct, Network):
    """Moves the module's parameters and optimiser state into flat arrays, which torch and the kernels then share.

    Its methods run from Python, and are compiled into the rules that call them.
    """

    numba_class = CompiledNetworkType

    def __init__(self, module: Perceptron) -> None:
        self.module, self._parameters, body = module, list(module.parameters()), module.body
        parts = [parameter.detach().numpy().ravel() for parameter in self._parameters]
        weights = np.concatenate(parts, out=aligned(sum(map(len, parts))))
        for parameter, view in zip(self._parameters, module.split(weights).values(), strict=True):
            parameter.data = view
        self.resting, limit = module.resting_weights(), np.full(1, optimizers.UNLIMITED)
        spreads = np.concatenate([np.full(each.numel(), spread) for each, spread in module.spreads().items()])
        nothing = np.empty(0, np.float32)
        core = Struct(
            weights=weights,
            **_layout(module),
            **self._bind_optimizer(len(weights)),
            gradient_limit=limit,
            typical_norm=module.typical_norm(),
            spreads=spreads,
            resting=self.resting,
            rng=body.rng,
            sensors=body.sensors.shares,
            sensor_kind=body.sensors.mask_kind,
            motors=body.motors.shares,
            motor_neutral=body.motors.neutral.numpy(),
            strength=body.strength,
            is_weak=body.is_weak,
            motor_kind=body.motors.mask_kind,
            **dict.fromkeys(("tape", "adjoints", "acting_tape"), nothing),
            **dict.fromkeys(("observations", "actions", "sensor_mask", "motor_mask"), NO_ROWS),
        )
        is_trained = module.optimizer is not None
        super().__init__(
            core=core,
            gradient_limit=limit,
            no_rows=NO_ROWS,
            # Its type tells compiled code whether an output is a matrix or a vector.
            output_shape=(-1, module.sizes[-1]) if module.role == "actor" else (-1,),
            forward_kernel=Kernel(state.forward, core, 0, weights, *[NO_ROWS] * 4),
            observe_kernel=Kernel(state.observe, core, NO_ROWS),
            **({"descend_kernel": Kernel(state.descend, core, nothing)} if is_trained else {}),
            **({"gradient_kernel": Kernel(state.action_gradient, core)} if module.role == "q" else {}),
        )
        # What `is_stale` looks at, laid out so that it costs little: it runs after every callback.
        self._addresses = list(map(torch.Tensor.data_ptr, self._parameters))
        self._hook_tables = _hook_tables(module)
        self._children = [each._modules for each in (module, module.dense, module.layer_norms, module.activations)]
        self._children_then = [each.copy() for each in self._children]
        self._parameters_then = [(grad, *map(copy, hooks)) for grad, *hooks in map(_PARAMETER_STATE, self._parameters)]

    __reduce__ = Network.__reduce__

    def forward(self, observations: np.ndarray, actions: np.ndarray | None = None) -> np.ndarray:
        core, given = self.core, self.no_rows if actions is None else as_rows(actions)
        output = self.forward_kernel.call(
            core, state.TRAINING, core.weights, as_rows(observations), given, self.no_rows, self.no_rows
        )
        return output.reshape(self.output_shape)

    def again(self) -> np.ndarray:
        core, none = self.core, self.no_rows
        return self.forward_kernel.call(core, state.AGAIN, core.weights, none, none, none, none).reshape(
            self.output_shape
        )

    def act(
        self, observations: np.ndarray, sensor_mask: np.ndarray, motor_mask: np.ndarray, population: np.ndarray
    ) -> np.ndarray:
        core, none, forward = self.core, self.no_rows, self.forward_kernel
        if len(population) <= 1:
            weights = population[0] if len(population) else core.weights
            output = forward.call(core, state.ACTING, weights, observations, none, sensor_mask, motor_mask)
            return output.reshape(self.output_shape)
        actions = np.empty((len(population), len(core.motors)), np.float32)
        for row in range(len(population)):
            sensors = sensor_mask[row : row + 1] if len(sensor_mask) > 1 else sensor_mask
            motors = motor_mask[row : row + 1] if len(motor_mask) > 1 else motor_mask
            output = forward.call(
                core, state.ACTING, population[row], observations[row : row + 1], none, sensors, motors
            )
            for i in range(len(output)):
                actions[row, i] = output[i]
        return actions

    def descend(self, output_gradient: np.ndarray) -> None:
        self.descend_kernel.call(self.core, as_rows(output_gradient).reshape(-1))

    def action_gradient(self) -> np.ndarray:
        return self.gradient_kernel.call(self.core)

    def observe(self, observations: np.ndarray) -> None:
        self.observe_kernel.call(self.core, as_rows(observations))

    def polyak_update(self, source: Self, tau: float) -> None:
        optimizers.polyak_update(self.core.weights, source.core.weights, tau)

    def reset(self) -> None:
        state.reset(self.core)

    def open_actions(self) -> float:
        return float(self.core.motors.sum())

    def set_learning_rate(self, rate: float) -> None:
        self.core.rate[0] = self.options["lr"] = rate

    def acts_as_module(self) -> bool:
        """Whether the module still has the memory and the layers that it had, and no hook."""
        return (
            self._addresses == list(map(torch.Tensor.data_ptr, self._parameters))
            and self._children == self._children_then
            and not any(self._hook_tables)
        )

    def is_stale(self) -> bool:
        if not self.acts_as_module() or self._parameters_then != list(map(_PARAMETER_STATE, self._parameters)):
            return True
        if (optimizer := self.module.optimizer) is None:
            return False
        self.core.rate[0] = self.options["lr"]  # The one option that can change without another binding.
        return (
            optimizer.state.get(self._parameters[0]) is not self._first_state
            or list(map(self.options.get, _FIXED_OPTIONS)) != self._fixed_options
        )

    def _bind_optimizer(self, size: int) -> dict[str, Any]:
        optimizer = self.module.optimizer
        kind, names = _OPTIMIZERS[torch.optim.SGD if optimizer is None else type(optimizer)]
        self.options: dict[str, Any] = {} if optimizer is None else optimizer.param_groups[0]
        self._fixed_options = list(map(self.options.get, _FIXED_OPTIONS))
        moments, steps = np.zeros((len(names), size), np.float32), np.zeros(len(self._parameters), np.float32)
        if kind == state.RPROP:
            moments[1] = self.options["lr"]
        if optimizer is not None:
            views = {name: list(self.module.split(row).values()) for name, row in zip(names, moments, strict=True)}
            if names:
                views["step"] = [torch.from_numpy(steps[index, ...]) for index in range(len(steps))]
            for index, parameter in enumerate(self._parameters):
                earlier = optimizer.state[parameter]
                optimizer.state[parameter] = {
                    name: each[index].copy_(earlier[name]) if name in earlier else each[index]
                    for name, each in views.items()
                }
            self._first_state = optimizer.state[self._parameters[0]]
        constants = [float(each) for name in _CONSTANTS for each in np.ravel(self.options.get(name, []))]
        return {
            "optimizer": kind,
            "rate": np.full(1, self.options.get("lr", 0.0), float),
            "constants": (*constants, 0.0, 0.0, 0.0, 0.0)[:4],
            "moments": moments,
            "steps": steps,
            "gradient": aligned(size),
        }


compile_methods(CompiledNetwork, *Network.__abstractmethods__ - {"set_learning_rate"})


def _layout(module: Perceptron) -> dict[str, Any]:
    activations = [_ACTIVATIONS[type(each)] for each in module.activations]
    activations.append(kernels.TANH if module.squash else kernels.LINEAR)
    normalizer, normalizes = module.normalizer, np.arange(len(activations)) < len(module.layer_norms)
    return {
        "layers": np.column_stack([list(pairwise(module.sizes)), activations, normalizes]),
        "neutral": module.body.motors.neutral.numpy() if module.role == "actor" else np.empty(0, np.float32),
        "statistics": np.empty((3, 0)) if normalizer is None else normalizer.statistics.numpy(),
        "clip": math.inf if normalizer is None else normalizer.clip,
        "decay": 1.0 if normalizer is None else normalizer.decay,
    }
