"""Kernel values, a tile of held samples at a time, and the cache of kernel rows.

K[s, t] is the same to the last bit whether it is computed in row s or in row t, so a restored model, which
recomputes its rows, continues exactly as the original does.
"""

import math

import numba

from softsensor.state import Floats
from softsensor.svm.native import internal
from softsensor.svm.native.simd import (
    LANES,
    TILE,
    Vector,
    fill,
    fill_tile,
    larger,
    load,
    load_tile,
    low_bits_as_exponent,
    minus_product,
    natural,
    plus_product,
    smaller,
    square_root,
    stack_array,
    store,
    total,
    where_less,
)
from softsensor.svm.native.workspace import COMPOSITE, LINEAR, NONE, POLY, RBF, SIGMOID, Workspace

# No kernel value, target or squared norm may exceed this, so that no sum of products overflows.
LARGEST = 1e100

SHAPES = ("linear", "rbf", "matern12", "matern32", "matern52")
_DOT, _GAUSSIAN, _MATERN_12, _MATERN_32, _MATERN_52 = range(len(SHAPES))
# The parts' values lie on the stack, so that threads can share a model.
MOST_PARTS = 32
_part_values, _part_tiles = stack_array(MOST_PARTS), stack_array(MOST_PARTS * TILE)

_LOG2_E = 1 / math.log(2)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds to an integer and leaves it, with the exponent's bias, in the lowest bits.
_ROUNDER = 1.5 * 2**52 + 1023
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
# exp(-80) is 2e-35. Smaller values become zero, since their products would be slow subnormal numbers.
_EXP_RANGE = 80.0


@internal
def _exp(x: Vector) -> Vector:
    """exp(x) = 2^n exp(r) with |r| <= ln(2) / 2, to about one unit in the last place."""
    bounded = smaller(larger(x, -_EXP_RANGE), _EXP_RANGE)
    rounded = plus_product(_ROUNDER, bounded, _LOG2_E)
    n = rounded - _ROUNDER
    r = minus_product(minus_product(bounded, n, _LN2_HIGH), n, _LN2_LOW)
    series = fill_tile(_TAYLOR[0])
    for power in range(1, len(_TAYLOR)):
        series = plus_product(_TAYLOR[power], series, r)
    return where_less(x, -_EXP_RANGE, 0.0, series * low_bits_as_exponent(rounded))


@internal
def _plus_squared_gap(summed: Vector, held: Vector, value: float, scale: float) -> Vector:
    # The scale multiplies last, which keeps the sum symmetric and the difference of two large times exact.
    return plus_product(summed, (held - value) * (held - value), scale)


@internal
def _sum_columns(w: Workspace, part: int, x: Floats, first: int, sums: Floats) -> None:
    """Put a part's dot products or squared distances in `sums`. As one tile they would not fit AVX2's registers."""
    inputs, columns, scales = w.inputs, w.part_columns, w.part_scales
    a = b = c = d = fill(0.0)
    if w.part_shape[part] == _DOT:
        for entry in range(w.part_start[part], w.part_start[part + 1]):
            column = columns[natural(entry)]
            row, value, scale = first + column, x[natural(column)], scales[natural(entry)]
            a = plus_product(a, load(inputs, (row, 0)) * value, scale)
            b = plus_product(b, load(inputs, (row, LANES)) * value, scale)
            c = plus_product(c, load(inputs, (row, 2 * LANES)) * value, scale)
            d = plus_product(d, load(inputs, (row, 3 * LANES)) * value, scale)
    else:
        for entry in range(w.part_start[part], w.part_start[part + 1]):
            column = columns[natural(entry)]
            row, value, scale = first + column, x[natural(column)], scales[natural(entry)]
            a = _plus_squared_gap(a, load(inputs, (row, 0)), value, scale)
            b = _plus_squared_gap(b, load(inputs, (row, LANES)), value, scale)
            c = _plus_squared_gap(c, load(inputs, (row, 2 * LANES)), value, scale)
            d = _plus_squared_gap(d, load(inputs, (row, 3 * LANES)), value, scale)
    store(sums, part * TILE, a)
    store(sums, part * TILE + LANES, b)
    store(sums, part * TILE + 2 * LANES, c)
    store(sums, part * TILE + 3 * LANES, d)


@internal
def _shaped(shape: int, summed: Vector) -> Vector:
    if shape == _DOT:
        return summed
    if shape == _GAUSSIAN:
        return _exp(summed * -0.5)
    r = square_root(summed * (1.0 if shape == _MATERN_12 else 3.0 if shape == _MATERN_32 else 5.0))
    decay = _exp(r * -1.0)
    if shape == _MATERN_12:
        return decay
    return decay * plus_product(r + 1.0, summed, 0.0 if shape == _MATERN_32 else 5 / 3)


@internal
def _composite_tile(w: Workspace, x: Floats, first: int) -> Vector:
    values, summed = _part_tiles(), fill_tile(0.0)
    for part in range(len(w.part_shape)):
        _sum_columns(w, part, x, first, values)
        store(values, part * TILE, _shaped(w.part_shape[part], load_tile(values, part * TILE)))
    for term in range(len(w.term_size)):
        product = fill_tile(w.term_size[term])
        for entry in range(w.term_start[term], w.term_start[term + 1]):
            product = product * load_tile(values, w.term_parts[entry] * TILE)
        summed = summed + product
    return summed


@internal
def _composite_with_itself(w: Workspace, x: Floats) -> float:
    values, summed = _part_values(), 0.0
    for part in range(len(w.part_shape)):
        value = 1.0
        if w.part_shape[part] == _DOT:
            value = 0.0
            for entry in range(w.part_start[part], w.part_start[part + 1]):
                value += x[w.part_columns[entry]] ** 2 * w.part_scales[entry]
        values[part] = value
    for term in range(len(w.term_size)):
        product = w.term_size[term]
        for entry in range(w.term_start[term], w.term_start[term + 1]):
            product *= values[w.term_parts[entry]]
        summed += product
    return summed


@internal
def kernel_tile(w: Workspace, x: Floats, start: int) -> Vector:
    """The kernel between x and the TILE slots from `start`."""
    inputs, first = w.inputs, start // TILE * w.features
    if w.kernel == COMPOSITE:
        return _composite_tile(w, x, first)
    summed = fill_tile(0.0)
    if w.kernel == RBF:
        for feature in range(w.features):
            gap = load_tile(inputs, (first + feature, 0)) - x[feature]
            summed = plus_product(summed, gap, gap)
        return _exp(summed * -w.gamma)
    if w.kernel == LINEAR:
        for feature in range(w.features):
            origin = w.origin[feature]
            summed = plus_product(summed, load_tile(inputs, (first + feature, 0)) - origin, x[feature] - origin)
        return summed
    for feature in range(w.features):
        summed = plus_product(summed, load_tile(inputs, (first + feature, 0)), x[feature])
    base = plus_product(w.coef0, summed, w.gamma)
    if w.kernel == POLY:
        power = fill_tile(1.0)
        for _ in range(w.degree):
            power = power * base
        return power
    return 1.0 - 2.0 / (_exp(base + base) + 1.0)


@internal
def _squared_norm(x: Floats) -> float:
    summed = 0.0
    for feature in range(len(x)):
        summed += x[feature] * x[feature]
    return summed


@internal
def kernel_with_itself(w: Workspace, x: Floats) -> float:
    """k(x, x), though not to the last bit."""
    if w.kernel == COMPOSITE:
        return _composite_with_itself(w, x)
    if w.kernel == RBF:
        return 1.0
    if w.kernel == LINEAR:
        summed = 0.0
        for feature in range(len(x)):
            summed += (x[feature] - w.origin[feature]) * (x[feature] - w.origin[feature])
        return summed
    base = w.gamma * _squared_norm(x) + w.coef0
    return math.pow(base, w.degree) if w.kernel == POLY else math.tanh(base)


@internal
def reach_of(w: Workspace, x: Floats) -> float:
    """A number such that |k(x, z)| <= reach(x) * reach(z); NaN for an x that cannot be computed with."""
    if len(x) != w.features:
        return math.nan
    squared_norm = _squared_norm(x)
    if w.kernel == POLY:
        reach = math.pow(w.gamma * squared_norm + abs(w.coef0), w.degree / 2)
    else:
        reach = 1.0 if w.kernel == SIGMOID else math.sqrt(kernel_with_itself(w, x))
    return reach if squared_norm <= LARGEST and (w.kernel == LINEAR or reach * reach <= LARGEST) else math.nan


@internal
def noise_of(w: Workspace, slot: int) -> float:
    """What K[slot, slot] holds beyond the kernel. A sample that counts twice has half the noise, as two copies do."""
    return float(min(w.white / w.sample_weight[slot], LARGEST)) if w.sample_weight[slot] > 0.0 else 0.0


@internal
def expansion(w: Workspace, x: Floats) -> float:
    """The model's output at x, without the bias."""
    summed = fill_tile(0.0)
    for start in range(0, w.extent, TILE):
        summed = plus_product(summed, kernel_tile(w, x, start), load_tile(w.weight, start))
    return float(total(summed))


@internal
def row_and_expansion(w: Workspace, x: Floats, row: Floats) -> float:
    """As `expansion`, and it leaves the kernel between x and each slot in `row`."""
    summed = fill_tile(0.0)
    for start in range(0, w.extent, TILE):
        kernel = kernel_tile(w, x, start)
        store(row, start, kernel)
        summed = plus_product(summed, kernel, load_tile(w.weight, start))
    return float(total(summed))


@internal
def fetch_point(w: Workspace, slot: int) -> None:
    for feature in range(w.features):
        w.point[feature] = w.inputs[slot // TILE * w.features + feature, slot % TILE]


@internal
def rows_to_keep(w: Workspace, members: int) -> int:
    """Beside a large margin set, the other samples' rows are wanted often, and at most double the memory."""
    return min(members + w.spare_rows + (members if 3 * members > w.held else 0), w.extent)


@internal
def _claim_row(w: Workspace) -> int:
    """A new row while the cache is small, otherwise the next one in turn that the margin set does not need."""
    if w.rows_used < rows_to_keep(w, w.size):
        w.rows_used += 1
        return w.rows_used - 1
    while True:
        row = w.next_eviction
        w.next_eviction = (row + 1) % w.rows_used
        owner = w.row_owner[row]
        if not w.in_margin[owner]:
            w.row_of[owner] = NONE
            return row


@internal
def compute_row(w: Workspace, slot: int, was_predicted: bool) -> int:
    """Put the slot's kernel row in the cache, and say where. `predicted_row` lacks only the slot's own tile."""
    if w.row_of[slot] == NONE:
        w.row_of[slot] = _claim_row(w)
    row, rows, point = w.row_of[slot], w.rows, w.point
    fetch_point(w, slot)
    w.row_owner[row] = slot
    for start in range(0, w.extent, TILE):
        is_known = was_predicted and not start <= slot < start + TILE
        store(rows, (row, start), load_tile(w.predicted_row, start) if is_known else kernel_tile(w, point, start))
    rows[row, slot] += noise_of(w, slot)
    return int(row)


@internal
def cached_row(w: Workspace, slot: int) -> int:
    return compute_row(w, slot, numba.boolean(False)) if w.row_of[slot] == NONE else int(w.row_of[slot])
