"""How our functions are compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba.extending import register_jitable

from devrl_common.kernel_cache import INLINED, cached_kernel, source_version

Function = TypeVar("Function", bound=Callable[..., Any])

VERSION = source_version(*(Path(__file__).parent / name for name in ("maths", "networks", "training", "algorithms")))


def jit(function: Function) -> Function:
    """For loops over numbers: compile ``function`` on first use, and cache it on disk."""
    # Sums may be reordered, to vectorise them. NaN and infinity keep their meaning, so divergence stays visible.
    return cast(
        Function, cached_kernel(function, VERSION, fastmath={"contract", "reassoc", "nsz"}, error_model="numpy")
    )


def either_way(function: Function) -> Function:
    """It stays Python, which runs on any network, and is also compiled into any compiled function that calls it."""
    return register_jitable(fastmath=False, **INLINED)(function)


def compiled(function: Callable[..., Any], dependencies: str = "") -> Any:
    """The compiled form of a function that runs either way. It rounds as NumPy does."""
    if "_compiled" not in vars(function):
        vars(function)["_compiled"] = cached_kernel(
            function, VERSION + dependencies, fastmath=False, error_model="numpy"
        )
    return vars(function)["_compiled"]
