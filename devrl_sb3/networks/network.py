"""The interface that every learning rule is written against."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from devrl_sb3.networks.perceptron import Perceptron

NO_ACTIONS = np.empty((0, 0), np.float32)
ACTOR_DIVERGED = "the actor's loss or its gradient is not finite"
CRITIC_DIVERGED = "the critic's loss or its gradient is not finite"


class Network(ABC):
    """A perceptron on float32 arrays. An actor gives shape (B, d), and a critic shape (B,).

    The thesis writes every update as "back-propagate this vector, and take one optimiser step". Here that is a call,
    then ``descend``. Gradients go through the latest call, with the masks that it drew, so no pass is run twice.
    """

    def __init__(self, module: Perceptron) -> None:
        self.module = module
        self._body = module.body
        self._sensors = module.body.sensors
        self._motors = module.body.motors

    def __call__(self, observations: np.ndarray, actions: np.ndarray = NO_ACTIONS) -> np.ndarray:
        """The outputs for a training batch, in which each sample draws its own stochastic masks."""
        sensors, motors = self._sensors, self._motors
        sensor_mask, motor_mask = sensors.expected_mask, motors.expected_mask
        if sensors.is_random or motors.is_random:
            sensor_mask = sensors.draw_array(len(observations), self._body.rng)
            motor_mask = motors.draw_array(len(observations), self._body.rng)
        self._latest = (observations, actions, sensor_mask, motor_mask)
        return self._forward(observations, actions, sensor_mask, motor_mask)

    forward = q = __call__  # For compiled rules, without and with actions, since Numba can't call an object.

    def as_machine(self) -> Any:
        """What stands for this network in a compiled rule, or None if the rule has to be interpreted."""
        return None

    def __reduce__(self) -> tuple[type, tuple[Perceptron]]:
        return type(self), (self.module,)  # A copy binds to its own module's memory.

    def again(self) -> np.ndarray:
        """The latest call once more, with the weights as they are now and the masks as they were."""
        return self._forward(*self._latest)

    @abstractmethod
    def act(self, observations: np.ndarray, sensor_mask: np.ndarray, motor_mask: np.ndarray) -> np.ndarray:
        """An actor's outputs for a decision whose masks are given."""

    @abstractmethod
    def descend(self, output_gradient: np.ndarray) -> None:
        """Back-propagate ∂loss/∂output through the latest call, and take one optimiser step."""

    @abstractmethod
    def action_gradient(self) -> np.ndarray:
        """∂Q/∂a for each sample of a Q critic's latest call."""

    @abstractmethod
    def observe(self, observations: np.ndarray) -> None:
        """Take a training batch into the input's running statistics, if there are any."""

    @abstractmethod
    def follow(self, source: Self, tau: float) -> None:
        """Move a target network's weights the share ``tau`` of the way to those of ``source``."""

    def reset(self) -> None:
        """Start again with new weights and a new optimiser state."""
        self.module.draw_weights(self._body.rng)
        self._reset_optimizer()

    @abstractmethod
    def is_stale(self) -> bool:
        """Whether the module has changed since this object was made: its memory, a layer, a hook, or what is frozen."""

    @abstractmethod
    def _forward(
        self, observations: np.ndarray, actions: np.ndarray, sensor_mask: np.ndarray, motor_mask: np.ndarray
    ) -> np.ndarray: ...

    @abstractmethod
    def _reset_optimizer(self) -> None: ...
