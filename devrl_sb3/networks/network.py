"""The interface that every learning rule is written against."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from devrl_sb3.networks.perceptron import Perceptron

#: In the place of actions for a network that takes none, of a mask where nothing is locked, and the like.
NO_ROWS = np.empty((0, 0), np.float32)
ACTOR_DIVERGED = "the actor's loss or its gradient is not finite"
CRITIC_DIVERGED = "the critic's loss or its gradient is not finite"


class Network(ABC):
    """A perceptron on float32 arrays. An actor gives shape (B, d), and a critic shape (B,).

    The thesis writes every update as "back-propagate this vector, and take one optimiser step". Here that is
    ``forward``, then ``descend``. Gradients go through the latest ``forward``, with the masks that it drew.
    """

    module: Perceptron
    #: For each weight, whether it is frozen or serves only locked dimensions.
    resting: np.ndarray
    #: Its one element is the largest norm of a gradient, or else ``UNLIMITED`` or ``AUTOMATIC``.
    gradient_limit: np.ndarray

    def __reduce__(self) -> tuple[type, tuple[Perceptron]]:
        return type(self), (self.module,)  # A copy binds to its own module's memory.

    @abstractmethod
    def forward(self, observations: np.ndarray, actions: np.ndarray = NO_ROWS) -> np.ndarray:
        """The outputs for a training batch, in which each sample draws its own stochastic masks."""

    @abstractmethod
    def again(self) -> np.ndarray:
        """The latest ``forward`` once more, with the weights as they are now and the masks as they were."""

    @abstractmethod
    def descend(self, output_gradient: np.ndarray) -> None:
        """Back-propagate ∂loss/∂output through the latest ``forward``, clip, and take one optimiser step."""

    @abstractmethod
    def action_gradient(self) -> np.ndarray:
        """∂Q/∂a for each sample of a Q critic's latest ``forward``."""

    @abstractmethod
    def observe(self, observations: np.ndarray) -> None:
        """Take a training batch into the input's running statistics, if there are any."""

    @abstractmethod
    def polyak_update(self, source: Self, tau: float) -> None:
        """Move a target network's weights the share ``tau`` of the way to those of ``source``."""

    @abstractmethod
    def reset(self) -> None:
        """Start again with new weights and a new optimiser state."""

    @abstractmethod
    def open_actions(self) -> float:
        """How many of the actions the agent controls. One that is opening by degrees counts as its ϑ."""

    @abstractmethod
    def set_learning_rate(self, rate: float) -> None: ...

    @abstractmethod
    def act(
        self, observations: np.ndarray, sensor_mask: np.ndarray, motor_mask: np.ndarray, population: np.ndarray
    ) -> np.ndarray:
        """An actor's outputs for given masks. If ``population`` has rows, those are each observation's weights."""

    def is_stale(self) -> bool:
        """Whether the module has changed since this object was made: its memory, a layer, a hook, or what is frozen."""
        return False

    def follow_body(self) -> None:
        """Called after a limb has opened or been locked."""
        self.resting[:] = self.module.resting_weights()
