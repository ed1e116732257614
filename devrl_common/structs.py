"""Objects that Python and compiled code can both hold, so that one function can run either way.

A `Struct` is a namespace. A `Kernel` is a compiled function that is called by its address. Calling it the usual way
would copy its code into every caller, and compile it again there.
"""

import ctypes
import operator
import weakref
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, wraps
from typing import Any, ClassVar

import numba
from numba import types
from numba.core import cgutils
from numba.core.runtime import _nrt_python  # type: ignore[attr-defined]
from numba.experimental import structref
from numba.extending import NativeValue, intrinsic, models, overload, overload_method, register_model, unbox

from devrl_common.compiling import INLINED, no_garbage_collection
from devrl_common.kernel_cache import JIT_IS_DISABLED, cached_kernel


class StructType(types.StructRef):
    """Numba's type of a `Struct`. Each subclass can be given methods of its own, with `compile_methods`."""

    def __init_subclass__(cls) -> None:
        register_model(cls)(_BorrowedModel)
        structref.define_attributes(cls)
        unbox(cls)(_unbox_struct)


class _BorrowedModel(models.StructRefModel):
    """Python owns a struct and what it was given, so compiled code counts no references to them.

    Numba would do so at each read of a field, atomically, which costs more than a small network's arithmetic.
    """

    def traverse(self, builder: Any) -> list[Any]:
        return []


def _unbox_address(_: types.Type, value: Any, context: Any) -> NativeValue:
    address = context.pyapi.object_getattr_string(value, "address")
    pointer = context.pyapi.long_as_voidptr(address)
    context.pyapi.decref(address)
    return NativeValue(pointer)


def _unbox_struct(kind: StructType, value: Any, context: Any) -> NativeValue:
    struct = context.context.make_helper(context.builder, kind)
    struct.meminfo = _unbox_address(kind, value, context).value
    return NativeValue(struct._getvalue())


class PlainStructType(StructType):
    pass


class Struct:
    """Compiled code sees the fields that Numba has a type for, and shares their arrays with Python.

    Neither side sees the other assign to a field: change an array in place, or use `set`.
    """

    numba_class: ClassVar[type[StructType]] = PlainStructType

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)
        self._field_names = tuple(fields)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"there is no {name!r} here, only: {', '.join(vars(self).get('_field_names', ()))}")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("address", "_lent", "_numba_type_")}

    def set(self, name: str, value: Any) -> bool:
        """Assign a field on both sides. False if only a new struct can hold it: Numba may give it another type."""
        if type(value) is not type(getattr(self, name)) or not isinstance(value, int | float | str | None):
            return False
        setattr(self, name, value)
        if "address" in vars(self):
            _refill(self, self._lend())
        return True

    @cached_property
    def address(self) -> int:
        """What `Kernel.by_address` takes in this struct's place. It is valid while this object lives."""
        address = _allocate(self._numba_type_, self._lend())
        weakref.finalize(self, _release, ctypes.c_void_p(address)).atexit = False
        return address

    @cached_property
    def _numba_type_(self) -> StructType:
        fields = []
        for name in self._field_names:
            value = getattr(self, name)
            with suppress(ValueError):  # Numba has no type for it.
                kind = numba.typeof(_Text(value) if isinstance(value, str) else value)
                if not isinstance(kind, types.List | types.Set | types.Callable):  # It would take a copy.
                    fields.append((name, kind))
        return self.numba_class(fields)

    def _lend(self) -> tuple[Any, ...]:
        values = (getattr(self, name) for name in self._numba_type_.field_dict)
        self._lent = tuple(_Text(value) if isinstance(value, str) else value for value in values)
        return self._lent


_release = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(_nrt_python.c_helpers["MemInfo_release"])


def compile_methods(cls: type[Struct], *names: str) -> None:
    """Let compiled code call these methods of a struct. Their Python is what is compiled."""
    for name in names:
        method = getattr(cls, name)
        overload_method(cls.numba_class, name, strict=False, jit_options=INLINED)(_always(method))


def _always(implementation: Callable[..., Any]) -> Callable[..., Any]:
    """What Numba asks for an implementation. It must have the same signature."""
    return wraps(implementation)(lambda *types, **named_types: implementation)


class Kernel:
    """A compiled function, fixed to the types of ``arguments``. Both Python and compiled code use its ``call``.

    From Python, nothing checks those types, which is most of the cost of an ordinary call.
    """

    def __init__(self, function: Any, *arguments: Any) -> None:
        self.call: Callable[..., Any] = function
        if not JIT_IS_DISABLED:
            kinds = tuple(map(numba.typeof, arguments))
            with no_garbage_collection():
                self.call = function.compile(kinds)
            self._result = result = function.overloads[kinds]
            self.address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
            self.return_type, self._numba_type_ = result.signature.return_type, _KernelType(result.signature)

    def by_address(self) -> Kernel:
        """For compiled code, which then passes the first argument, a struct of any type, as its ``address``."""
        other, signature = object.__new__(Kernel), self._result.signature
        vars(other).update(vars(self), _numba_type_=_KernelType(signature.return_type(types.intp, *signature.args[1:])))
        return other


class _KernelType(types.Type):
    def __init__(self, signature: Any) -> None:
        self.signature = signature
        super().__init__(f"kernel[{signature}]")


class _TextType(types.Type):
    """Text that can only be compared with a literal. Numba's own strings take seconds to compile."""


class _Text:
    _numba_type_ = _TextType("text")

    def __init__(self, text: str) -> None:
        self.address = zlib.crc32(text.encode())  # It stands for the text as an address does for a kernel.


for _kind in (_KernelType, _TextType):
    register_model(_kind)(models.OpaqueModel)
    unbox(_kind)(_unbox_address)


@intrinsic
def _address_of(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pointer = builder.extract_value(arguments[0], 0) if isinstance(value, StructType) else arguments[0]
        return builder.ptrtoint(pointer, context.get_value_type(types.intp))

    return types.intp(value), generate


def _compare_text(compare: Callable[[Any, Any], bool]) -> None:
    @overload(compare, prefer_literal=True, strict=False)
    def _(text: Any, literal: Any) -> Any:
        if isinstance(text, types.NoneType) and isinstance(literal, types.StringLiteral):  # It may be text or None.
            return lambda text, literal: compare(0, 1)
        if isinstance(text, _TextType) and isinstance(literal, types.StringLiteral):
            code = _Text(literal.literal_value).address
            return lambda text, literal: compare(_address_of(text), code)
        return None


_compare_text(operator.eq)
_compare_text(operator.ne)


@intrinsic
def _call(_: Any, kernel: Any, arguments: Any) -> Any:
    signature = kernel.signature

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        given = zip(cgutils.unpack_tuple(builder, values[1]), arguments, signature.args, strict=True)
        cast = [context.cast(builder, value, kind, wanted) for value, kind, wanted in given]
        kind = context.call_conv.get_function_type(signature.return_type, signature.args)
        function = builder.bitcast(values[0], kind.as_pointer())
        status, result = context.call_conv.call_function(builder, function, signature.return_type, signature.args, cast)
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return result

    return signature.return_type(kernel, arguments), generate


@overload_method(_KernelType, "call", strict=False)
def _(kernel: Any, *arguments: Any) -> Any:
    return lambda kernel, *arguments: _call(kernel, arguments)


def _borrowed(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """The value with no owner, which is how Numba marks memory that is somebody else's."""
    if isinstance(kind, types.Tuple | types.UniTuple | types.NamedTuple | types.NamedUniTuple):
        items = zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
        return context.make_tuple(builder, kind, [_borrowed(context, builder, *item) for item in items])
    if isinstance(kind, types.Array | types.NumPyRandomGeneratorType):
        parts = context.make_helper(builder, kind, value)
        parts.meminfo = cgutils.get_null_value(parts.meminfo.type)
        return parts._getvalue()
    context.nrt.incref(builder, kind, value)
    return value


@intrinsic
def _fill(_: Any, struct: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        fields = structref._Utils(context, builder, struct).get_data_struct(arguments[0])
        for (name, kind), value in zip(
            struct.field_dict.items(), cgutils.unpack_tuple(builder, arguments[1]), strict=True
        ):
            context.nrt.decref(builder, kind, getattr(fields, name))
            setattr(fields, name, _borrowed(context, builder, kind, value))

    return types.void(struct, values), generate


@cached_kernel
def _allocate(kind: Any, values: tuple[Any, ...]) -> int:
    struct = structref.new(kind)
    _fill(struct, values)
    return _address_of(struct)


@cached_kernel
def _refill(struct: Any, values: tuple[Any, ...]) -> None:
    _fill(struct, values)
