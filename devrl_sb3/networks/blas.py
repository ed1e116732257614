"""SciPy's matrix product, called directly. Numba's ``np.dot`` adds checks and copies, and can't add to its result."""

from typing import Any

import llvmlite.binding
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic, overload

# Linked by name, not by address, so that the kernels which call it can be cached on disk.
llvmlite.binding.add_symbol("devrl_sgemm", get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))

#: Which factor is stored as its transpose.
NEITHER, FIRST, SECOND = range(3)


def matmul(a: np.ndarray, b: np.ndarray, c: np.ndarray, m: int, k: int, n: int, transposed: int, adds: bool) -> None:
    """C = A B, or C += A B, for A (m × k) and B (k × n). Each lies at the start of a flat float32 array."""
    left = a[: m * k].reshape(k, m).T if transposed == FIRST else a[: m * k].reshape(m, k)
    right = b[: k * n].reshape(n, k).T if transposed == SECOND else b[: k * n].reshape(k, n)
    c[: m * n] = (left @ right).ravel() + (c[: m * n] if adds else 0)


@overload(matmul, strict=False)
def _(a: Any, b: Any, c: Any, m: Any, k: Any, n: Any, transposed: Any, adds: Any) -> Any:
    def by_columns(
        a: np.ndarray, b: np.ndarray, c: np.ndarray, m: int, k: int, n: int, transposed: int, adds: bool
    ) -> None:
        """BLAS takes a matrix for its transpose, so it is asked for Cᵀ = Bᵀ Aᵀ."""
        a_flag, a_stride = (_T, m) if transposed == FIRST else (_N, k)
        b_flag, b_stride = (_T, k) if transposed == SECOND else (_N, n)
        _sgemm((b_flag, a_flag, n, m, k, np.float32(1), b, b_stride, a, a_stride, np.float32(adds), c, n))

    return by_columns


_N, _T = np.uint8(ord("N")), np.uint8(ord("T"))


@intrinsic
def _sgemm(_: Any, arguments: Any) -> Any:
    """Fortran takes every argument by its address, and sizes in 32 bits."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        addresses = []
        for value, kind in zip(cgutils.unpack_tuple(builder, values[0]), arguments, strict=True):
            if isinstance(kind, types.Array):
                address = context.make_array(kind)(context, builder, value).data
            else:
                is_size = kind in (types.int64, types.uint64) or isinstance(kind, types.IntegerLiteral)
                address = cgutils.alloca_once_value(builder, builder.trunc(value, ir.IntType(32)) if is_size else value)
            addresses.append(builder.bitcast(address, cgutils.voidptr_t))
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(addresses))
        builder.call(cgutils.get_or_insert_function(builder.module, signature, "devrl_sgemm"), addresses)

    return types.void(arguments), generate
