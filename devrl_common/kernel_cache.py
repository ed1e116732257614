"""Keeps compiled kernels on disk. A cache that can't be used costs a compilation, and no more.

Numba's own cache numbers its files, and lists them in an index. Two processes that start together may take the same
number, and one then loads code made for other argument types or another processor. A damaged file raises an error.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

from devrl_common.files import write

#: Numba's switch for debuggers and coverage: every kernel stays a Python function.
JIT_IS_DISABLED = bool(numba.config.DISABLE_JIT)  # type: ignore[attr-defined]


def source_version(*folders: Path) -> str:
    """A digest of the Python in these folders and in this one. A kernel holds the code of all that it calls."""
    paths = (path for folder in (Path(__file__).parent, *folders) for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()


def cached_kernel(function: Callable[..., Any], dependencies: str = "", **options: Any) -> Any:
    """``numba.njit(**options)(function)``, cached until its own file or the text ``dependencies`` changes."""
    options["no_cfunc_wrapper"] = True
    kernel: Any = numba.njit(**options)(function)
    # No folder may be writable, as in some containers. Each process then compiles for itself.
    with suppress(RuntimeError, OSError):
        if not JIT_IS_DISABLED:
            kernel._cache = _Cache(function, dependencies, repr(sorted(options)))
    return kernel


class _Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any], dependencies: str, options: str) -> None:
        super().__init__(function)
        version = f"{numba.__version__} {self._impl.locator.get_source_stamp()} {dependencies}"
        self._cache_file = _CheckedFiles(Path(self._cache_path, self._impl.filename_base), version, options)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # The disk is full, or the folder is somebody else's.
            super().save_overload(sig, data)


class _CheckedFiles:
    """A file for each key, which stands for argument types and a processor. It starts with a checksum."""

    def __init__(self, stem: Path, version: str, options: str) -> None:
        self.stem, self.version, self.options = stem, version, options

    def load(self, key: Any) -> Any:
        checksum, _, content = self._path(key).read_bytes().partition(b"\n")
        return pickle.loads(content) if checksum == self._checksum(key, content) else None

    def save(self, key: Any, data: Any) -> None:
        content = serialize.dumps(data)
        write(self._path(key), self._checksum(key, content) + b"\n" + content)

    def flush(self) -> None:
        """Numba calls this before it recompiles."""
        for path in self.stem.parent.glob(f"{self.stem.name}.*.nbc"):
            path.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        digest = hashlib.sha256(f"{self.options} {key!r}".encode()).hexdigest()
        return self.stem.with_name(f"{self.stem.name}.{digest[:16]}.nbc")

    def _checksum(self, key: Any, content: bytes) -> bytes:
        return hashlib.sha256(f"{self.version} {key!r}".encode() + content).hexdigest().encode()
