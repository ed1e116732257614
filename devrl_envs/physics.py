"""MuJoCo, as compiled code reaches it. This is the only module that knows its addresses."""

import ctypes
import math
import operator
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import llvmlite.binding
import mujoco
import numpy as np
from numba import types
from numba.extending import overload, register_jitable

from devrl_common.errors import DivergenceError
from devrl_common.kernel_cache import cached_kernel, source_version
from devrl_common.structs import Struct

#: No sound body comes near this position or speed. Outside its bindings, a fatal error of MuJoCo's ends the process,
#: and such errors come from states that are far beyond it.
LARGEST_STATE = 1e6

_VERSION = source_version(Path(__file__).parent)
_FOLDER = Path(mujoco.__file__).parent
_LIBRARY = ctypes.CDLL(str(next(path for name in ("libmujoco.*", "mujoco.dll") for path in _FOLDER.glob(name))))
_CALLBACKS = [getattr(mujoco, name) for name in dir(mujoco) if name.startswith("get_mjcb_")]


def kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile a body's function on first use, and cache it on disk. It lets other threads run."""
    return cast(Function, cached_kernel(function, _VERSION, nogil=True, error_model="numpy", **options))


def body_struct(model: mujoco.MjModel, data: mujoco.MjData, **fields: Any) -> Struct:
    """What a body's two functions work on: MuJoCo's own memory, and the task's ``fields``."""
    return Struct(
        model=model,
        data=data,
        model_address=model._address,
        data_address=data._address,
        qpos=data.qpos,
        qvel=data.qvel,
        ctrl=data.ctrl,
        warnings=data.warning.number,
        **fields,
    )


def has_python_callbacks() -> bool:
    """Only the bindings can carry such a callback's exception back to Python."""
    return any(map(operator.call, _CALLBACKS))


def _by_symbol(name: str) -> Callable[[Any], None]:
    """One of MuJoCo's functions of a model and its data. From Python it goes through the bindings."""
    # Linked by name, not by address, so that its callers can be cached on disk.
    llvmlite.binding.add_symbol(name, ctypes.cast(getattr(_LIBRARY, name), ctypes.c_void_p).value)
    external = types.ExternalFunction(name, types.void(types.intp, types.intp))

    def function(body: Any) -> None:
        getattr(mujoco, name)(body.model, body.data)

    overload(function)(lambda body: lambda body: external(body.model_address, body.data_address))
    return function


mj_step, mj_kinematics, mj_comPos = map(_by_symbol, ("mj_step", "mj_kinematics", "mj_comPos"))


@register_jitable
def apply_action(body: Any, action: np.ndarray) -> float:
    """Clip the action and send it to the motors. Return Σ aᵢ² of the clipped action."""
    for value in action:
        if not math.isfinite(value):
            raise ValueError("action must hold only finite numbers")
    ctrl, effort = body.ctrl, 0.0
    for i in range(len(ctrl)):
        ctrl[i] = min(max(action[i], -1.0), 1.0)
        effort += ctrl[i] ** 2
    return effort


@register_jitable
def simulate(body: Any, steps: int) -> None:
    """Make physics steps, and none from a state that has diverged."""
    for _ in range(steps):
        if not (_is_within_limits(body.qpos) and _is_within_limits(body.qvel)):
            raise DivergenceError("the simulation is unstable")
        mj_step(body)
        # MuJoCo only counts its failures, and carries on.
        for count in body.warnings:
            if count:
                raise DivergenceError("the simulation is unstable")


@register_jitable
def _is_within_limits(values: np.ndarray) -> bool:
    is_within = True
    for value in values:
        is_within &= abs(value) < LARGEST_STATE
    return is_within


def explain_divergence(data: mujoco.MjData) -> str:
    warnings = [mujoco.mju_warningText(kind, each.lastinfo) for kind, each in enumerate(data.warning) if each.number]
    return " ".join(warnings) or f"A position or a speed is past {LARGEST_STATE:g}. The simulation is unstable."


def disable_log_file() -> None:
    """Keep MuJoCo's warnings out of the working directory."""
    config = mujoco.MjLogConfig.get()
    if config.logfile == "MUJOCO_LOG.TXT":
        config.logto_file = False
        config.set()


def disable_timers() -> None:
    """Stop the profiler that fills `data.timer`: reading its clock takes a sixth of a small body's step.

    The bindings install that clock with the first `MjData`, and can remove it only together with every other callback.
    """
    if mujoco.get_mjcb_time() is None:
        with suppress(ValueError):  # On Windows a module doesn't lead to its library's symbols, and the clock stays.
            ctypes.c_void_p.in_dll(ctypes.CDLL(mujoco._callbacks.__file__), "mjcb_time").value = None


def copy_structure(target: Any, source: Any) -> None:
    """Give a model, or its data, the values of another of the same sizes. Views of its arrays stay valid."""
    if isinstance(target, mujoco.MjData):
        mujoco.mj_copyData(target, target.model, source)
        return
    for name in dir(source):
        if isinstance(values := getattr(source, name), np.ndarray) and getattr(target, name).flags.writeable:
            getattr(target, name)[...] = values
    for name in (name for name in dir(source.opt) if not name.startswith("_")):
        setattr(target.opt, name, getattr(source.opt, name))
