"""Turns entries into gates: sets of dimensions that open together."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from gymnasium import spaces

from devrl_sb3.development.anatomy import Anatomy
from devrl_sb3.development.body import motor_count, sensor_count
from devrl_sb3.development.entries import Entry, Point, describe

Kind = Literal["perceive", "control"]


@dataclass(frozen=True, eq=False)
class Gate:
    """The sensors of one limb, or its motors."""

    limb: str
    kind: Kind
    indices: list[int]
    point: float  # Infinite for "never" and "auto".
    automatic: bool
    entry: Entry


def make_gates(
    entries: list[Entry], anatomy: Anatomy, observation_space: spaces.Space, action_space: spaces.Space
) -> tuple[list[Gate], np.ndarray]:
    """The gates in the entries' order, and the neutral action in the environment's units."""
    gates: list[Gate] = []
    neutral = np.zeros(motor_count(action_space))
    frame = sensor_count(observation_space) // anatomy["frames"]
    owners: dict[tuple[str, int], int] = {}
    for position, entry in enumerate(entries):
        try:
            limb = entry.model_dump() if entry.limb is None else anatomy["limbs"][entry.limb]
            observations, actions = limb["observations"], limb["actions"]
            _claim("observation", observations, frame, observation_space, owners, position)
            _claim("action", actions, len(neutral), action_space, owners, position)
            if not actions and (entry.control_point != entry.perceive or not observations):
                raise ValueError("this limb has no actions")
            if isinstance(action_space, spaces.Box):
                neutral[actions] = _neutral(entry, actions, action_space)
        except ValueError as error:
            raise ValueError(f"{describe(position, entry)}: {error}") from None
        name = entry.limb or f"entry_{position}"
        stacked = [index + age * frame for age in range(anatomy["frames"]) for index in observations]
        sides: list[tuple[Kind, list[int], Point]] = [
            ("perceive", stacked, entry.perceive),
            ("control", actions, entry.control_point),
        ]
        for kind, indices, point in sides:
            # A gate with no sensors still holds an automatic control back until its own point.
            if indices or (kind == "perceive" and entry.perceive not in (0, entry.control_point)):
                gates.append(
                    Gate(name, kind, indices, math.inf if isinstance(point, str) else point, point == "auto", entry)
                )
    return gates, neutral


def _claim(
    noun: str, indices: list[int], size: int, space: spaces.Space, owners: dict[tuple[str, int], int], position: int
) -> None:
    if indices and not size:
        raise ValueError(f"indices can't address the {noun} space {space}; it should be a flat Box")
    for index in indices:
        if index not in range(size):
            raise ValueError(f"{noun} {index} is out of range; there are {size}, from 0 to {size - 1}")
        if (noun, index) in owners:
            raise ValueError(f"{noun} {index} is named twice, first in development[{owners[noun, index]}]")
        owners[noun, index] = position


def _neutral(entry: Entry, actions: list[int], space: spaces.Box) -> np.ndarray:
    given = 0.0 if entry.neutral is None else entry.neutral
    if isinstance(given, list) and len(given) != len(actions):
        raise ValueError(f"neutral has {len(given)} values for {len(actions)} actions")
    values = np.broadcast_to(given, len(actions)).astype(space.dtype)
    if entry.neutral is None and entry.control_point == 0:
        return values  # Never locked.
    for index, value in zip(actions, values, strict=True):
        low, high = space.low.flat[index], space.high.flat[index]
        if not low <= value <= high:
            fix = "; give its neutral value with the key 'neutral'" if entry.neutral is None else ""
            raise ValueError(f"the bounds [{low:g}, {high:g}] of action {index} exclude the neutral {value:g}{fix}")
    return values
