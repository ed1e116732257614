"""Compile the few lines around the physics, where NumPy's cost per call would take a quarter of a step."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from devrl_common.kernel_cache import JIT_IS_DISABLED, cached_kernel

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(*signatures: str) -> Callable[[Function], Function]:
    """Compile a function for these argument types; a call with others raises `TypeError`.

    The machine code is kept beside the source, or else in the user's cache folder.
    """

    def decorate(function: Function) -> Function:
        kernel = cached_kernel(function)
        if not JIT_IS_DISABLED:
            for signature in signatures:
                kernel.compile(signature)
            kernel.disable_compile()
        return cast(Function, kernel)

    return decorate
