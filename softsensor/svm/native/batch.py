"""What Python calls for a whole window: fit it, rebuild the solver's state from the weights, or evaluate many rows."""

import math

from softsensor.state import Floats
from softsensor.svm.native import entry_point, internal
from softsensor.svm.native.active_set import optimise, worst_violator
from softsensor.svm.native.factor import measure_queued
from softsensor.svm.native.kernels import (
    cached_row,
    fetch_point,
    kernel_tile,
    kernel_with_itself,
    noise_of,
    reach_of,
    rows_to_keep,
)
from softsensor.svm.native.leap import aim_at_edge, leap
from softsensor.svm.native.margin import enrol, join
from softsensor.svm.native.residuals import (
    balance,
    bias_limits,
    recompute_errors,
    review_precision,
    set_band,
    set_weight,
)
from softsensor.svm.native.simd import (
    LANES,
    TILE,
    fill,
    fill_tile,
    lane_numbers,
    larger,
    largest,
    load,
    load_tile,
    minus_product,
    plus_product,
    smallest,
    store,
    total,
    where_less,
)
from softsensor.svm.native.workspace import Workspace, attach

# Below this share of its kernel value, a sample's distance from the margin set's flat is mostly rounding.
_DEPENDENT = 1e-11
# Stands in for a curvature of zero or less, as in LIBSVM.
_FLATTEST = 1e-12


@entry_point
def measure_reach(address: int, rows: Floats, reach: Floats) -> None:
    w = attach(address)
    for row in range(len(rows)):
        reach[row] = reach_of(w, rows[row])


@entry_point
def evaluate_rows(address: int, rows: Floats, values: Floats, sums: Floats) -> None:
    """A group of rows meets each tile while it is in the processor's cache. `sums` is zero, a tile for each of them."""
    w = attach(address)
    for first in range(0, len(rows), len(sums)):
        group = min(len(sums), len(rows) - first)
        for start in range(0, w.extent, TILE):
            for row in range(group):
                kernel = kernel_tile(w, rows[first + row], start)
                store(sums, (row, 0), plus_product(load_tile(sums, (row, 0)), kernel, load_tile(w.weight, start)))
        for row in range(group):
            usable = not math.isnan(reach_of(w, rows[first + row]))
            values[first + row] = total(load_tile(sums, (row, 0))) + w.bias if usable else math.nan
            store(sums, (row, 0), fill_tile(0.0))


@entry_point
def tabulate(address: int, rows: Floats, matrix: Floats) -> None:
    """The kernel between each row and each slot."""
    w = attach(address)
    for start in range(0, w.extent, TILE):
        for row in range(len(rows)):
            store(matrix, (row, start), kernel_tile(w, rows[row], start))


@entry_point
def compute_all_rows(address: int) -> None:
    """Fill an empty cache. By symmetry, and with each tile staying near the processor, it takes about half the time."""
    w = attach(address)
    rows = w.rows
    for start in range(0, w.extent, TILE):
        for slot in range(start, w.extent):
            fetch_point(w, slot)
            store(rows, (slot, start), kernel_tile(w, w.point, start))
            for other in range(start, min(start + TILE, slot)):
                rows[other, slot] = rows[slot, other]
    for slot in range(w.extent):
        w.row_of[slot] = w.row_owner[slot] = slot
        rows[slot, slot] += noise_of(w, slot)
    w.rows_used = w.extent


@internal
def _loose_weights(w: Workspace) -> int:
    """How many are strictly between limits, as the margin set's are."""
    floor, ceiling, loose = w.floor, w.ceiling, 0
    for slot in range(w.extent):
        loose += floor[slot] == ceiling[slot]
    return loose


@entry_point
def has_too_many_rows(address: int) -> bool:
    w = attach(address)
    return bool(w.rows_used > rows_to_keep(w, _loose_weights(w)))


@internal
def _best_partner(w: Workspace, rising: int, low: float) -> int:
    """The falling weight that lowers the objective most, to second order (Fan, Chen and Lin 2005)."""
    row, rows, error, floor, diagonal = cached_row(w, rising), w.rows, w.error, w.floor, w.diagonal
    own, best = diagonal[rising], fill(0.0)
    slots = best_slots = lane_numbers()
    for start in range(0, w.extent, LANES):
        gap = larger(low - (load(error, start) - load(floor, start)), 0.0)
        curvature = minus_product(load(diagonal, start) + own, load(rows, (row, start)), 2.0)
        gain = gap * gap / larger(curvature, _FLATTEST)
        best_slots = where_less(best, gain, slots, best_slots)
        best = larger(gain, best)
        slots = slots + LANES
    return int(smallest(where_less(best, largest(best), math.inf, best_slots)))


@internal
def _move_pair(w: Workspace, rising: int, falling: int, low: float) -> None:
    curvature = w.diagonal[rising] + w.diagonal[falling] - 2.0 * w.rows[cached_row(w, rising), falling]
    up, down, kinked = w.weight[rising], w.weight[falling], w.epsilon > 0.0
    most = 0.0 if kinked and up < 0.0 else w.upper[rising]
    least = 0.0 if kinked and down > 0.0 else w.lower[falling]
    gap = max(low - (w.error[falling] - w.floor[falling]), 0.0)
    step = min(gap / max(curvature, _FLATTEST), most - up, down - least)
    set_weight(w, rising, most if step == most - up else up + step)
    set_weight(w, falling, least if step == down - least else down - step)
    set_band(w, rising)
    set_band(w, falling)


@internal
def _factoring_is_cheaper(w: Workspace, moves: int) -> bool:
    """Whether the moves so far have cost more than the active-set method should need to finish."""
    weight, loose, weighted = w.weight, _loose_weights(w), 0
    for slot in range(w.held):
        weighted += weight[slot] != 0.0
    # The constants are measured costs, in moves, of a pass over the margin set and of factoring it.
    return bool(moves > 2 * weighted + loose * loose * (0.05 + 0.03 * loose / w.held))


@entry_point
def descend(address: int) -> bool:
    """From zero weights, move pairs of them (SMO) while that pays. True if it reached the optimum."""
    w = attach(address)
    for slot in range(w.held):
        fetch_point(w, slot)
        w.diagonal[slot] = kernel_with_itself(w, w.point) + noise_of(w, slot)
        w.error[slot] = w.target[slot]
        set_band(w, slot)
    moves = 0
    while True:
        if moves % 64 == 0 and (review_precision(w) or _factoring_is_cheaper(w, moves)):
            return False
        low, rising, high, _ = bias_limits(w)
        if low - high <= w.tolerance:
            worst_violator(w)
            return not review_precision(w) and w.rounding <= w.tolerance
        _move_pair(w, rising, _best_partner(w, rising, low), low)
        moves += 1


@internal
def _empty_margin_set(w: Workspace) -> None:
    for position in range(w.size):
        w.in_margin[w.members[position]] = 0
        for row in range(0, w.size, LANES):
            store(w.factor, (position, row), fill(0.0))
    w.size = 0


@internal
def _gather_margin_set(w: Workspace) -> None:
    count = 0
    for slot in w.order[: w.held]:
        if w.floor[slot] == w.ceiling[slot]:  # the weight is strictly between limits
            if w.size == 0:
                join(w, slot, w.weight[slot])
            else:
                w.queue[count] = slot
                count += 1
    for place in range(count):
        measure_queued(w, place, count)
        slot = w.queue[place]
        if w.pivot[w.size] > _DEPENDENT * w.reach[slot] * w.reach[slot]:
            enrol(w, slot, w.weight[slot])


@entry_point
def rebuild(address: int, drives: int) -> int:
    """Derive errors, margin set and factor afresh from the weights, and optimise from there."""
    w = attach(address)
    _empty_margin_set(w)
    for index in range(w.held):
        set_band(w, w.order[index])
    recompute_errors(w)
    review_precision(w)
    balance(w)
    _gather_margin_set(w)
    if w.size > 1:
        aim_at_edge(w)
        leap(w)
    w.ready = 1
    return optimise(w, drives)
