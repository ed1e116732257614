"""The implementation for a plain perceptron on the CPU, where torch's cost per call dwarfs the arithmetic."""

import math
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from stable_baselines3.common.torch_layers import FlattenExtractor
from torch import nn

from devrl_sb3.development.layer import NO_MASK
from devrl_sb3.networks import kernels
from devrl_sb3.networks.network import NO_ACTIONS, Network
from devrl_sb3.networks.perceptron import LeCunTanh, Perceptron

_ACTIVATIONS = {
    nn.LeakyReLU: kernels.LEAKY_RELU,
    nn.ReLU: kernels.RELU,
    nn.Tanh: kernels.TANH,
    LeCunTanh: kernels.LECUN_TANH,
}
_OPTIMIZER_STATES = {
    torch.optim.Adam: ("exp_avg", "exp_avg_sq"),
    torch.optim.Rprop: ("prev", "step_size"),
    torch.optim.SGD: (),
}
_UNSUPPORTED_OPTIONS = ("amsgrad", "maximize", "momentum", "weight_decay")
_FLOAT32 = np.dtype(np.float32)
_NOTHING = np.empty(0, np.float32)
_NO_STATISTICS = np.empty((3, 0))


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
        "it has a custom layer or a hook": (
            type(module) is not Perceptron
            or any(type(each) is not nn.Linear for each in module.dense)
            or any(each._forward_hooks or each._forward_pre_hooks or each._backward_hooks for each in module.modules())
        ),
        "it is not in float32 on the CPU": any(not each.is_cpu or each.dtype != torch.float32 for each in parameters),
        "its optimiser is not plain Adam, SGD or Rprop": optimizer is not None
        and (
            type(optimizer) not in _OPTIMIZER_STATES
            or [len(group["params"]) for group in groups] != [len(parameters)]
            or any(groups[0].get(option) for option in _UNSUPPORTED_OPTIONS)
        ),
        "some of its weights are frozen": optimizer is not None and not all(each.requires_grad for each in parameters),
    }
    return next((reason for reason, applies in obstacles.items() if applies), None)


class CompiledNetwork(Network):
    """Moves the module's parameters and optimiser state into flat arrays, which torch and the kernels then share."""

    def __init__(self, module: Perceptron) -> None:
        super().__init__(module)
        self._parameters = list(module.parameters())
        self._weights = np.concatenate([parameter.detach().numpy().ravel() for parameter in self._parameters])
        for parameter, view in zip(self._parameters, self._views(self._weights), strict=True):
            parameter.data = view
        self._gradient = np.empty_like(self._weights)
        activations = [_ACTIVATIONS[type(each)] for each in module.activations]
        activations.append(kernels.TANH if module.squash else kernels.LINEAR)
        self._layers = np.column_stack([list(pairwise(module.sizes)), activations])
        self._is_actor = module.role == "actor"
        self._neutral = module.body.motors.neutral.numpy() if self._is_actor else _NOTHING
        self._normalizer = normalizer = module.normalizer
        self._statistics = _NO_STATISTICS if normalizer is None else normalizer.statistics.numpy()
        self._clip = math.inf if normalizer is None else normalizer.clip
        self._capacity = self._rows = 0
        self._optimizer = module.optimizer
        if self._optimizer is not None:
            self._bind_optimizer(self._optimizer)
        self._addresses = list(map(torch.Tensor.data_ptr, self._parameters))

    def act(self, observations: np.ndarray, sensor_mask: np.ndarray, motor_mask: np.ndarray) -> np.ndarray:
        return self._forward(observations, NO_ACTIONS, sensor_mask, motor_mask)

    def descend(self, output_gradient: np.ndarray) -> None:
        weights, gradient, options = self._weights, self._gradient, self._options
        if output_gradient.dtype is not _FLOAT32:  # Each further type would be compiled anew.
            output_gradient = output_gradient.astype(np.float32)
        output_mask = self._motor_mask if self._is_actor else NO_MASK
        if not kernels.backward(
            weights, self._layers, self._tape, self._adjoints, self._rows, output_gradient.ravel(), output_mask, gradient
        ):
            raise self._divergence()
        if "betas" in options:
            beta1, beta2 = options["betas"]
            kernels.adam(weights, gradient, self._state, self._steps, options["lr"], beta1, beta2, options["eps"])
        elif "etas" in options:
            kernels.rprop(weights, gradient, self._state, self._steps, *options["etas"], *options["step_sizes"])
        else:
            weights -= options["lr"] * gradient

    def action_gradient(self) -> np.ndarray:
        ones = np.ones(self._rows, np.float32)
        kernels.backward(self._weights, self._layers, self._tape, self._adjoints, self._rows, ones, NO_MASK, _NOTHING)
        inputs = self._adjoints[: self._rows * self.module.sizes[0]].reshape(self._rows, -1)
        gradient = inputs[:, self.module.rows.width :]
        return gradient * self._motor_mask if len(self._motor_mask) else gradient.copy()

    def observe(self, observations: np.ndarray) -> None:
        if self._normalizer is not None:
            self._normalizer.update(self._statistics, observations)

    def follow(self, source: Self, tau: float) -> None:
        kernels.follow(self._weights, source._weights, tau)

    def is_stale(self) -> bool:
        optimizer = self.module.optimizer
        return self._addresses != list(map(torch.Tensor.data_ptr, self._parameters)) or (
            optimizer is not None and optimizer.state.get(self._parameters[0]) is not self._first_state
        )

    def _forward(
        self, observations: np.ndarray, actions: np.ndarray, sensor_mask: np.ndarray, motor_mask: np.ndarray
    ) -> np.ndarray:
        self._rows, self._motor_mask = len(observations), motor_mask
        if self._rows > self._capacity:
            self._capacity = 2 * self._rows
            self._tape, self._adjoints = np.empty((2, (self._capacity + 2) * sum(self.module.sizes)), np.float32)
        output = kernels.forward(
            self._weights,
            self._layers,
            self._tape,
            observations,
            actions,
            self._statistics,
            self._clip,
            sensor_mask,
            motor_mask,
            self._neutral,
        )
        return output if self._is_actor else output.ravel()

    def _bind_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        self._options: dict[str, Any] = optimizer.param_groups[0]
        names = _OPTIMIZER_STATES[type(optimizer)]
        self._state = np.empty((len(names), len(self._weights)), np.float32)
        self._steps = np.empty(len(self._parameters), np.float32)
        self._reset_optimizer()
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

    def _reset_optimizer(self) -> None:
        self._state[:] = 0
        self._steps[:] = 0
        if "etas" in self._options:
            self._state[1] = self._options["lr"]

    def _views(self, flat: np.ndarray) -> list[torch.Tensor]:
        parts = np.split(flat, np.cumsum([parameter.numel() for parameter in self._parameters])[:-1])
        return [torch.from_numpy(part.reshape(each.shape)) for part, each in zip(parts, self._parameters, strict=True)]
