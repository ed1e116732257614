"""Turns entries into limbs: the indices that each stands for, in the agent's own spaces."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
from gymnasium import spaces

from devrl_sb3.development.anatomy import Anatomy
from devrl_sb3.development.body import is_measured, motor_count, sensor_count, sensors_by_key
from devrl_sb3.development.entries import ALL, Entry, as_count, blaming
from devrl_sb3.settings import unknown


@dataclass(eq=False)
class Limb:
    position: int  # Of its entry.
    entry: Entry
    observations: list[int]  # Of one frame.
    actions: list[int]
    joints: list[str]  # Known only if some entry has `joints` or `body`.

    @property
    def name(self) -> str:
        return self.entry.label(self.position)


def make_limbs(
    entries: list[Entry], anatomy: Anatomy, observation_space: spaces.Space, action_space: spaces.Space
) -> list[Limb]:
    frame, motors = sensor_count(observation_space) // anatomy["frames"], motor_count(action_space)
    limbs, joints = [Limb(position, entry, [], [], []) for position, entry in enumerate(entries)], anatomy.get("joints")
    owners: dict[tuple[str, int], int] = {}
    for limb in sorted(limbs, key=lambda limb: _is_the_rest(limb.entry, anatomy)):
        with blaming(limb.position, limb.entry):
            if _is_the_rest(limb.entry, anatomy):
                limb.observations = [index for index in range(frame) if ("observation", index) not in owners]
                limb.actions = [index for index in range(motors) if ("action", index) not in owners]
                _refuse_unmaskable(limb.entry, observation_space)
            else:
                _find_indices(limb, anatomy, observation_space)
            if isinstance(observation_space, spaces.Dict) and anatomy["frames"] > 1:
                if limb.entry.perceive != 0:
                    raise ValueError("a late perceive can't address the stacked frames of a Dict")
                limb.observations = []
            _claim("observation", limb.observations, frame, observation_space, owners, limb.position)
            _claim("action", limb.actions, motors, action_space, owners, limb.position)
            limb.joints = [name for name, joint in (joints or {}).items() if set(joint["actions"]) & set(limb.actions)]
            _refuse_without_motors(limb)
    for limb in limbs:
        with blaming(limb.position, limb.entry):
            _refuse_revealed(limb, limbs, anatomy, observation_space)
    return limbs


def neutral_action(limbs: list[Limb], space: spaces.Space) -> np.ndarray:
    """In the environment's units."""
    neutral = np.zeros(motor_count(space))
    for limb in limbs if isinstance(space, spaces.Box) else ():
        assert isinstance(space, spaces.Box)
        with blaming(limb.position, limb.entry):
            neutral[limb.actions] = _neutral(limb.entry, limb.actions, space)
    return neutral


def name_sensors(indices: list[int], space: spaces.Space) -> list[int] | dict[str, list[int]]:
    """As an entry's ``observations`` would give them."""
    if not isinstance(space, spaces.Dict):
        return indices
    by_key = {key: [i - span.start for i in indices if i in span] for key, span in sensors_by_key(space).items()}
    return {key: own for key, own in by_key.items() if own}


def _is_the_rest(entry: Entry, anatomy: Anatomy) -> bool:
    return entry.limb == ALL and ALL not in anatomy["limbs"]


def _find_indices(limb: Limb, anatomy: Anatomy, space: spaces.Space) -> None:
    entry = limb.entry
    is_unknown = entry.limb is not None and entry.limb not in anatomy["limbs"]
    if is_unknown or ((entry.joints or entry.body is not None) and "joints" not in anatomy):
        raise ValueError("it names a limb that the saved model doesn't know: load it with an env")
    given = anatomy["limbs"][entry.limb] if entry.limb is not None else entry.model_dump()
    limb.observations, limb.actions = _flat_indices(given["observations"], space), given["actions"]
    if entry.joints:
        joints = anatomy["joints"]
        names = _matching(entry.patterns, list(joints))
        for name in (name for name in names if not joints[name]["actions"]):
            moved = ", ".join(name for name, joint in joints.items() if joint["actions"]) or "none"
            raise ValueError(f"the joint {name!r} has no motor; those that have one: {moved}")
        limb.actions = sorted({index for name in names for index in joints[name]["actions"]})
        limb.observations = sorted({*limb.observations, *(i for name in names for i in joints[name]["observations"])})
        for name in (name for name in joints if name not in names and set(joints[name]["actions"]) & set(limb.actions)):
            raise ValueError(f"one of these motors also moves the joint {name!r}, which should then be among them")


def _matching(patterns: list[str], names: list[str]) -> list[str]:
    matched = {
        pattern: [name for name in names if pattern == name or fnmatchcase(name, pattern)] for pattern in patterns
    }
    for pattern in (pattern for pattern in patterns if not matched[pattern]):
        raise ValueError(unknown("joint", pattern, names))
    return [name for name in names if any(name in each for each in matched.values())]


def _flat_indices(given: list[int] | dict[str, list[int] | str], space: spaces.Space) -> list[int]:
    if not given:
        return []
    if not isinstance(space, spaces.Dict):
        if isinstance(given, dict):
            raise ValueError(f"observations by key need a Dict, not {space}")
        return given
    if not isinstance(given, dict):
        raise ValueError(f"a Dict is addressed by key, as in observations: {{{next(iter(space))!r}: [0]}}")
    spans, flat = sensors_by_key(space), list[int]()
    for key, indices in given.items():
        if key not in spans:
            raise ValueError(unknown("key of the observation", key, spans))
        if not is_measured(space[key]):
            raise ValueError(f"the observation {key!r} is {space[key]}, and only a Box of measurements can be masked")
        for index in range(len(spans[key])) if isinstance(indices, str) else indices:
            if index >= len(spans[key]):
                raise ValueError(f"observation {index} of {key!r} is out of range; there are {len(spans[key])}")
            flat.append(spans[key][index])
    return flat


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


def _refuse_unmaskable(entry: Entry, space: spaces.Space) -> None:
    is_maskable = all(map(is_measured, space.values())) if isinstance(space, spaces.Dict) else sensor_count(space)
    if entry.perceive != 0 and not is_maskable:
        raise ValueError(f"a late perceive can't hide all of {space}")


def _refuse_without_motors(limb: Limb) -> None:
    entry = limb.entry
    needs_motors = entry.strength < 1 or entry.relock or entry.body is not None
    if entry.has_dimensions:
        needs_motors = needs_motors or entry.control_point != entry.perceive or not limb.observations
    if needs_motors and not limb.actions:
        raise ValueError("this limb has no actions")
    if entry.body is not None and not limb.joints:
        raise ValueError("body needs joints, and these actions move none")


def _refuse_revealed(limb: Limb, limbs: list[Limb], anatomy: Anatomy, space: spaces.Space) -> None:
    entry = limb.entry
    if not entry.joints or entry.perceive == 0:
        return
    hidden = {index for other in limbs if _is_hidden_as_long(other.entry, entry) for index in other.observations}
    for name in limb.joints:
        joint = anatomy["joints"][name]
        if revealing := sorted(set(joint["revealed_by"]) - hidden):
            raise ValueError(
                f"a late perceive can't hide the joint {name!r}: the observations {name_sensors(revealing, space)}"
                " reveal it too. Add them to this entry's observations, or leave them out of the environment"
            )
        if not (joint["observations"] or joint["revealed_by"] or entry.observations):
            raise ValueError(f"a late perceive can't hide the joint {name!r}: no observation of it was found")


def _is_hidden_as_long(other: Entry, entry: Entry) -> bool:
    is_comparable = other.unit == entry.unit and not other.stochastic and other.perceive != "auto"
    return (
        other is entry
        or other.perceive == "never"
        or (is_comparable and as_count(other.perceive) >= as_count(entry.perceive))
    )


def _neutral(entry: Entry, actions: list[int], space: spaces.Box) -> np.ndarray:
    given = 0.0 if entry.neutral is None else entry.neutral
    if isinstance(given, list) and len(given) != len(actions):
        raise ValueError(f"neutral has {len(given)} values for {len(actions)} actions")
    values = np.broadcast_to(given, len(actions)).astype(space.dtype)
    if entry.neutral is None and entry.control_point == 0 and entry.strength == 1 and not entry.relock:
        return values  # Never used.
    for index, value in zip(actions, values, strict=True):
        low, high = space.low.flat[index], space.high.flat[index]
        if not low <= value <= high:
            fix = "; give its neutral value with the key 'neutral'" if entry.neutral is None else ""
            raise ValueError(f"the bounds [{low:g}, {high:g}] of action {index} exclude the neutral {value:g}{fix}")
    return values
