"""The exact solver. For the samples held, with kernel matrix K and targets y, it finds the weights β that

    minimise  ½ βᵀKβ − yᵀβ + ε‖β‖₁   subject to   Σβ = 0   and   lowerᵢ ≤ βᵢ ≤ upperᵢ.

The model is f(x) = Σ βᵢ k(xᵢ, x) + b. Regression has the box [−C, C]. Classification has ε = 0, y = ±1, and the box
[0, C] or [−C, 0]. The weights are optimal when each residual yᵢ − f(xᵢ) lies in the band that its weight allows:

    βᵢ        lower     below 0     0          above 0     upper
    residual  ≤ −ε      = −ε        −ε to ε    = ε         ≥ ε

The one move is that of Cauwenberghs and Poggio (2001): *drive* one weight while the margin set's weights follow, so
that their residuals stay on the tube's edge. A sample is forgotten by driving its weight to zero. Then the worst
violator, usually the new sample first, is driven until none is left. Unlike on their path, the other samples are
looked at only between drives, which makes this a primal active-set method. Each drive lowers the objective, and a
sample joins for good only where the curvature is positive, so duplicates, rank-deficient kernels and the indefinite
sigmoid need no case of their own. `leap` takes a shortcut first where it can, and leaves the last word to the drives.
"""

import math

from softsensor.svm.native import internal
from softsensor.svm.native.factor import solve_direction
from softsensor.svm.native.margin import advance, join, leave, longest_step, release, stop_at_limit, tidy_anchor
from softsensor.svm.native.residuals import bias_limits, catch_up, recompute_errors, review_precision, set_weight
from softsensor.svm.native.shortlist import draw_up_shortlist, worst_listed
from softsensor.svm.native.simd import LANES
from softsensor.svm.native.workspace import NONE, Workspace

OPTIMAL, IMPRECISE, STALLED, UNBOUNDED, BAD_SAMPLE, NOT_READY, OFF_CENTRE = range(7)

# In a smaller window, a pass over all samples costs little more than one over the shortlist.
_SHORTLIST_WINDOW = 320
# A review costs a pass over the window, and rounding grows slowly.
_TURNS_PER_REVIEW = 16
# A sample is wild beside another when it reaches this many times as far.
_WILD = 1e3
# With more rounding than this in an error, optimality within 1e-5 is not certain.
_COARSEST = 3e-6


@internal
def _drive(w: Workspace, slot: int, sign: float, violation: float) -> bool:
    """Move a weight until its violation is gone or it reaches a limit. False if neither ever happens."""
    join(w, slot, sign)
    # A sample that is left alone in the margin set is the anchor, and the bias moves to meet it.
    while w.size > 1:
        last = w.size - 1
        solve_direction(w, sign)
        step, blocker = longest_step(w)
        curvature = w.pivot[last]
        if curvature > 0.0 and violation < step * curvature:
            advance(w, violation / curvature)
            break
        if step == math.inf:
            leave(w, last)
            return False
        advance(w, step)
        violation -= step * curvature
        stop_at_limit(w, blocker)
        if blocker == last:
            break
    return True


@internal
def worst_violator(w: Workspace) -> tuple[int, float, float]:
    """Set the bias, and return the slot furthest from its band, the way its weight must go, and the distance.

    The slot is NONE when every distance is within the tolerance and the rounding.
    """
    low, low_slot, high, high_slot = bias_limits(w)
    allowed = w.tolerance
    if w.size > 0:
        anchor = w.members[0]
        w.bias = w.error[anchor] - w.floor[anchor]
        allowed += w.blur * w.reach[anchor]
    elif low > -math.inf and high < math.inf:
        w.bias = (low + high) / 2
    else:
        w.bias = low if low > -math.inf else high if high < math.inf else 0.0
    if max(low - w.bias, w.bias - high) <= allowed:
        return NONE, 0.0, 0.0
    if low - w.bias > w.bias - high:
        return low_slot, 1.0, w.error[low_slot] - w.ceiling[low_slot] - w.bias
    return high_slot, -1.0, w.bias - (w.error[high_slot] - w.floor[high_slot])


@internal
def _drive_several(w: Workspace, slot: int, sign: float, violation: float, most: int) -> int:
    """Drive a violator and then, in a large window, others from a shortlist. Returns how many, or NONE if unbounded."""
    if w.extent >= _SHORTLIST_WINDOW and w.size > LANES:
        draw_up_shortlist(w)
    drives = 0
    while slot != NONE and drives < most:
        if not _drive(w, slot, sign, violation):
            drives = NONE
            break
        drives += 1
        if w.listed == 0 or w.size == 0:
            break
        slot, sign, violation = worst_listed(w)
    w.listed = 0
    return drives


@internal
def _replace_wild_anchor(w: Workspace) -> None:
    """Everything is measured from the anchor, so a wild sample there would blur all the others."""
    if w.size > 1 and w.reach[w.members[0]] > _WILD * max(w.reach[w.members[1]], 1.0):
        leave(w, 0)


@internal
def _look_again(w: Workspace) -> bool:
    """Review the precision. True if the errors were recomputed or the test of optimality has become stricter."""
    allowed = w.tolerance + w.rounding
    if review_precision(w):
        recompute_errors(w)
        return True
    return w.tolerance + w.rounding < 0.9 * allowed


@internal
def optimise(w: Workspace, allowance: int) -> int:
    """From any feasible weights, reach the optimum within an allowance of drives."""
    tidied, turn = False, 0  # the anchor is tidied once, since that may itself leave a speck to drive
    while True:
        catch_up(w)
        _replace_wild_anchor(w)
        slot, sign, violation = worst_violator(w)
        allowance, turn = allowance - 1, turn + 1
        if allowance < 0:
            return STALLED
        if (slot == NONE or turn % _TURNS_PER_REVIEW == 0) and _look_again(w):
            continue
        if slot != NONE:
            release(w, slot)
            drives = _drive_several(w, slot, sign, violation, allowance + 1)
            if drives == NONE:
                return UNBOUNDED
            allowance -= drives - 1
        elif tidied or not tidy_anchor(w):
            return OPTIMAL if w.rounding <= max(_COARSEST, w.tolerance) else IMPRECISE
        else:
            tidied = True


@internal
def drive_to_zero(w: Workspace, slot: int) -> None:
    """Hand a sample's weight to the others, and leave it a band that nothing violates."""
    while True:
        release(w, slot)
        w.floor[slot], w.ceiling[slot] = -math.inf, math.inf
        weight = w.weight[slot]
        if weight == 0.0:
            return
        w.lower[slot], w.upper[slot] = min(weight, 0.0), max(weight, 0.0)
        sign = -1.0 if weight > 0.0 else 1.0
        if w.size == 0:
            low, low_slot, high, high_slot = bias_limits(w)
            if math.isinf(low if weight > 0.0 else high):  # nobody can take it, so it is only rounding
                set_weight(w, slot, 0.0)
                return
            join(w, low_slot if weight > 0.0 else high_slot, -sign)
        _drive(w, slot, sign, math.inf)
