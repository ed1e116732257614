"""Shortens the wait for Numba, the first time after an install."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """Compiling and importing make so many objects that the collector would go through all of torch's many times."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _LinkedOnly(JITCodeLibrary):
    """Code that is copied into its callers, which alone then optimise it and make machine code of it."""

    codegen: Any = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _LinkedOnlyCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


#: Numba's options for a function that only compiled code calls.
INLINED: dict[str, Any] = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": _LinkedOnlyCompiler,
}
