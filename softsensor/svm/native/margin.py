"""The margin set: the samples whose weights are free to move, and whose residuals are held on the tube's edge."""

import math

from softsensor.svm.native import internal
from softsensor.svm.native.factor import append_row, delete_row, measure_row
from softsensor.svm.native.kernels import cached_row
from softsensor.svm.native.residuals import ROUNDING, set_band, set_weight
from softsensor.svm.native.shortlist import add_to_shortlist, copy_to_panel
from softsensor.svm.native.simd import (
    LANES,
    fill,
    lane_numbers,
    larger,
    load,
    magnitude,
    natural,
    plus_product,
    smaller,
    smallest,
    store,
    total,
    where_less,
)
from softsensor.svm.native.workspace import Workspace


@internal
def join(w: Workspace, slot: int, sign: float) -> None:
    """Make a sample the last member. `sign` says which way a weight of zero will move."""
    measure_row(w, slot)
    enrol(w, slot, sign)


@internal
def enrol(w: Workspace, slot: int, sign: float) -> None:
    """The rest of `join`, once the sample's row is measured."""
    w.in_margin[slot] = 1
    cached_row(w, slot)
    append_row(w)
    position, weight = w.size, w.weight[slot]
    positive = weight > 0.0 or (weight == 0.0 and sign > 0.0)
    # Without a tube the objective has no kink at zero.
    kinked = w.epsilon > 0.0
    w.least[position] = 0.0 if kinked and positive else w.lower[slot]
    w.most[position] = 0.0 if kinked and not positive else w.upper[slot]
    w.value[position] = weight
    w.members[position] = slot
    w.floor[slot] = w.ceiling[slot] = w.epsilon if positive else -w.epsilon
    copy_to_panel(w, slot)
    w.size += 1


@internal
def leave(w: Workspace, position: int) -> None:
    """Fix a member's weight at its present value."""
    leave_at(w, position, w.value[position])


@internal
def leave_at(w: Workspace, position: int, weight: float) -> None:
    members, value, least, most = w.members, w.value, w.least, w.most
    slot = members[position]
    set_weight(w, slot, weight)
    set_band(w, slot)
    w.in_margin[slot] = 0
    delete_row(w, position, weight - value[position])
    value[position] = weight  # `longest_step` also reads past the last member, and needs values within limits
    w.size -= 1
    for at in range(position, w.size):
        members[natural(at)] = members[natural(at + 1)]
    for at in range(position, w.size, LANES):
        store(value, at, load(value, at + 1))
        store(least, at, load(least, at + 1))
        store(most, at, load(most, at + 1))
    add_to_shortlist(w, slot)


@internal
def position_of(w: Workspace, member: int) -> int:
    position = 0
    while w.members[position] != member:
        position += 1
    return position


@internal
def release(w: Workspace, slot: int) -> None:
    """Take a sample out of the margin set, if it is in it."""
    if w.in_margin[slot]:
        leave(w, position_of(w, slot))


@internal
def longest_step(w: Workspace) -> tuple[float, int]:
    """How far the members can go along `direction`, and the position of the one that stops them."""
    direction, value, least, most = w.direction, w.value, w.least, w.most
    shortest = fill(math.inf)
    positions = blockers = lane_numbers()
    for at in range(0, w.size, LANES):
        rate, now = load(direction, at), load(value, at)
        room = where_less(rate, 0.0, now - load(least, at), load(most, at) - now)
        # A rate of zero, as in the lanes past the last member, gives infinity or NaN, and neither is ever less.
        step = room / magnitude(rate)
        blockers = where_less(step, shortest, positions, blockers)
        shortest = smaller(step, shortest)
        positions = positions + LANES
    step = smallest(shortest)
    return step, int(smallest(where_less(step, shortest, math.inf, blockers)))


@internal
def advance(w: Workspace, step: float) -> None:
    direction, value, least, most = w.direction, w.value, w.least, w.most
    for at in range(0, w.size, LANES):
        moved = plus_product(load(value, at), load(direction, at), step)
        store(value, at, smaller(larger(moved, load(least, at)), load(most, at)))


@internal
def stop_at_limit(w: Workspace, position: int) -> None:
    """Fix the member that ended a step exactly at the limit that it reached."""
    w.value[position] = w.least[position] if w.direction[position] < 0.0 else w.most[position]
    leave(w, position)


@internal
def tidy_anchor(w: Workspace) -> bool:
    """Let the anchor take up what rounding has added to Σβ, and release it if it idles at a limit. True if either.

    With every weight at a limit, a range of biases is optimal. Without an anchor it is the middle one, as in LIBSVM.
    """
    if w.size == 0:
        return False
    summed = mass = fill(0.0)
    for start in range(0, w.extent, LANES):
        summed, mass = summed + load(w.weight, start), mass + magnitude(load(w.weight, start))
    excess, dust = total(summed), 4.0 * ROUNDING * total(mass)
    least, most = w.least[0], w.most[0]
    balanced = min(max(w.value[0] - excess, least), most)
    if w.size == 1 and min(balanced - least, most - balanced) <= dust:
        w.value[0] = least if balanced - least < most - balanced else most
        leave(w, 0)
        return True
    if abs(excess) > dust:
        w.value[0] = balanced
    return bool(abs(excess) > dust)
