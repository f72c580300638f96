"""A shortcut towards the optimum for a large margin set, where the time goes into passes over the factor.

A drive takes a pass for each sample that joins or leaves. A *leap* is a Newton step for all the changes known so far:
it ignores the limits, and afterwards fixes every member that has crossed one (a primal-dual active-set step). Leaps
need not converge. They only end on feasible weights with every member on the tube's edge, and drives finish from there.

Until it is taken, the step is kept as `pending` = Lᵀ × step, which a sample that joins or leaves updates cheaply.
"""

import math

import numba

from softsensor.svm.native import internal
from softsensor.svm.native.factor import measure_queued, measure_row, solve_backward, solve_forward
from softsensor.svm.native.margin import advance, enrol, leave_at, longest_step, position_of, stop_at_limit
from softsensor.svm.native.residuals import balance, catch_up, catch_up_outsiders, is_well_resolved
from softsensor.svm.native.simd import (
    LANES,
    Vector,
    fill,
    lane_numbers,
    larger,
    largest,
    load,
    magnitude,
    natural,
    store,
    total,
    where_less,
)
from softsensor.svm.native.workspace import Workspace

# With fewer members, a pass over the factor costs less than a leap's own overhead.
_FEWEST_MEMBERS = 16
# A step may pass the limits by this share of the weights. Further means an ill-conditioned set, where leaps overshoot.
# In a set of some dozens, a sound step often passes them by a tenth.
_TAME = 0.2
# Two to four leaps usually end at the optimum. After this many no sample joins, so that the rest must come to an end.
_LEAPS = 8
# A sample with a smaller pivot, as a share of its kernel value, is nearly a duplicate, and is left to a drive.
_INDEPENDENT = 1e-8


@internal
def _of_members(w: Workspace, block: int, entries: Vector) -> Vector:
    """With zero in the lanes past the last member."""
    return where_less(lane_numbers(), w.size - block, entries, 0.0)


@internal
def _may_cross(w: Workspace) -> bool:
    return w.size >= _FEWEST_MEMBERS and is_well_resolved(w)


@internal
def begin_leap(w: Workspace) -> bool:
    """With every member on the edge. False where drives do better."""
    if not _may_cross(w):
        return False
    for block in range(0, w.size, LANES):
        store(w.pending, block, fill(0.0))
    return True


@internal
def aim_at_edge(w: Workspace) -> None:
    """Begin with members that are off the edge."""
    pending = w.pending
    store(pending, w.size // LANES * LANES, fill(0.0))
    for position in range(w.size):
        pending[position] = w.error[w.members[position]] - w.floor[w.members[position]]
    solve_forward(w, pending, numba.boolean(False))
    for position in range(w.size):
        pending[position] /= w.pivot[position]


@internal
def set_aside(w: Workspace, slot: int) -> None:
    """Set a sample's weight to zero, and leave it to the next leap to make up for that."""
    if w.in_margin[slot]:
        leave_at(w, position_of(w, slot), 0.0)
    elif w.weight[slot] != 0.0:
        measure_row(w, slot)
        enrol(w, slot, 0.0)
        leave_at(w, w.size - 1, 0.0)


@internal
def admit(w: Workspace, slot: int) -> bool:
    """Let a measured sample join if it would be a violator after the pending step. False if only a drive can do it."""
    last, anchor, pivot, pending, entries = w.size, w.members[0], w.pivot, w.pending, w.direction
    anchor_row = w.rows[w.row_of[anchor]]
    residual = (
        w.error[slot] - (w.error[anchor] - w.floor[anchor]) - (anchor_row[slot] - anchor_row[anchor]) * pending[0]
    )
    explained = fill(0.0)
    for block in range(0, last, LANES):
        entry = load(entries, block)  # zero at the anchor, whose pivot is infinite, and past the last member
        explained = explained + where_less(
            0.0, magnitude(entry), entry * load(pivot, block) * load(pending, block), 0.0
        )
    residual -= total(explained)
    gap = residual - min(max(residual, w.floor[slot]), w.ceiling[slot])
    if abs(gap) <= w.tolerance:
        return True
    if not pivot[last] > _INDEPENDENT * w.reach[slot] * w.reach[slot]:
        return False
    enrol(w, slot, math.copysign(1.0, gap))
    pending[last] = gap / pivot[last]
    wanted = w.value[last] + pending[last]
    if not w.least[last] <= wanted <= w.most[last]:
        leave_at(w, last, w.most[last] if gap > 0.0 else w.least[last])
    return True


@internal
def _queue_violators(w: Workspace) -> int:
    """Put them in the queue, the worst first, and say how many."""
    error, floor, ceiling, slots, violations = w.error, w.floor, w.ceiling, w.queue, w.change
    bias, count = error[w.members[0]] - floor[w.members[0]], 0
    for block in range(0, w.extent, LANES):
        residuals = load(error, block) - bias
        if not largest(larger(residuals - load(ceiling, block), load(floor, block) - residuals)) > w.tolerance:
            continue
        for slot in range(block, block + LANES):
            violation = max(error[slot] - bias - ceiling[slot], floor[slot] - error[slot] + bias)
            if violation > w.tolerance and not w.in_margin[slot]:
                place = count
                while place > 0 and violations[place - 1] < violation:
                    slots[place], violations[place] = slots[place - 1], violations[place - 1]
                    place -= 1
                slots[place], violations[place] = slot, violation
                count += 1
    return count


@internal
def _is_tame(w: Workspace) -> bool:
    """Whether a whole step along `direction` passes the limits by little beside the weights themselves."""
    value, direction, least, most = w.value, w.direction, w.least, w.most
    beyond = mass = fill(0.0)
    for block in range(0, w.size, LANES):
        moved = load(value, block) + load(direction, block)
        excess = larger(larger(load(least, block) - moved, moved - load(most, block)), 0.0)
        beyond = beyond + _of_members(w, block, excess)
        mass = mass + _of_members(w, block, magnitude(load(value, block)))
    return bool(total(beyond) <= _TAME * total(mass))


@internal
def _fix_at_limits(w: Workspace) -> None:
    """From the last member, since that leaves the least of the factor to update."""
    value, least, most = w.value, w.least, w.most
    for back in range(w.size - 1, -1, -1):
        position = natural(back)
        if not least[position] <= value[position] <= most[position]:
            leave_at(w, back, min(max(value[position], least[position]), most[position]))


@internal
def _step(w: Workspace, may_cross: bool) -> bool:
    """Take the pending step, or else the part of it up to the first limit. True if it was all taken."""
    direction, pending = w.direction, w.pending
    for block in range(0, w.size, LANES):
        store(direction, block, _of_members(w, block, load(pending, block)))
    solve_backward(w, direction)
    step, blocker = longest_step(w)
    if step < 1.0 and not (may_cross and _is_tame(w)):
        advance(w, step)
        for block in range(0, w.size, LANES):
            store(pending, block, load(pending, block) * (1.0 - step))
        stop_at_limit(w, blocker)
        return False
    for block in range(0, w.size, LANES):
        store(w.value, block, load(w.value, block) + load(direction, block))
        store(pending, block, fill(0.0))
    return True


@internal
def _is_pending(w: Workspace) -> bool:
    size = fill(0.0)
    for block in range(0, w.size, LANES):
        size = size + _of_members(w, block, magnitude(load(w.pending, block)))
    return bool(total(size) != 0.0)


@internal
def leap(w: Workspace) -> None:
    """Take the pending step, and those that it calls for. Any sign of ill-conditioning stops samples joining."""
    may_cross = on_edge = _may_cross(w)
    leaps = _LEAPS if may_cross else 0
    while w.size > 1:
        if not _is_pending(w):
            return
        if not _step(w, may_cross):
            leaps = 0
            continue
        if on_edge and 2 * w.size > w.held:
            on_edge = catch_up_outsiders(w)
        else:
            catch_up(w)
        violators = _queue_violators(w) if leaps > 0 else 0
        leaps -= 1
        _fix_at_limits(w)
        for place in range(violators if w.size else 0):
            measure_queued(w, place, violators)
            if not admit(w, w.queue[place]):
                leaps = 0
                break
    if w.size == 1:
        leave_at(w, 0, w.value[0])
    balance(w)
