"""How our functions are compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.typing.templates import infer_global

from devrl_common.compiling import INLINED
from devrl_common.kernel_cache import JIT_IS_DISABLED, cached_kernel, source_version

VERSION = source_version(*(Path(__file__).parent / name for name in ("maths", "networks", "training", "algorithms")))


# Sums may be reordered, to vectorise them. NaN and infinity keep their meaning, so divergence stays visible.
_LOOPS: dict[str, Any] = {"fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy"}
_DISPATCHERS: list[Any] = []  # Numba holds them only weakly.


def jit[Function: Callable[..., Any]](function: Function) -> Function:
    """For loops over numbers: compile ``function`` on first use, and cache it on disk."""
    return cast(Function, cached_kernel(function, VERSION, **_LOOPS, _nrt=True))


def jit_in_place[Function: Callable[..., Any]](function: Function) -> Function:
    """As `jit`, for a function that neither makes an array nor returns one. It then counts no references to them."""
    return cast(Function, cached_kernel(function, VERSION, **_LOOPS, _nrt=False))


def inner_loop[Function: Callable[..., Any]](function: Function) -> Function:
    """As `jit_in_place` in compiled code, and quicker to compile. From Python it stays Python."""
    return _compiled_within(function, **_LOOPS, _nrt=False)


def either_way[Function: Callable[..., Any]](function: Function) -> Function:
    """It stays Python, which runs on any network, and is also compiled into any compiled function that calls it."""
    return _compiled_within(function, fastmath=False, _nrt=True)


def _compiled_within[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    # Numba's `register_jitable` would compile it again for each caller that has other options.
    if not JIT_IS_DISABLED:
        options |= INLINED
        _DISPATCHERS.append(numba.njit(**options)(function))
        infer_global(function, numba.typeof(_DISPATCHERS[-1]))
    return function


def compiled(function: Callable[..., Any], dependencies: str = "") -> Any:
    """The compiled form of a function that runs either way. It rounds as NumPy does."""
    if "_compiled" not in vars(function):
        vars(function)["_compiled"] = cached_kernel(
            function, VERSION + dependencies, fastmath=False, error_model="numpy"
        )
    return vars(function)["_compiled"]
