"""How our kernels are compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

from numba.experimental import structref

from devrl_common.kernel_cache import JIT_IS_DISABLED, cached_kernel

Kernel = TypeVar("Kernel", bound=Callable[..., object])

# A kernel holds the code of those that it calls, but Numba watches only its own file.
_SOURCES = sorted(path for folder in ("maths", "networks") for path in (Path(__file__).parent / folder).glob("*.py"))
_VERSION = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()


def jit(function: Kernel) -> Kernel:
    """Compile ``function`` on first use and cache it on disk. It may call the kernels of `maths` and `networks`."""
    # Sums may be reordered, to vectorise them. NaN and infinity keep their meaning, so divergence stays visible.
    options = {"fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy"}
    return cast(Kernel, cached_kernel(function, _VERSION, **options))


def struct_constructor(proxy: type, numba_type: type, fields: tuple[str, ...]) -> Any:
    """What a kernel calls, with the ``fields`` in order, to make an object that Python and kernels can both hold."""
    if JIT_IS_DISABLED:
        return lambda *values: SimpleNamespace(**dict(zip(fields, values, strict=True)))
    structref.define_proxy(proxy, numba_type, fields)
    return proxy
