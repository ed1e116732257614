"""The part of its body that an agent has."""

from contextlib import AbstractContextManager, ExitStack
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from devrl_sb3.development.host_tensors import WithHostTensors
from devrl_sb3.development.layer import DevelopmentalLayer


def sensor_count(space: spaces.Space) -> int:
    """How many observations an index can address: those of a flat Box, and none of any other space."""
    return space.shape[0] if isinstance(space, spaces.Box) and len(space.shape) == 1 else 0


def motor_count(space: spaces.Space) -> int:
    """How many actions an index can address: those of a Box, flattened."""
    return space.low.size if isinstance(space, spaces.Box) else 0


class LimbMasks(WithHostTensors):
    """The developmental layers that all the networks of a policy share, target networks included.

    ``sensors`` sits on every observation input, ``motors`` on the actor's output, and ``motor_inputs`` on a critic's
    action input. A critic gets 0 for a locked action, not the neutral value, so that the weights behind it rest.

    :param scaled: whether the actor's output is in [-1, 1], rather than in the environment's units.
    """

    host_tensors = ("neutral_action",)

    def __init__(self, observation_space: spaces.Space, action_space: spaces.Space, scaled: bool = True) -> None:
        super().__init__()
        self.action_space = action_space
        self.scaled = scaled
        self.sensors = DevelopmentalLayer(sensor_count(observation_space))
        self.motors = DevelopmentalLayer(motor_count(action_space))
        self.motor_inputs = DevelopmentalLayer(self.motors.size)
        self.neutral_action = torch.zeros(self.motors.size, dtype=torch.float64)
        #: Whether a ``state_dict`` has been loaded since its algorithm last looked.
        self.was_restored = False
        #: Draws the masks of the array networks. A learner puts its own generator here.
        self.rng = np.random.default_rng()

    @property
    def is_whole(self) -> bool:
        return self.sensors.is_open and self.motors.is_open

    def set_openness(self, sensors: np.ndarray, motors: np.ndarray) -> None:
        self.sensors.set_openness(sensors)
        self.motors.set_openness(motors)
        self.motor_inputs.set_openness(motors)

    def set_neutral(self, neutral: np.ndarray) -> None:
        """Set the locked actions' values, given in the environment's units."""
        self.neutral_action.copy_(torch.from_numpy(neutral))
        if self.scaled and isinstance(self.action_space, spaces.Box):
            low, high = self.action_space.low.ravel().astype(float), self.action_space.high.ravel().astype(float)
            middle, reach = high / 2 + low / 2, high / 2 - low / 2  # Halved first: the widest bounds would overflow.
            neutral = np.divide(neutral - middle, reach, out=np.zeros_like(neutral), where=high > low)
        self.motors.neutral.copy_(torch.from_numpy(neutral))

    def one_decision(self, deterministic: bool) -> AbstractContextManager[Any]:
        """Within the block, each layer uses a single mask."""
        stack = ExitStack()
        for layer in self._layers:
            if layer.is_random:
                stack.enter_context(layer.one_decision(deterministic))
        return stack

    def hold(self, actions: np.ndarray, neutral: torch.Tensor) -> np.ndarray:
        """``actions``, with ``neutral`` written over those that the current decision locks."""
        motors = self._layers[1]
        if motors.is_open:
            return actions
        rows, locked = actions.reshape(-1, motors.size), motors.shares == 0
        if motors.is_random:
            # Within a decision this is its mask. Outside one, it is ϑ and draws nothing.
            with motors.one_decision(deterministic=True):
                locked = motors.mask((len(rows),)).cpu().numpy() == 0
        held = rows.copy()
        np.copyto(held, neutral.numpy(force=True), "same_kind", locked)
        return held.reshape(actions.shape)

    @property
    def _layers(self) -> tuple[Any, Any]:
        return self._modules["sensors"], self._modules["motors"]  # Torch's look-up of an attribute is slow.

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "neutral_action" in self._buffers:  # An actor or a critic that was saved alone in format 1.
            vars(self).update(neutral_action=self._buffers.pop("neutral_action"), was_restored=False)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        super()._load_from_state_dict(*args, **kwargs)
        self.was_restored = True


#: An actor or a critic that was saved alone in format 1 names the class so.
Body = LimbMasks
