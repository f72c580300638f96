"""A C struct of numbers, arrays and other structs, which Python and compiled code share.

Compiled code receives only its address, so a call costs the same however much it holds. A struct's compiled methods
are called in the same way from either side.
"""

import ctypes
import functools
from typing import Annotated, Any, ClassVar, NoReturn, TypeAlias, get_args, get_origin, get_type_hints

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    is_jitted,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from softsensor.state import Flags, Floats, Ints

Matrix: TypeAlias = Annotated[Floats, 2]  # the number of dimensions
Matrices: TypeAlias = Annotated[Floats, 3]
IntMatrix: TypeAlias = Annotated[Ints, 2]
SingleMatrix: TypeAlias = Annotated[NDArray[np.float32], 2]

_WORD = ir.IntType(64)
_SCALARS = {
    int: (types.int64, ctypes.c_int64),
    float: (types.float64, ctypes.c_double),
    bool: (types.boolean, ctypes.c_bool),
}
_ARRAYS = {
    Floats: types.float64[::1],
    Ints: types.int64[::1],
    Flags: types.boolean[::1],
    Matrix: types.float64[:, ::1],
    Matrices: types.float64[:, :, ::1],
    IntMatrix: types.int64[:, ::1],
    SingleMatrix: types.float32[:, ::1],
}


class Struct(ctypes.Structure):
    """Subclasses annotate their fields and call `lay_out` once. Compiled code sees whatever is assigned to a field.

    A field is a number, an array, a struct or a list of structs. An array must be C-contiguous.
    """

    compiled_type: ClassVar[Any]

    @functools.cached_property
    def address(self) -> int:
        return ctypes.addressof(self)

    def hold(self, name: str, array: Any, address: int = 0) -> None:
        """Assign an array unchecked. A known address saves asking numpy."""
        vars(self)[name] = array
        setattr(self, f"{name}_layout", (address or array.ctypes.data, *array.shape))

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a copy of a {type(self).__name__} would point into the original: take a snapshot")


class _PointerField:
    """A field that points at an object, which it keeps alive. With no `__get__`, Python reads it at full speed."""

    def __init__(self, name: str, kind: Any) -> None:
        self._name, self._kind = name, kind

    def __set__(self, struct: Struct, value: Any) -> None:
        name, kind = self._name, self._kind
        if isinstance(kind, _StructType):
            setattr(struct, f"{name}_layout", (value.address,))
        elif isinstance(kind.dtype, _StructType):
            addresses = vars(struct)[f"{name}_addresses"] = np.array([item.address for item in value], np.int64)
            struct.hold(name, addresses)
        elif (
            value.dtype.type is np.dtype(str(kind.dtype)).type and value.ndim == kind.ndim and value.flags.c_contiguous
        ):
            struct.hold(name, value)
        else:
            raise TypeError(f"{type(struct).__name__}.{name} must be an {kind}")
        vars(struct)[name] = value


class _StructType(types.Type):  # type: ignore[misc]
    def __init__(self, struct: type[Struct], fields: dict[str, tuple[int, Any]]) -> None:
        self.struct, self.fields = struct, fields  # the byte offset and numba type of each field
        super().__init__(f"{struct.__module__}.{struct.__name__}")


class _MethodType(types.Callable):  # type: ignore[misc]
    """A compiled method that is bound to a struct. Its value is the struct's address."""

    def __init__(self, owner: _StructType, name: str) -> None:
        self._owner, self._function = owner, types.Dispatcher(getattr(owner.struct, name))
        super().__init__(f"{owner}.{name}")

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        plain = (self._owner, *map(types.unliteral, arguments))  # or each constant would be compiled for anew
        return self._function.get_call_type(context, plain, keywords).as_method()

    def get_call_signatures(self) -> Any:
        return self._function.get_call_signatures()

    def get_impl_key(self, signature: Any) -> Any:
        return self._function.get_impl_key(signature)


def lay_out(struct: type[Struct]) -> Any:
    """Fix the layout from the annotations, and return the compiled function that turns an address into the struct."""
    hints = get_type_hints(struct, include_extras=True)
    kinds = {name: _kind_of(hint) for name, hint in hints.items() if get_origin(hint) is not ClassVar}
    c_fields: dict[str, tuple[str, Any]] = {}
    for name, kind in kinds.items():
        if hints[name] in _SCALARS:
            c_fields[name] = name, _SCALARS[hints[name]][1]
        else:
            c_fields[name] = f"{name}_layout", ctypes.c_int64 * (1 + getattr(kind, "ndim", 0))
            setattr(struct, name, _PointerField(name, kind))
    struct._fields_ = list(c_fields.values())
    fields = {name: (getattr(struct, c_fields[name][0]).offset, kind) for name, kind in kinds.items()}
    own = struct.compiled_type = _StructType(struct, fields)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(own))

    return intrinsic(lambda typing, address: (own(types.int64), generate))


def _kind_of(hint: Any) -> Any:
    if get_origin(hint) is list:
        return types.Array(get_args(hint)[0].compiled_type, 1, "C")
    if hint in _ARRAYS:
        return _ARRAYS[hint]
    return _SCALARS[hint][0] if hint in _SCALARS else hint.compiled_type


register_model(_StructType)(models.OpaqueModel)
register_model(_MethodType)(models.OpaqueModel)
typeof_impl.register(Struct)(lambda struct, context: struct.compiled_type)


@unbox(_StructType)  # type: ignore[untyped-decorator]
def _from_python(struct: _StructType, value: Any, call: Any) -> Any:
    number = call.pyapi.object_getattr_string(value, "address")
    address = call.pyapi.long_as_voidptr(number)
    call.pyapi.decref(number)
    return NativeValue(address)


@infer_getattr
class _AttributeTypes(AttributeTemplate):  # type: ignore[misc]
    key = _StructType

    def generic_resolve(self, struct: _StructType, name: str) -> Any:
        if name in struct.fields:
            return struct.fields[name][1]
        return _MethodType(struct, name) if is_jitted(getattr(struct.struct, name, None)) else None


def _pointer(builder: Any, base: Any, offset: int, kind: Any) -> Any:
    return builder.bitcast(builder.gep(base, [_WORD(offset)]), kind.as_pointer())


@lower_getattr_generic(_StructType)  # type: ignore[untyped-decorator]
def _get_attribute(context: Any, builder: Any, struct: _StructType, base: Any, name: str) -> Any:
    if name not in struct.fields:
        return base
    offset, kind = struct.fields[name]
    if not isinstance(kind, types.Array):
        return context.unpack_value(builder, kind, _pointer(builder, base, offset, context.get_data_type(kind)))
    array = context.make_array(kind)(context, builder)
    data = builder.load(_pointer(builder, base, offset, array.data.type))
    shape = [builder.load(_pointer(builder, base, offset + 8 * (1 + axis), _WORD)) for axis in range(kind.ndim)]
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(length, strides[0]))
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


@lower_setattr_generic(_StructType)  # type: ignore[untyped-decorator]
def _set_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    offset, kind = signature.args[0].fields[name]
    value = context.cast(builder, values[1], signature.args[1], kind)
    context.pack_value(builder, kind, value, _pointer(builder, values[0], offset, context.get_data_type(kind)))
