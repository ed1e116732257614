"""A rule is a learner's update. It is written once, and compiled wherever its networks are."""

import dis
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, cast

import numba
import numpy as np
from numba import types

from devrl_common.kernel_cache import JIT_IS_DISABLED
from devrl_common.structs import Kernel
from devrl_sb3.jit import compiled, either_way

_LIBRARIES = ("devrl_sb3", "numpy", "numba")


class NotCompilable(Exception):
    """Why a rule has to run as Python."""


def rule[Function: Callable[..., Any]](update: Function) -> Function:
    """Marks ``update(nets, batch, settings)`` or ``update(nets, batch, settings, state)`` as needing nothing else.

    Numba can then compile it, together with the plain functions that it calls. It returns the critic's errors, whose
    mean square is logged, or a dictionary of what to log, or nothing.
    """
    vars(update)["rule"] = update
    return cast(Function, staticmethod(either_way(update) if _is_ours(update) else update))


def is_rule(update: Any) -> bool:
    """False of an ordinary method, and of a wrapper that has copied a rule's attributes."""
    return not JIT_IS_DISABLED and isinstance(update, FunctionType) and vars(update).get("rule") is update


def compile_rule(update: Any, *arguments: Any) -> Kernel:
    """For arguments of these types."""
    try:
        function = compiled(update) if _is_ours(update) else _compile_users(update, _fingerprint(update, set()))
        kernel = Kernel(function, *arguments)
    except NotCompilable:
        raise
    except Exception as error:  # Numba has many kinds.
        raise NotCompilable(_root_cause(str(error))) from None
    if not isinstance(kernel.return_type, types.Array | types.NoneType):
        raise NotCompilable("it returns something else than an array of errors")
    kernel.call = function  # From Python, let Numba check the batch's types.
    return kernel


def _root_cause(message: str) -> str:
    """Numba nests a report for each call on the way to the line that it can't compile."""
    lines = [line.strip() for line in message.rpartition("pipeline (step")[2].splitlines()[1:] if line.strip()]
    place = next((line for line in lines if line.startswith("File ")), "")
    return f"{(lines or [message])[0][:300]} {place.rstrip(':')}".strip()


@lru_cache(maxsize=64)
def _compile_users(function: FunctionType, _: str) -> Any:
    """Compiled code takes globals for constants, so it is kept only while they are the same, and never on disk."""
    names = {name: _compiled_if_users(value) for name, value in _globals_of(function)}
    cells = tuple(CellType(_compiled_if_users(cell.cell_contents)) for cell in function.__closure__ or ())
    twin = FunctionType(
        function.__code__, function.__globals__ | names, function.__name__, function.__defaults__, cells
    )
    return numba.njit(twin, fastmath=False, error_model="numpy", boundscheck=True)


def _compiled_if_users(value: Any) -> Any:
    return _compile_users(value, _fingerprint(value, set())) if _is_users(value) else value


def _fingerprint(value: Any, callers: set[FunctionType]) -> str:
    """Of everything that a function would take for a constant."""
    if not _is_users(value):
        return f"{value.tobytes()!r} {value.shape}" if isinstance(value, np.ndarray) else repr(value)
    if value in callers:
        raise NotCompilable(f"{value.__name__} calls itself")
    used = [each for _, each in _globals_of(value)] + [cell.cell_contents for cell in value.__closure__ or ()]
    return f"{id(value.__code__)}({', '.join(_fingerprint(each, callers | {value}) for each in used)})"


def _globals_of(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """The globals that it reads, and the attributes of modules that it reads through them."""
    value = None
    for instruction in _instructions(function.__code__):
        name = instruction.argval
        if instruction.opname == "LOAD_GLOBAL" and name in function.__globals__:
            yield name, (value := function.__globals__[name])
        elif instruction.opname == "LOAD_ATTR" and isinstance(value, ModuleType):
            yield f"{value.__name__}.{name}", (value := getattr(value, name, None))
        else:
            value = None
        if isinstance(value, ModuleType) and value.__name__ in ("random", "numpy.random"):
            raise NotCompilable(f"compiled, {value.__name__} would ignore the seed: draw from nets.rng")


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _is_ours(function: Callable[..., Any]) -> bool:
    return function.__module__.startswith("devrl_sb3.")


def _is_users(value: Any) -> bool:
    return isinstance(value, FunctionType) and value.__module__.partition(".")[0] not in _LIBRARIES
