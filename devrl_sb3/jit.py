"""How our kernels are compiled."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., object])

_SOURCES = sorted(path for folder in ("maths", "networks") for path in (Path(__file__).parent / folder).glob("*.py"))
_VERSION = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def jit(function: Kernel) -> Kernel:
    """Compile ``function`` on first use and cache it on disk. It may call the kernels of `maths` and `networks`."""
    # Numba renews a cache only when the function's own file changes, but it names the cache after the function.
    function.__qualname__ += f"_{_VERSION:08x}"
    # Sums may be reordered, to vectorise them. NaN and infinity keep their meaning, so divergence stays visible.
    kernel = numba.njit(fastmath={"contract", "reassoc", "nsz"}, error_model="numpy")(function)
    with suppress(RuntimeError):  # Neither the package nor the user's cache is writable: compile in each process.
        kernel.enable_caching()
    return cast(Kernel, kernel)
