"""Short vectors of doubles for compiled code, which LLVM maps onto AVX-512, AVX2 or NEON.

Explicit vectors fix the order of every sum, so a value comes out the same wherever it is computed. Arithmetic
operators work lane by lane, and a scalar operand stands for itself in every lane.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

# One cache line, and one AVX-512 register.
LANES = 8
# Four vectors side by side hide the latency of a multiply-add.
TILE = 32

Vector: TypeAlias = Any

# An intrinsic is written for the operands' types, and called with their values.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector{width}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(_DOUBLE, kind.width))


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes))


def _spread(builder: Any, value: Any, width: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    single = builder.insert_element(ir.Constant(ir.VectorType(_DOUBLE, 1), None), value, _INT32(0))
    return _shuffle(builder, single, [0] * width)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"{name}.v{kind.count}f64"), vectors)


def _lanewise(emit: Callable[..., Any], *operands: Any) -> Any:
    """The signature and code of an operation on vectors and scalars; None when no operand is a vector."""
    vector = next((operand for operand in operands if isinstance(operand, VectorType)), None)
    if vector is None:
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_spread(builder, value, vector.width) for value in values))

    return vector(*(vector if isinstance(operand, VectorType) else types.float64 for operand in operands)), generate


def _define_operator(function: Any, emit: Callable[..., Any]) -> None:
    def result_type(left: Any, right: Any) -> Any:
        operation = _lanewise(emit, left, right)
        return operation and operation[0]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _lanewise(emit, *signature.args)[1](context, builder, signature, values)

    type_callable(function)(lambda context: result_type)
    for operands in ((VectorType, VectorType), (VectorType, types.Float), (types.Float, VectorType)):
        lower_builtin(function, *operands)(generate)


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


def _emit_larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _emit_smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@intrinsic
def plus_product(typing: Any, base: Any, a: Any, b: Any) -> Any:
    """base + a * b, fused where the processor can."""
    return _lanewise(lambda builder, base, a, b: _call(builder, "llvm.fmuladd", a, b, base), base, a, b)


@intrinsic
def minus_product(typing: Any, base: Any, a: Any, b: Any) -> Any:
    """base - a * b, fused where the processor can."""
    return _lanewise(lambda builder, base, a, b: _call(builder, "llvm.fmuladd", builder.fneg(a), b, base), base, a, b)


@intrinsic
def larger(typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(_emit_larger, a, b)


@intrinsic
def smaller(typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(_emit_smaller, a, b)


@intrinsic
def magnitude(typing: Any, a: Any) -> Any:
    return _lanewise(lambda builder, a: _call(builder, "llvm.fabs", a), a)


@intrinsic
def square_root(typing: Any, a: Any) -> Any:
    return _lanewise(lambda builder, a: _call(builder, "llvm.sqrt", a), a)


@intrinsic
def where_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b, and `otherwise` in the rest, also where either is NaN."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _lanewise(emit, a, b, then, otherwise)


@intrinsic
def low_bits_as_exponent(typing: Any, a: Any) -> Any:
    """The doubles whose sign and exponent fields are the lowest twelve bits of `a`."""

    def emit(builder: Any, a: Any) -> Any:
        integers = ir.VectorType(_INT64, a.type.count)
        shifted = builder.shl(builder.bitcast(a, integers), ir.Constant(integers, [52] * a.type.count))
        return builder.bitcast(shifted, a.type)

    return _lanewise(emit, a)


def _reduction(combine: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while half := vector.type.count // 2:
            lanes = list(range(2 * half))
            vector = combine(builder, _shuffle(builder, vector, lanes[:half]), _shuffle(builder, vector, lanes[half:]))
        return builder.extract_element(vector, _INT32(0))

    return intrinsic(lambda typing, vector: (types.float64(vector), generate))


total = _reduction(ir.IRBuilder.fadd)
largest = _reduction(_emit_larger)
smallest = _reduction(_emit_smaller)


@intrinsic
def lane(typing: Any, vector: Any, index: Any) -> Any:
    return types.float64(vector, types.intp), lambda context, builder, _, values: builder.extract_element(*values)


@intrinsic
def natural(typing: Any, index: Any) -> Any:
    """An index that is never negative, which spares the test for counting from the end."""
    return types.uintp(types.intp), lambda context, builder, _, values: values[0]


def _filler(width: int) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(builder, values[0], width)

    return intrinsic(lambda typing, value: (VectorType(width)(types.float64), generate))


fill = _filler(LANES)
fill_tile = _filler(TILE)


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """0, 1, 2 and so on."""
    numbers = ir.Constant(ir.VectorType(_DOUBLE, LANES), [float(number) for number in range(LANES)])
    return VectorType(LANES)(), lambda *_: numbers


def stack_array(length: int) -> Any:
    """A function that gives its caller an array of its own, uncleared, which lasts until the caller returns."""
    kind = types.float64[::1]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, size = context.make_array(kind)(context, builder), _INT64(8)
        data = cgutils.alloca_once(builder, _DOUBLE, size=length)
        data.align = 8 * LANES
        populate_array(array, data=data, shape=[_INT64(length)], strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()

    return intrinsic(lambda typing: (kind(), generate))


def _address(context: Any, builder: Any, signature: Any, values: Any, width: int) -> Any:
    """Where `width` doubles start in an array. Under NUMBA_BOUNDSCHECK, both their ends are checked."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    first = cgutils.unpack_tuple(builder, values[1]) if kind.ndim > 1 else [values[1]]
    if context.enable_boundscheck:
        last = [*first[:-1], builder.add(first[-1], _INT64(width - 1))]
        for index in (first, last):
            cgutils.get_item_pointer(context, builder, kind, array, index, boundscheck=True)
    start = cgutils.get_item_pointer(context, builder, kind, array, first)
    return builder.bitcast(start, ir.VectorType(_DOUBLE, width).as_pointer())


def _index_type(array: Any) -> Any:
    return types.UniTuple(types.intp, array.ndim) if array.ndim > 1 else types.intp


def _loader(width: int) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, width), align=8)

    return intrinsic(lambda typing, array, index: (VectorType(width)(array, _index_type(array)), generate))


load = _loader(LANES)
load_tile = _loader(TILE)


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, vector.width), align=8)

    return types.void(array, _index_type(array), vector), generate


@intrinsic
def exchange(typing: Any, array: Any, value: Any) -> Any:
    """Replace an integer array's first entry, and return the old one, as one step among threads."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw(
            "xchg", context.make_array(array)(context, builder, values[0]).data, values[1], "acq_rel"
        )

    return types.int64(array, types.int64), generate
