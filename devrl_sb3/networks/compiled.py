"""The implementation for a plain perceptron on the CPU, where torch's cost per call dwarfs the arithmetic."""

import math
from copy import copy
from itertools import pairwise
from operator import attrgetter
from typing import Any, Self

import numpy as np
import torch
from stable_baselines3.common.torch_layers import FlattenExtractor
from torch import nn
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

from devrl_sb3.development.layer import NO_MASK, DevelopmentalLayer
from devrl_sb3.networks import kernels, machine
from devrl_sb3.networks.network import NO_ACTIONS, Network
from devrl_sb3.networks.normalizer import Normalizer
from devrl_sb3.networks.perceptron import LeCunTanh, Perceptron

_ACTIVATIONS = {
    nn.LeakyReLU: kernels.LEAKY_RELU,
    nn.ReLU: kernels.RELU,
    nn.Tanh: kernels.TANH,
    LeCunTanh: kernels.LECUN_TANH,
}
_OPTIMIZERS: dict[type, tuple[int, tuple[str, ...]]] = {
    torch.optim.Adam: (machine.ADAM, ("exp_avg", "exp_avg_sq")),
    torch.optim.Rprop: (machine.RPROP, ("prev", "step_size")),
    torch.optim.SGD: (machine.SGD, ()),
}
_CONSTANTS = ("betas", "eps", "etas", "step_sizes")
_UNSUPPORTED_OPTIONS = ("amsgrad", "maximize", "momentum", "weight_decay")
_FIXED_OPTIONS = _CONSTANTS + _UNSUPPORTED_OPTIONS
_FLOAT32 = np.dtype(np.float32)
_MODULE_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_GRADIENT_HOOKS = attrgetter("_backward_hooks", "_post_accumulate_grad_hooks")
_PARAMETER_STATE = attrgetter("requires_grad", "_backward_hooks", "_post_accumulate_grad_hooks")


def obstacle(module: Perceptron) -> str | None:
    """Why the kernels can't run this module, or None if they can."""
    optimizer = module.optimizer
    groups = [] if optimizer is None else optimizer.param_groups
    parameters = list(module.parameters())
    obstacles = {
        "the observations are not a Box of measurements": module.rows.is_dict or not module.rows.continuous.all(),
        "it has a custom features extractor": type(module.extractor) is not FlattenExtractor,
        "it has a custom activation": any(
            type(each) not in _ACTIVATIONS or getattr(each, "negative_slope", 0.01) != 0.01
            for each in module.activations
        ),
        "it has a custom layer": (
            type(module) is not Perceptron
            or any(type(each) is not nn.Linear for each in module.dense)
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


def _hook_tables(module: Perceptron) -> list[dict[int, Any]]:
    """Where torch keeps the hooks that would run with this module or its optimiser."""
    tables = [getattr(each, name) for each in module.modules() for name in _MODULE_HOOKS]
    tables += [getattr(nn.modules.module, f"_global{name}") for name in _MODULE_HOOKS]
    if (optimizer := module.optimizer) is not None:
        tables += [optimizer._optimizer_step_pre_hooks, optimizer._optimizer_step_post_hooks]
        tables += [_global_optimizer_pre_hooks, _global_optimizer_post_hooks]
    return tables


class CompiledNetwork(Network):
    """Moves the module's parameters and optimiser state into flat arrays, which torch and the kernels then share."""

    def __init__(self, module: Perceptron) -> None:
        super().__init__(module)
        self._parameters = list(module.parameters())
        self._weights = np.concatenate([parameter.detach().numpy().ravel() for parameter in self._parameters])
        for parameter, view in zip(self._parameters, self._views(self._weights), strict=True):
            parameter.data = view
        self._addresses = list(map(torch.Tensor.data_ptr, self._parameters))
        # What `is_stale` looks at, laid out so that it costs little: it runs after every callback.
        self._hook_tables = _hook_tables(module)
        self._children = [each._modules for each in (module, module.dense, module.activations)]
        self._children_then = [each.copy() for each in self._children]
        self._parameters_then = [(grad, *map(copy, hooks)) for grad, *hooks in map(_PARAMETER_STATE, self._parameters)]
        self._is_actor = module.role == "actor"
        self._masks = (NO_MASK, NO_MASK)
        self._acting_rows = -1
        self._arrays = self._module_arrays()
        self._machine = machine.build(self._arrays, self._bind_optimizer())

    def act(self, observations: np.ndarray, sensor_mask: np.ndarray, motor_mask: np.ndarray) -> np.ndarray:
        # This runs at every step, and Numba takes in plain arrays faster than a machine.
        weights, layers, neutral, statistics, clip, _ = self._arrays
        if len(observations) > self._acting_rows:
            self._acting_rows = len(observations)
            self._acting_tape = np.empty((len(observations) + 2) * sum(self.module.sizes), np.float32)
        tape = self._acting_tape
        return kernels.forward(
            weights, layers, tape, observations, NO_ACTIONS, statistics, clip, sensor_mask, motor_mask, neutral
        )

    def descend(self, output_gradient: np.ndarray) -> None:
        self._rate[0] = self._options["lr"]
        if output_gradient.dtype is not _FLOAT32:  # Each further type would be compiled anew.
            output_gradient = output_gradient.astype(np.float32)
        machine.descend(self._machine, output_gradient.ravel())

    def action_gradient(self) -> np.ndarray:
        return machine.action_gradient(self._machine)

    def observe(self, observations: np.ndarray) -> None:
        machine.observe(self._machine, observations)

    def follow(self, source: Self, tau: float) -> None:
        kernels.follow(self._weights, source._weights, tau)

    def as_machine(self) -> Any:
        sensors, motors = self._sensors, self._motors
        if sensors.is_random or motors.is_random:
            return None  # Every call draws masks, from a generator that the kernels don't have.
        if sensors.expected_mask is not self._masks[0] or motors.expected_mask is not self._masks[1]:
            self._set_masks(sensors.expected_mask, motors.expected_mask)
        self._rate[0] = self._options.get("lr", 0.0)
        return self._machine

    def is_stale(self) -> bool:
        if (
            self._addresses != list(map(torch.Tensor.data_ptr, self._parameters))
            or self._parameters_then != list(map(_PARAMETER_STATE, self._parameters))
            or self._children != self._children_then
            or any(self._hook_tables)
        ):
            return True
        optimizer = self.module.optimizer
        return optimizer is not None and (
            optimizer.state.get(self._parameters[0]) is not self._first_state
            or list(map(self._options.get, _FIXED_OPTIONS)) != self._fixed_options
        )

    def _forward(
        self, observations: np.ndarray, actions: np.ndarray, sensor_mask: np.ndarray, motor_mask: np.ndarray
    ) -> np.ndarray:
        if sensor_mask is not self._masks[0] or motor_mask is not self._masks[1]:
            self._set_masks(sensor_mask, motor_mask)
        output = machine.forward(self._machine, observations, actions)
        return output if self._is_actor else output.ravel()

    def _set_masks(self, sensor_mask: np.ndarray, motor_mask: np.ndarray) -> None:
        self._masks = (sensor_mask, motor_mask)
        machine.set_masks(self._machine, sensor_mask, motor_mask)

    def _module_arrays(self) -> tuple[Any, ...]:
        module, normalizer = self.module, self.module.normalizer
        activations = [_ACTIVATIONS[type(each)] for each in module.activations]
        activations.append(kernels.TANH if module.squash else kernels.LINEAR)
        layers = np.column_stack([list(pairwise(module.sizes)), activations])
        neutral = module.body.motors.neutral.numpy() if self._is_actor else np.empty(0, np.float32)
        if normalizer is None:
            return self._weights, layers, neutral, np.empty((3, 0)), math.inf, 1.0
        return self._weights, layers, neutral, normalizer.statistics.numpy(), normalizer.clip, normalizer.decay

    def _bind_optimizer(self) -> tuple[Any, ...]:
        optimizer = self.module.optimizer
        kind, names = _OPTIMIZERS[torch.optim.SGD if optimizer is None else type(optimizer)]
        self._options: dict[str, Any] = {} if optimizer is None else optimizer.param_groups[0]
        self._fixed_options = list(map(self._options.get, _FIXED_OPTIONS))
        self._rate = np.zeros(1)
        self._state = np.empty((len(names), len(self._weights)), np.float32)
        self._steps = np.empty(len(self._parameters), np.float32)
        self._reset_optimizer()
        if optimizer is not None:
            views = {name: self._views(row) for name, row in zip(names, self._state, strict=True)}
            if names:
                views["step"] = [torch.from_numpy(self._steps[index, ...]) for index in range(len(self._steps))]
            for index, parameter in enumerate(self._parameters):
                earlier = optimizer.state[parameter]
                optimizer.state[parameter] = {
                    name: each[index].copy_(earlier[name]) if name in earlier else each[index]
                    for name, each in views.items()
                }
            self._first_state = optimizer.state[self._parameters[0]]
        constants = [float(each) for name in _CONSTANTS for each in np.ravel(self._options.get(name, []))]
        padded = (*constants, 0.0, 0.0, 0.0, 0.0)[:4]
        return kind, self._rate, padded, self._state, self._steps, np.empty_like(self._weights)

    def _reset_optimizer(self) -> None:
        self._state[:] = 0
        self._steps[:] = 0
        if "etas" in self._options:
            self._state[1] = self._options["lr"]

    def _views(self, flat: np.ndarray) -> list[torch.Tensor]:
        parts = np.split(flat, np.cumsum([parameter.numel() for parameter in self._parameters])[:-1])
        return [torch.from_numpy(part.reshape(each.shape)) for part, each in zip(parts, self._parameters, strict=True)]
