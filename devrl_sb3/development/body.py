"""The part of its body that an agent has."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import accumulate
from typing import Any, cast

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import get_obs_shape, is_image_space

from devrl_sb3.development.host_tensors import WithHostTensors
from devrl_sb3.development.layer import DevelopmentalLayer
from devrl_sb3.maths.actions import weakened


def sensor_count(space: spaces.Space) -> int:
    """How many observations a mask covers: those of a flat Box, or of all parts of a Dict, end to end."""
    if isinstance(space, spaces.Dict):
        return sum(map(len, sensors_by_key(space).values()))
    return space.shape[0] if isinstance(space, spaces.Box) and len(space.shape) == 1 else 0


def sensors_by_key(space: spaces.Dict) -> dict[str, range]:
    widths = [math.prod(cast(tuple[int, ...], get_obs_shape(part))) for part in space.values()]
    return {key: range(end - width, end) for key, width, end in zip(space, widths, accumulate(widths), strict=True)}


def is_measured(space: spaces.Space) -> bool:
    """Whether it holds numbers that 0 can stand in for, rather than pixels or categories."""
    return isinstance(space, spaces.Box) and not is_image_space(space)


def motor_count(space: spaces.Space) -> int:
    """How many actions an index can address: those of a Box, flattened."""
    return space.low.size if isinstance(space, spaces.Box) else 0


class LimbMasks(WithHostTensors):
    """The developmental layers that all the networks of a policy share, target networks included.

    ``sensors`` sits on every observation input, ``motors`` on the actor's output, and ``motor_inputs`` on a critic's
    action input. A critic gets 0 for a locked action, not the neutral value, so that the weights behind it rest.
    A weak limb's action is drawn towards the neutral one by ``weaken``, after its noise and its clip.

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
        self._start_adult()
        self.keys = sensors_by_key(observation_space) if isinstance(observation_space, spaces.Dict) else {}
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

    def set_strength(self, strength: np.ndarray) -> None:
        """In place, since compiled code shares both arrays."""
        self.strength[:] = strength
        self.is_weak[0] = bool((self.strength < 1).any())

    def weaken(self, actions: Any, neutral: Any = None) -> Any:
        """neutral + g (a − neutral), for an array or a tensor. By default in the units of the actor's output."""
        if not self.is_weak[0]:
            return actions
        rows, neutral = actions.reshape(-1, len(self.strength)), self.motors.neutral if neutral is None else neutral
        if isinstance(actions, np.ndarray):
            return weakened(rows, neutral.numpy(force=True), self.strength).reshape(actions.shape)
        strength, neutral = torch.tensor(self.strength).to(actions), neutral.to(actions.dtype).to(actions.device)
        return torch.where(strength == 1, rows, neutral + strength * (rows - neutral)).reshape(actions.shape)

    @contextmanager
    def at_full_strength(self) -> Iterator[None]:
        """For a caller that adds noise to the policy's action, and weakens the sum."""
        was_weak, self.is_weak[0] = self.is_weak[0], False
        try:
            yield
        finally:
            self.is_weak[0] = was_weak

    def perceive(self, observations: Any) -> Any:
        """Mask a tensor of observations, or the parts of a Dict."""
        sensors = self._layers[0]
        if sensors.is_open or not isinstance(observations, dict):
            return sensors(observations)
        mask, perceived = sensors.mask((len(next(iter(observations.values()))),)), dict(observations)
        for key, span in self.keys.items():
            if (sensors.shares[span.start : span.stop] < 1).any():
                own = mask[..., span.start : span.stop].reshape(-1, *observations[key].shape[1:])
                perceived[key] = torch.where(own > 0, observations[key], 0) * own
        return perceived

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

    def _start_adult(self) -> None:
        #: g, for each action.
        self.strength, self.is_weak = np.ones(self.motors.size, np.float32), np.zeros(1, bool)
        #: How grown each limb is, from 0 to 1. It is here so that a ``state_dict`` brings the stage of its weights.
        self.stage: dict[str, float] = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "neutral_action" in self._buffers:  # An actor or a critic that was saved alone in format 1.
            vars(self).update(neutral_action=self._buffers.pop("neutral_action"), was_restored=False)
            self._start_adult()

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        growth = {"strength": self.strength} if self.is_weak[0] else {}
        growth |= {f"stage:{name}": np.array(stage) for name, stage in self.stage.items()}
        destination.update({prefix + key: torch.tensor(value) for key, value in growth.items()})

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        self.set_strength(state_dict.pop(f"{prefix}strength", torch.ones(1)).numpy(force=True))
        for key in [key for key in state_dict if key.startswith(f"{prefix}stage:")]:
            name, stage = key.removeprefix(f"{prefix}stage:"), state_dict.pop(key).item()
            self.stage |= {name: stage} if name in self.stage else {}
        for name in ("openness", "neutral"):  # Format 1 has no mask for a Dict.
            if (stored := state_dict.get(key := f"{prefix}sensors.{name}")) is not None and not len(stored):
                state_dict[key] = getattr(self.sensors, name)
        super()._load_from_state_dict(state_dict, prefix, *rest)
        self.was_restored = True


#: An actor or a critic that was saved alone in format 1 names the class so.
Body = LimbMasks
