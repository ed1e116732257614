"""A copy of a MuJoCo environment to experiment on."""

import copy
import copyreg
import io
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import EzPickle
from stable_baselines3.common.monitor import Monitor

from devrl_common.wrappers import layers

#: They write files or draw, and change nothing that the agent sees.
_LEFT_OUT = (Monitor, gym.wrappers.RecordVideo, gym.wrappers.HumanRendering, gym.wrappers.RenderCollection)
_SHARED_PACKAGES = ("mujoco", "dm_control.mujoco", "gymnasium.envs.mujoco.mujoco_rendering")


def physics_of(env: gym.Env) -> tuple[Any, ...]:
    """MuJoCo's model and data, among the attributes of the environment or of dm_control's ``physics``. Else nothing."""
    mujoco, bare = sys.modules.get("mujoco"), env.unwrapped
    for holder in (bare, getattr(bare, "physics", None)) if mujoco else ():
        named = [getattr(holder, name, None) for name in ("model", "data")]
        values = [getattr(each, "ptr", each) for each in named] + list(getattr(holder, "__dict__", {}).values())
        kinds = (mujoco.MjModel, mujoco.MjData)  # type: ignore[union-attr]
        found = tuple(next((each for each in values if isinstance(each, kind)), None) for kind in kinds)
        if None not in found:
            return found
    return ()


@contextmanager
def twin_of(env: gym.Env) -> Iterator[gym.Env]:
    """It has its own attributes and wrappers, but the same model and data, which are put back afterwards.

    A copy of those would leave behind every view of them that the environment keeps, such as ``data.qpos``.
    """
    from devrl_envs.physics import copy_structure

    physics = physics_of(env)
    before, stream = list(map(copy.copy, physics)), io.BytesIO()
    pickler = _Pickler(stream)
    pickler.dump(env)
    stream.seek(0)
    twin = ReferenceUnpickler(stream, pickler.shared).load()
    for each in layers(twin):
        if isinstance(each, gym.wrappers.NormalizeObservation):
            each.update_running_mean = False
    vars(twin.unwrapped)["render_mode"] = None
    try:
        yield twin
    finally:
        for own, saved in zip(physics, before, strict=True):
            copy_structure(own, saved)


def _same(env: gym.Env) -> gym.Env:
    return env


class _Pickler(pickle.Pickler):
    """Unlike ``deepcopy``, it is asked about every object."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.shared: list[Any] = []

    def persistent_id(self, value: Any) -> int | None:
        owner = value
        while isinstance(owner, np.ndarray) and owner.base is not None:
            owner = owner.base
        is_view = isinstance(value, np.ndarray) and not isinstance(owner, np.ndarray | bytes)
        is_mujocos = any(str(cls.__module__).startswith(_SHARED_PACKAGES) for cls in type(value).__mro__)
        if is_view or is_mujocos or isinstance(value, FunctionType | ModuleType | type):
            self.shared.append(value)
            return len(self.shared) - 1
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _LEFT_OUT):
            return _same, (value.env,)
        if isinstance(value, EzPickle):  # It would call the constructor, and with its parent's arguments.
            return copyreg.__newobj__, (type(value),), vars(value), None, None, _set_attributes  # type: ignore[attr-defined]
        return NotImplemented


def _set_attributes(target: Any, attributes: dict[str, Any]) -> None:
    vars(target).update(attributes)


class ReferenceUnpickler(pickle.Unpickler):
    """For a pickle in which some objects stand as their positions in ``references``."""

    def __init__(self, stream: io.BytesIO, references: list[Any]) -> None:
        super().__init__(stream)
        self.references = references

    def persistent_load(self, position: int) -> Any:
        return self.references[position]
