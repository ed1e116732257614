"""Takes the state of environments in the middle of their episodes, and gives it to others that were made alike.

Pickling an environment whole would not do: Gymnasium's MuJoCo tasks come back restarted, a monitor holds a file, and
the caller wants to go on with the object that it made. So each wrapper and environment is taken attribute by attribute.
"""

import io
import pickle
import sys
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecEnvWrapper

from devrl_common import wrappers
from devrl_sb3.development.twin import ReferenceUnpickler
from devrl_sb3.development.wrappers import visit

#: What says how an environment was made, or how it is shown and logged.
_NOT_STATE = frozenset(
    {"metadata", "_metadata", "render_mode", "mujoco_renderer", "screen", "clock", "surf", "window", "viewer"}
    | {"results_writer", "t_start", "class_attributes", "remotes", "work_remotes", "processes", "envs"}
    | {"_saved_kwargs", "_ezpickle_args", "_ezpickle_kwargs"}
)
#: Spaces are not among them: each has a generator, which an environment may draw from.
_CONSTANT = (EnvSpec, FunctionType, BuiltinFunctionType, MethodType, partial)

#: For each layer from the outermost in, the name of its class and its pickled attributes.
Layers = list[tuple[str, bytes]]


class NotCapturable(Exception):
    """Some of an environment's state is out of reach."""


def capture(env: VecEnv) -> tuple[Layers, list[Layers]]:
    inner = _layers(env)[-1]
    if not isinstance(inner, DummyVecEnv | SubprocVecEnv):  # A game engine's, whose state is in the engine.
        if not hasattr(inner, "state_dict"):
            raise NotCapturable(f"the state of {type(inner).__name__} can't be captured: it has no state_dict")
        return _capture(env), []
    return _capture(env), visit(inner, [_capture] * env.num_envs)


def restore(env: VecEnv, state: tuple[Layers, list[Layers]]) -> None:
    outer, each = state
    if each:
        inner = _layers(env)[-1]
        inner.reset()  # Some attributes, and a subprocess's own records, exist only from then on.
        visit(inner, [partial(_restore, state=layers) for layers in each])
    _restore(env, outer)


def _layers(env: Any) -> list[Any]:
    return [env, *_layers(env.venv)] if isinstance(env, VecEnvWrapper) else wrappers.layers(env)


def _name(layer: Any) -> str:
    """The same for classes that give the same results. Importing RL Zoo replaces the time limit."""
    names = [cls.__name__ for cls in type(layer).__mro__]
    return next((name for name in names if name in ("DummyVecEnv", "TimeLimit")), names[0])


def _capture(env: Any) -> Layers:
    layers, captured = _layers(env), []
    for layer in layers:
        is_own = callable(getattr(type(layer), "state_dict", None))
        state = layer.state_dict() if is_own else _attributes(layer)
        stream = io.BytesIO()
        try:
            _Pickler(stream, _references(layers)).dump(state)
        except Exception as error:
            advice = "It can offer state_dict() and load_state_dict(state)"
            raise NotCapturable(f"the state of {type(layer).__name__} can't be captured ({error}). {advice}") from None
        captured.append((_name(layer), stream.getvalue()))
    return captured


def _restore(env: Any, state: Layers) -> None:
    layers = _layers(env)
    if (names := list(map(_name, layers))) != (stored := [name for name, _ in state]):
        raise ValueError(f"the checkpoint's environment is {' in '.join(stored[::-1])}, not {' in '.join(names[::-1])}")
    for layer, (_, content) in zip(layers, state, strict=True):
        attributes = ReferenceUnpickler(io.BytesIO(content), _references(layers)).load()
        if callable(getattr(type(layer), "state_dict", None)):
            layer.load_state_dict(attributes)
        else:
            for name, value in attributes.items():
                _assign(layer, name, value)


def _attributes(layer: Any) -> dict[str, Any]:
    attributes = {name: value for name, value in vars(layer).items() if name not in _NOT_STATE}
    return {
        name: _MujocoState(value) if _is_mujocos(value) else value
        for name, value in attributes.items()
        if not isinstance(value, _CONSTANT)
    }


def _assign(layer: Any, name: str, value: Any) -> None:
    own = vars(layer).get(name)
    if isinstance(value, _MujocoState):
        value.copy_into(own)
    elif isinstance(own, np.ndarray) and not own.flags.owndata and _is_alike(own, value):
        own[...] = value  # It may be a view of the simulator's memory.
    else:
        vars(layer)[name] = value


def _is_alike(own: np.ndarray, value: Any) -> bool:
    return (
        isinstance(value, np.ndarray) and (own.shape, own.dtype) == (value.shape, value.dtype) and own.flags.writeable
    )


def _is_mujocos(value: Any) -> bool:
    mujoco = sys.modules.get("mujoco")
    return mujoco is not None and isinstance(value, mujoco.MjModel | mujoco.MjData)


class _MujocoState:
    """A model or its data. They go back into the environment's own, which its renderer and its views point to."""

    def __init__(self, structure: Any) -> None:
        self.pickled = pickle.dumps(structure)

    def copy_into(self, own: Any) -> None:
        from devrl_envs.physics import copy_structure

        copy_structure(own, pickle.loads(self.pickled))


def _references(layers: list[Any]) -> list[Any]:
    """What an attribute may point to, and is not to be copied with it."""
    return [*layers, *(value for layer in layers for _, value in sorted(vars(layer).items()) if _is_mujocos(value))]


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, references: list[Any]) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self.positions = {id(each): position for position, each in enumerate(references)}

    def persistent_id(self, value: Any) -> int | None:
        if id(value) not in self.positions and isinstance(value, EzPickle):
            raise TypeError(f"a {type(value).__name__} in it would come back restarted")
        return self.positions.get(id(value))
