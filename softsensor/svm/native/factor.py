"""The factor L D Lᵀ of the margin set's kernel matrix, under the constraint that the weights sum to zero.

The first member is the *anchor*: it takes up whatever the others gain or lose. Its pivot is infinite and its column
of L is all ones, which is the limit of factoring K + ρ11ᵀ as ρ grows. The other pivots are squared distances, in
feature space, from each member to the flat through those before it. All are positive, except perhaps the last.
"""

import math

import numba

from softsensor.state import Floats
from softsensor.svm.native import internal
from softsensor.svm.native.kernels import cached_row
from softsensor.svm.native.simd import (
    LANES,
    Vector,
    fill,
    lane,
    lane_numbers,
    load,
    minus_product,
    natural,
    plus_product,
    stack_array,
    store,
    total,
    where_less,
)
from softsensor.svm.native.workspace import Workspace

# Deleting a row is bound by stores. Rotating this many columns at once saves three in eight, and still fits registers.
_GROUP = 4
_group_rotations = stack_array(3 * _GROUP)


@internal
def _solve_block(factor: Floats, z: Floats, block: int) -> Vector:
    solved = load(z, block)
    for column in range(LANES - 1):
        solved = minus_product(solved, load(factor, (block + column, block)), lane(solved, column))
    store(z, block, solved)
    return solved


@internal
def solve_forward(w: Workspace, z: Floats, paired: bool) -> None:
    """z = L⁻¹ z, a block of columns at a time. Reading L takes most of the time, so `ahead` may be solved alongside."""
    factor, size, ahead = w.factor, w.size, w.ahead
    for block in range(0, size, LANES):
        solved = _solve_block(factor, z, block)
        if paired:
            _solve_block(factor, ahead, block)
            for below in range(block + LANES, size, LANES):
                rest, rest_ahead = load(z, below), load(ahead, below)
                for column in range(LANES):
                    entries, known = load(factor, (block + column, below)), natural(block + column)
                    rest = minus_product(rest, entries, z[known])
                    rest_ahead = minus_product(rest_ahead, entries, ahead[known])
                store(z, below, rest)
                store(ahead, below, rest_ahead)
        else:
            for below in range(block + LANES, size, LANES):
                rest = load(z, below)
                for column in range(LANES):
                    rest = minus_product(rest, load(factor, (block + column, below)), lane(solved, column))
                store(z, below, rest)


@internal
def solve_backward(w: Workspace, x: Floats) -> None:
    """x = L⁻ᵀ x, a block of columns at a time."""
    factor, size = w.factor, w.size
    for block in range((size - 1) // LANES * LANES, -1, -LANES):
        for column in range(block, block + LANES, 4):
            a = b = c = d = fill(0.0)
            for below in range(block + LANES, size, LANES):
                known = load(x, below)
                a = plus_product(a, load(factor, (column, below)), known)
                b = plus_product(b, load(factor, (column + 1, below)), known)
                c = plus_product(c, load(factor, (column + 2, below)), known)
                d = plus_product(d, load(factor, (column + 3, below)), known)
            x[natural(column)] -= total(a)
            x[natural(column + 1)] -= total(b)
            x[natural(column + 2)] -= total(c)
            x[natural(column + 3)] -= total(d)
        for back in range(2, LANES + 1):
            unknown = natural(block + LANES - back)
            rest = x[unknown]
            for later in range(1, back):
                solved = natural(block + LANES - later)
                rest -= factor[unknown, solved] * x[solved]
            x[unknown] = rest


@internal
def solve_direction(w: Workspace, sign: float) -> None:
    """How each member's weight moves when the last moves by `sign` and the others' residuals stay equal."""
    direction = w.direction
    for block in range(0, w.size, LANES):
        store(direction, block, fill(0.0))
    direction[w.size - 1] = sign
    solve_backward(w, direction)


@internal
def _from_anchor(w: Workspace, row: Floats, z: Floats) -> None:
    """z = the members' entries in a kernel row, less those in the anchor's."""
    members, anchor_row = w.members, w.rows[cached_row(w, w.members[0])]
    store(z, (w.size - 1) // LANES * LANES, fill(0.0))
    for position in range(w.size):
        member = natural(members[position])
        z[position] = row[member] - anchor_row[member]


@internal
def _finish_row(w: Workspace, row: Floats, own: float, solved: Floats) -> float:
    """From the forward solve, put the row of L in `direction`, and return the pivot."""
    size, pivot = w.size, w.pivot
    distance = own - row[w.members[0]] - solved[0]
    # The anchor's infinite pivot keeps it out of this sum, and the lanes past the last member hold zero.
    explained = fill(0.0)
    for block in range(0, size, LANES):
        entries = where_less(lane_numbers(), size - block, load(solved, block) / load(pivot, block), 0.0)
        explained = plus_product(explained, entries, load(solved, block))
        store(w.direction, block, entries)
    return float(distance - total(explained))


@internal
def distance_from_flat(w: Workspace, row: Floats, own: float) -> float:
    """The pivot of a point with this kernel row and this kernel value with itself. Its row of L is in `direction`."""
    _from_anchor(w, row, w.direction)
    solve_forward(w, w.direction, numba.boolean(False))  # a literal would compile a second copy
    return _finish_row(w, row, own, w.direction)


@internal
def _cached_with_anchor(w: Workspace, slot: int) -> int:
    cached_row(w, w.members[0])  # first, or it could take the place of the other
    return cached_row(w, slot)


@internal
def measure_row(w: Workspace, slot: int) -> None:
    """Find the pivot that a sample would have as the last member, and put its row of L in `direction`."""
    if w.size == 0:
        w.pivot[0] = math.inf
    else:
        row = w.rows[_cached_with_anchor(w, slot)]
        w.pivot[w.size] = distance_from_flat(w, row, row[slot])


@internal
def measure_queued(w: Workspace, place: int, count: int) -> None:
    """`measure_row` for each of the queue in turn, two to a pass. In between, only the one measured may join."""
    slot, ahead, solved, last = w.queue[place], w.ahead, w.direction, w.size - 1
    if place % 2 == 0:
        paired = place + 1 < count
        if paired:
            _from_anchor(w, w.rows[_cached_with_anchor(w, w.queue[place + 1])], ahead)
        row = w.rows[_cached_with_anchor(w, slot)]
        _from_anchor(w, row, solved)
        solve_forward(w, solved, paired)
    else:
        row, solved, before = w.rows[_cached_with_anchor(w, slot)], ahead, w.queue[place - 1]
        if w.members[last] == before:  # it joined, and its row of L is still in `direction`, but for the anchor's 1
            explained = fill(0.0)
            for block in range(0, last, LANES):
                explained = plus_product(explained, load(w.direction, block), load(ahead, block))
            if last % LANES == 0:
                store(ahead, last, fill(0.0))
            ahead[last] = row[before] - w.rows[w.row_of[w.members[0]], before] - ahead[0] - total(explained)
    w.pivot[w.size] = _finish_row(w, row, row[slot], solved)


@internal
def append_row(w: Workspace) -> None:
    """Extend the factor by the row just measured. The caller counts it in `size`."""
    size, factor, entries = w.size, w.factor, w.direction
    for position in range(size):
        factor[position, size] = entries[position] if position else 1.0
    w.pending[size] = 0.0


@internal
def _rotate(factor: Floats, column: int, row: int, spilled: Vector, keep: float, gain: float, lead: float) -> Vector:
    """Turn one vector of the next column, and put it in this one, a row higher. Returns what is left to spill."""
    old = load(factor, (column + 1, row + 1))
    store(factor, (column, row), plus_product(old * keep, spilled, gain))
    return minus_product(spilled, old, lead)


@internal
def _rotate_group(w: Workspace, column: int, first_row: int, rotations: Floats) -> None:
    factor, spill = w.factor, w.direction
    for row in range(first_row, w.size, LANES):
        spilled = load(spill, row)
        for at in range(_GROUP):
            keep, gain, lead = rotations[3 * at], rotations[3 * at + 1], rotations[3 * at + 2]
            spilled = _rotate(factor, column + at, row, spilled, keep, gain, lead)
        store(spill, row, spilled)


@internal
def delete_row(w: Workspace, position: int, shift: float) -> None:
    """Take a member out of the factor. The caller counts it out of `size`.

    Its column is folded into the later ones by Givens rotations without square roots, which are stable, so the
    factor needs no periodic rebuilding. `pending` turns with them like one more row, and takes on the step that makes
    up for a `shift` in the member's weight.
    """
    factor, pivot, spill, last = w.factor, w.pivot, w.direction, w.size - 1
    pending = w.pending
    for column in range(position):
        pending[column] -= shift * factor[column, natural(position)]
        for row in range(position, last + 1, LANES):
            store(factor, (column, row), load(factor, (column, row + 1)))
    if position == last:
        return
    for row in range(position // LANES * LANES, last + 1, LANES):
        store(spill, row, load(factor, (position, row + 1)))
    lightness = 1.0 / pivot[position]
    lead, spilled_step = spill[position], pending[position]
    rotations, split = _group_rotations(), 0
    for column in range(position, last):
        # The rows down to `split` decide a group's rotations. The rest wait until all of those are known.
        at = (column - position) % _GROUP
        if at == 0:
            split = min((column + _GROUP) // LANES * LANES + LANES, w.size)
        here, after = natural(column), natural(column + 1)
        old_pivot = pivot[after]
        pivot[here] = old_pivot + lead * lead / lightness
        share = lead / old_pivot
        combined = lightness + lead * share
        keep, gain = lightness / combined, share / combined
        pending[here] = pending[after] * keep + (spilled_step - shift) * gain
        spilled_step -= pending[after] * lead
        if column == last - 1:
            factor[column, last] = 0.0
            break
        next_lead = spill[after] - lead * factor[after, natural(column + 2)]
        first = (column + 1) // LANES * LANES
        for row in range(first, split, LANES):
            store(spill, row, _rotate(factor, column, row, load(spill, row), keep, gain, lead))
        below_diagonal = where_less(column - first, lane_numbers(), load(factor, (column, first)), 0.0)
        store(factor, (column, first), below_diagonal)
        rotations[3 * at], rotations[3 * at + 1], rotations[3 * at + 2] = keep, gain, lead
        if at == _GROUP - 1:
            _rotate_group(w, column - at, split, rotations)
        lightness, lead = combined, next_lead
