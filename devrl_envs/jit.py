"""Compile the few lines around the physics, where NumPy's cost per call would take a quarter of a step."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(*signatures: str) -> Callable[[Function], Function]:
    """Compile a function for these argument types; a call with others raises `TypeError`.

    The machine code is kept beside the source, or else in the user's cache folder.
    """

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(list(signatures), cache=True)(function))
        except RuntimeError:
            # Neither can be written, as in some containers: each process compiles for itself.
            return cast(Function, numba.njit(list(signatures))(function))

    return decorate
