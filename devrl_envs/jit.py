"""Compile the few lines around the physics, where NumPy's cost per call would take a quarter of a step."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile at the first call, and keep the result beside the source or else in the user's cache folder."""
    try:
        return cast(Function, numba.njit(cache=True)(function))
    except RuntimeError:
        # Neither can be written, as in some containers: each process compiles for itself.
        return cast(Function, numba.njit(function))
