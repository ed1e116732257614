"""Two things that processors can do, and that the compiler doesn't find by itself. LLVM has them for each kind."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

#: The side of the squares that `transpose_block` takes.
BLOCK = 8

_INT = ir.IntType(32)


def prefetch(array: np.ndarray, index: int) -> None:
    """Start to bring an element of a contiguous array into the cache, by its flat index, and don't wait for it."""


def transpose_block(source: np.ndarray, source_width: int, target: np.ndarray, target_width: int) -> None:
    """Of the squares at the start of two flat matrices."""
    for row, column in np.ndindex(BLOCK, BLOCK):
        target[column * target_width + row] = source[row * source_width + column]


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *values), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        to_read, into_every_cache, is_data = _INT(0), _INT(3), _INT(1)
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, to_read, into_every_cache, is_data])

    return types.void(array, types.intp), generate


@intrinsic
def _transpose_block(_: Any, source: Any, source_width: Any, target: Any, target_width: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        pointer, half = ir.VectorType(ir.FloatType(), BLOCK).as_pointer(), BLOCK // 2

        def rows(kind: Any, array: Any, width: Any) -> list[Any]:
            starts = (builder.mul(width, width.type(row)) for row in range(BLOCK))
            return [builder.bitcast(_address(context, builder, kind, array, start), pointer) for start in starts]

        def interleave(first: Any, second: Any, start: int) -> Any:
            places = [start + index // 2 + BLOCK * (index % 2) for index in range(BLOCK)]
            return builder.shuffle_vector(first, second, ir.VectorType(_INT, BLOCK)(places))

        vectors = [builder.load(row, align=4) for row in rows(source, *values[:2])]
        for _ in range(BLOCK.bit_length() - 1):  # So many perfect shuffles are a transposition.
            vectors = [interleave(vectors[row], vectors[row + half], at) for row in range(half) for at in (0, half)]
        for vector, row in zip(vectors, rows(target, *values[2:]), strict=True):
            builder.store(vector, row, align=4)

    return types.void(source, types.intp, target, types.intp), generate


overload(prefetch, strict=False)(lambda array, index: lambda array, index: _prefetch(array, index))
overload(transpose_block, strict=False)(lambda a, b, c, d: lambda a, b, c, d: _transpose_block(a, b, c, d))
