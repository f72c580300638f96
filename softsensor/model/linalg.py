"""Linear algebra. LAPACK's last bits depend on the number of threads, and replay must equal live."""

from typing import Any

import numpy as np
from numba.np.arrayobj import populate_array

from softsensor.model.part import entry_point, internal
from softsensor.state import Floats
from softsensor.svm.native.simd import LANES, fill, intrinsic, load, natural, plus_product, store, total

_BLOCK = 200  # up to this size a matrix stays in the cache, and the loops here beat numpy's products
_ROWS = 4  # that are worked on together: their sums fill half of AVX2's registers


@entry_point
def dot(left: Floats, right: Floats) -> float:
    """As far as the left goes. numba's own would need SciPy."""
    whole, sums = len(left) // LANES * LANES, fill(0.0)
    for j in range(0, whole, LANES):
        sums = plus_product(sums, load(left, j), load(right, j))
    summed: float = total(sums)
    for j in range(whole, len(left)):
        summed += left[natural(j)] * right[natural(j)]
    return summed


@internal
def add_scaled(values: Floats, kept: float, others: Floats, factor: float) -> None:
    """values = kept * values + factor * others, as far as the values go."""
    whole = len(values) // LANES * LANES
    for j in range(0, whole, LANES):
        store(values, j, load(values, j) * kept + load(others, j) * factor)
    for j in range(whole, len(values)):
        values[natural(j)] = values[natural(j)] * kept + others[natural(j)] * factor


@internal
def copy(source: Floats, destination: Floats) -> None:
    """Into its start. numba's own assignment to a slice allocates."""
    for j in range(len(source)):
        destination[j] = source[j]


@intrinsic
def flat(typing: Any, matrix: Any) -> Any:
    """A view of a C-contiguous array's rows, end to end. Without reference counts, no function can return one."""
    kind = matrix.copy(ndim=1)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole, row = context.make_array(matrix)(context, builder, values[0]), context.make_array(kind)(context, builder)
        populate_array(row, whole.data, [whole.nitems], [whole.itemsize], whole.itemsize, meminfo=None)
        return row._getvalue()

    return kind(matrix), generate


@internal
def median_low(values: Floats) -> float:
    """Of a few values, which it leaves in their order."""
    for value in values:
        below = above = 0
        for other in values:
            below, above = below + (other < value), above + (other > value)
        if below <= (len(values) - 1) // 2 and above <= len(values) // 2:
            return float(value)
    return np.nan


def inverse_factor(matrix: Floats) -> Floats:
    """By Cholesky's method, the inverse of the lower triangular L for which L L' is the matrix.

    Only the lower triangle is read.
    """
    size = len(matrix)
    if size <= _BLOCK:
        padded = -(-size // LANES) * LANES
        inverse, transposed = np.zeros((padded, padded)), np.zeros((padded, padded))
        _invert(np.ascontiguousarray(matrix), inverse, transposed, *np.zeros((2, _ROWS, padded)))
        return np.ascontiguousarray(inverse[:size, :size])
    inverse, head, tail = np.zeros((size, size)), slice(size // 2), slice(size // 2, None)
    inverse[head, head] = inverse_factor(matrix[head, head])
    below = matrix[tail, head] @ inverse[head, head].T
    inverse[tail, tail] = inverse_factor(matrix[tail, tail] - below @ below.T)
    inverse[tail, head] = -inverse[tail, tail] @ (below @ inverse[head, head])
    return inverse


@entry_point
def _invert(matrix: Floats, inverse: Floats, transposed: Floats, rows: Floats, projections: Floats) -> None:
    """Each row is a unit vector less its projections on those before. Those on earlier groups are matrix products."""
    for first in range(0, len(matrix), _ROWS):
        count, group = min(_ROWS, len(matrix) - first), inverse[first : first + _ROWS]
        for row in range(count):
            copy(matrix[first + row, :first], rows[row])
        for column in range(0, first, LANES):
            _multiply(rows, transposed, projections, column, 0, min(column + LANES, first), 1.0)
        for column in range(0, first, LANES):
            _multiply(projections, inverse, group, column, column, first, -1.0)
        for i in range(first, first + count):
            known = projections[i - first, :first]
            pivot = matrix[i, i] - dot(known, known)
            for j in range(first, i):
                projection = dot(inverse[j, : j + 1], matrix[i])
                pivot -= projection * projection
                add_scaled(inverse[i, : j + 1], 1.0, inverse[j], -projection)
            inverse[i, i] = 1.0
            scale = 1 / np.sqrt(max(pivot, 1e-12 * matrix[i, i]))  # rounding may leave a singular matrix no pivot
            for j in range(i + 1):
                inverse[i, j] = transposed[j, i] = inverse[i, j] * scale


@internal
def _multiply(left: Floats, right: Floats, product: Floats, column: int, start: int, stop: int, sign: float) -> None:
    """Four rows and LANES columns of sign * left[:, start:stop] @ right[start:stop]."""
    a = b = c = d = fill(0.0)
    for inner in range(start, stop):
        k, lanes = natural(inner), load(right, (inner, column))
        a, b = plus_product(a, lanes, left[0, k]), plus_product(b, lanes, left[1, k])
        c, d = plus_product(c, lanes, left[2, k]), plus_product(d, lanes, left[3, k])
    store(product, (0, column), a * sign)
    store(product, (1, column), b * sign)
    store(product, (2, column), c * sign)
    store(product, (3, column), d * sign)
