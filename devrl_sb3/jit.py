"""How our kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., object])


def jit(function: Kernel) -> Kernel:
    """Compile ``function`` on first use and cache it on disk.

    Numba renews a cache when the function's own file changes, so a kernel may only call kernels of the same file.
    """
    # Sums may be reordered, to vectorise them. NaN and infinity keep their meaning, so divergence stays visible.
    kernel = numba.njit(fastmath={"contract", "reassoc", "nsz"}, error_model="numpy")(function)
    with suppress(RuntimeError):  # Neither the package nor the user's cache is writable: compile in each process.
        kernel.enable_caching()
    return cast(Kernel, kernel)
