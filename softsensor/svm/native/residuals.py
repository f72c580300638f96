"""Keeping every sample's error current, and finding the sample that is furthest from optimal."""

import math

from softsensor.svm.native import internal
from softsensor.svm.native.kernels import cached_row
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
    magnitude,
    minus_product,
    natural,
    plus_product,
    smaller,
    smallest,
    store,
    total,
    where_less,
)
from softsensor.svm.native.workspace import NONE, Workspace

# The violation that counts as none, for targets of size one or more.
TOLERANCE = 1e-8
ROUNDING = 2.0**-52
# While the members' errors go unchecked, the factor's own rounding is unchecked too, and counts as this much more wear.
_UNCHECKED_WEAR = 64.0


@internal
def set_band(w: Workspace, slot: int) -> None:
    """Note the residuals at which the weight of a sample outside the margin set is optimal."""
    weight, epsilon = w.weight[slot], w.epsilon
    w.ceiling[slot] = math.inf if weight >= w.upper[slot] else epsilon if weight >= 0.0 else -epsilon
    w.floor[slot] = -math.inf if weight <= w.lower[slot] else -epsilon if weight <= 0.0 else epsilon


@internal
def subtract_row(w: Workspace, row: int, times: float) -> None:
    error, rows = w.error, w.rows
    for start in range(0, w.extent, TILE):
        store(error, start, minus_product(load_tile(error, start), load_tile(rows, (row, start)), times))


@internal
def set_weight(w: Workspace, slot: int, weight: float) -> None:
    """Change one weight, and every error with it."""
    change = weight - w.weight[slot]
    if change != 0.0:
        subtract_row(w, cached_row(w, slot), change)
        w.weight[slot] = weight
        w.wear += abs(change) * w.reach[slot]


@internal
def catch_up(w: Workspace) -> None:
    """Bring `weight` and `error` up to the margin set's moving values."""
    error, rows, change, row, size = w.error, w.rows, w.change, w.changed_rows, w.size
    weight, members, value, row_of, reach = w.weight, w.members, w.value, w.row_of, w.reach
    moved, changed = 0.0, False
    for position in range(size):
        slot = natural(members[position])
        change[position] = value[position] - weight[slot]
        row[position] = cached_row(w, members[position]) if row_of[slot] == NONE else row_of[slot]
        moved += abs(change[position]) * reach[slot]
        changed |= change[position] != 0.0
        weight[slot] = value[position]
    if not changed:
        return
    w.wear += moved
    for at in range(0, size - 3, 4):
        a, b, c, d = change[at], change[at + 1], change[at + 2], change[at + 3]
        row_a, row_b, row_c, row_d = row[at], row[at + 1], row[at + 2], row[at + 3]
        for start in range(0, w.extent, TILE):
            summed = plus_product(load_tile(rows, (row_a, start)) * a, load_tile(rows, (row_b, start)), b)
            summed = plus_product(summed, load_tile(rows, (row_c, start)), c)
            summed = plus_product(summed, load_tile(rows, (row_d, start)), d)
            store(error, start, load_tile(error, start) - summed)
    for at in range(size // 4 * 4, size):
        subtract_row(w, row[at], change[at])


@internal
def fresh_error(w: Workspace, slot: int) -> float:
    row, rows, weight, summed = cached_row(w, slot), w.rows, w.weight, fill_tile(0.0)
    for start in range(0, w.extent, TILE):
        summed = plus_product(summed, load_tile(rows, (row, start)), load_tile(weight, start))
    return float(w.target[slot] - total(summed))


@internal
def _refresh_four(w: Workspace, a: int, b: int, c: int, d: int) -> None:
    """`fresh_error` for four samples. Memory delivers several rows side by side faster than one after another."""
    row_of, rows, weight = w.row_of, w.rows, w.weight
    while min(row_of[a], row_of[b], row_of[c], row_of[d]) == NONE:  # one may take another's place in the cache
        for slot in (a, b, c, d):
            cached_row(w, slot)
    row_a, row_b, row_c, row_d = row_of[a], row_of[b], row_of[c], row_of[d]
    sum_a = sum_b = sum_c = sum_d = fill(0.0)
    for start in range(0, w.extent, LANES):
        weights = load(weight, start)
        sum_a = plus_product(sum_a, load(rows, (row_a, start)), weights)
        sum_b = plus_product(sum_b, load(rows, (row_b, start)), weights)
        sum_c = plus_product(sum_c, load(rows, (row_c, start)), weights)
        sum_d = plus_product(sum_d, load(rows, (row_d, start)), weights)
    w.error[a], w.error[b] = w.target[a] - total(sum_a), w.target[b] - total(sum_b)
    w.error[c], w.error[d] = w.target[c] - total(sum_c), w.target[d] - total(sum_d)


@internal
def is_well_resolved(w: Workspace) -> bool:
    """Whether the problem is so far within double precision that the members' errors may go unchecked."""
    return bool(_UNCHECKED_WEAR * w.rounding < w.tolerance)


@internal
def catch_up_outsiders(w: Workspace) -> bool:
    """Like `catch_up`, but it takes the members to be on the tube's edge, and reads only the other samples' rows.

    The newest member is checked. If it is off the edge, every error is recomputed, and the answer is False.
    """
    weight, members, value, error, floor, reach, moved = w.weight, w.members, w.value, w.error, w.floor, w.reach, 0.0
    for position in range(w.size):
        slot = natural(members[position])
        moved += abs(value[position] - weight[slot]) * reach[slot]
        weight[slot] = value[position]
    w.wear += _UNCHECKED_WEAR * moved
    anchor, newest = members[0], members[w.size - 1]
    bias = fresh_error(w, anchor) - floor[anchor]
    if abs(fresh_error(w, newest) - floor[newest] - bias) > w.tolerance:
        recompute_errors(w)
        return False
    outsiders, in_margin, count = w.queue, w.in_margin, 0
    for start in range(0, w.extent, LANES):
        store(error, start, where_less(0.0, load(in_margin, start), load(floor, start) + bias, load(error, start)))
    for slot in w.order[: w.held]:
        outsiders[natural(count)] = slot
        count += in_margin[natural(slot)] == 0.0
    for at in range(0, count - 3, 4):
        _refresh_four(w, outsiders[at], outsiders[at + 1], outsiders[at + 2], outsiders[at + 3])
    for slot in outsiders[count // 4 * 4 : count]:
        error[slot] = fresh_error(w, slot)
    return True


@internal
def balance(w: Workspace) -> None:
    """With no margin set, shrink the first weights that will do until Σβ = 0, so that the others keep their limits."""
    excess, mass = 0.0, 0.0
    for slot in range(w.extent):
        excess, mass = excess + w.weight[slot], mass + abs(w.weight[slot])
    for slot in range(w.extent):
        weight = w.weight[slot]
        if weight * excess > 0.0 and abs(excess) > 4.0 * ROUNDING * mass:
            taken = math.copysign(min(abs(weight), abs(excess)), excess)
            set_weight(w, slot, weight - taken)
            set_band(w, slot)
            excess -= taken


@internal
def recompute_errors(w: Workspace) -> None:
    """Drop the rounding that updates have left in the errors."""
    for slot in range(w.extent):
        w.error[slot] = w.target[slot]
    for slot in range(w.extent):
        if w.weight[slot] != 0.0:
            subtract_row(w, cached_row(w, slot), w.weight[slot])
    w.wear = 0.0


@internal
def bias_limits(w: Workspace) -> tuple[float, int, float, int]:
    """The least and the greatest bias that leave every weight optimal, each with the slot that demands it."""
    error, floor, ceiling, reach, blur = w.error, w.floor, w.ceiling, w.reach, w.blur
    least, greatest = fill(-math.inf), fill(math.inf)
    slots = least_slots = greatest_slots = lane_numbers()
    for start in range(0, w.extent, LANES):
        low = minus_product(load(error, start) - load(ceiling, start), load(reach, start), blur)
        high = plus_product(load(error, start) - load(floor, start), load(reach, start), blur)
        least_slots = where_less(least, low, slots, least_slots)
        greatest_slots = where_less(high, greatest, slots, greatest_slots)
        least, greatest = larger(low, least), smaller(high, greatest)
        slots = slots + LANES
    low, high = largest(least), smallest(greatest)
    low_slot = smallest(where_less(least, low, math.inf, least_slots))
    high_slot = smallest(where_less(high, greatest, math.inf, greatest_slots))
    return low, int(low_slot), high, int(high_slot)


@internal
def review_precision(w: Workspace) -> bool:
    """Set the tolerance, never below what doubles can resolve, and say whether rounding may have outgrown it."""
    mass = reach = target = fill(0.0)
    for start in range(0, w.extent, LANES):
        mass = plus_product(mass, magnitude(load(w.weight, start)), load(w.reach, start))
        reach = larger(load(w.reach, start), reach)
        target = larger(magnitude(load(w.target, start)), target)
    w.blur = 0.5 * ROUNDING * total(mass)
    scale = largest(target) if largest(target) > 0.0 else 1.0
    w.tolerance = TOLERANCE * min(scale, 1.0) + 4.0 * ROUNDING * (scale + w.epsilon)
    w.rounding = w.blur * largest(reach)
    return bool(ROUNDING * w.wear * largest(reach) > 8.0 * (w.tolerance + w.rounding))
