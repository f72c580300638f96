"""What Python calls for one sample: learn it, forget it, or evaluate the model at it."""

import math

from softsensor.state import Floats
from softsensor.svm.native import entry_point, internal
from softsensor.svm.native.active_set import BAD_SAMPLE, NOT_READY, OFF_CENTRE, drive_to_zero, optimise
from softsensor.svm.native.factor import distance_from_flat, measure_row
from softsensor.svm.native.kernels import (
    LARGEST,
    compute_row,
    expansion,
    kernel_tile,
    kernel_with_itself,
    reach_of,
    row_and_expansion,
)
from softsensor.svm.native.leap import admit, begin_leap, leap, set_aside
from softsensor.svm.native.residuals import TOLERANCE, fresh_error, set_band
from softsensor.svm.native.simd import TILE, exchange, natural, store
from softsensor.svm.native.workspace import BUSY, EMPTY, KEPT, LINEAR, NONE, Workspace, attach


@internal
def _remove(w: Workspace, index: int, leaping: bool) -> None:
    order = w.order
    slot = order[index]
    if leaping:
        set_aside(w, slot)
    drive_to_zero(w, slot)
    w.target[slot] = w.reach[slot] = 0.0
    w.held -= 1
    for at in range(index, w.held):
        order[natural(at)] = order[natural(at + 1)]
    order[w.held] = slot


@internal
def _take_slot(w: Workspace, x: Floats, sample_weight: float) -> int:
    """Store the inputs in a vacant slot, and bring the cached kernel rows up to date."""
    slot = w.order[w.held]
    w.held += 1
    w.sample_weight[slot] = sample_weight
    w.extent = max(w.extent, (slot // TILE + 1) * TILE)
    was_predicted = exchange(w.predicted, EMPTY) == KEPT
    for feature in range(w.features):
        w.inputs[slot // TILE * w.features + feature, slot % TILE] = x[feature]
        was_predicted &= x[feature] == w.predicted_point[feature]
    row, rows, owner = compute_row(w, slot, was_predicted), w.rows, w.row_owner
    for other in range(w.rows_used):
        rows[other, natural(slot)] = rows[natural(row), natural(owner[other])]
    return int(slot)


@internal
def _should_centre(w: Workspace) -> bool:
    """Whether a linear model has lost precision that a new origin may regain. At most about once a window."""
    w.steps_to_centring -= 1
    if w.kernel != LINEAR or w.rounding <= TOLERANCE or w.steps_to_centring > 0:
        return False
    w.steps_to_centring = w.held
    return True


@entry_point
def learn(
    address: int, x: Floats, target: float, lower: float, upper: float, sample_weight: float, leaving: int
) -> int:
    """The sample replaces the one at the index `leaving`. With NONE, it replaces the oldest in a full window."""
    w = attach(address)
    reach = reach_of(w, x)
    if math.isnan(reach) or not abs(target) <= LARGEST:
        return BAD_SAMPLE
    if not w.ready:
        return NOT_READY
    leaping = begin_leap(w)
    if leaving != NONE or w.held == w.window:
        _remove(w, max(leaving, 0), leaping)
    slot = _take_slot(w, x, sample_weight)
    w.target[slot], w.lower[slot], w.upper[slot], w.reach[slot] = target, lower, upper, reach
    w.error[slot] = fresh_error(w, slot)
    set_band(w, slot)
    if leaping:
        measure_row(w, slot)
        admit(w, slot)
        leap(w)
    status = optimise(w, w.drive_limit)
    return OFF_CENTRE if _should_centre(w) else status


@entry_point
def forget(address: int, index: int) -> int:
    w = attach(address)
    leaping = begin_leap(w)
    _remove(w, index, leaping)
    if leaping:
        leap(w)
    return optimise(w, w.drive_limit)


@entry_point
def evaluate(address: int, x: Floats) -> float:
    """f(x), or NaN for an x that cannot be computed with. Threads may share a model: only one keeps its row."""
    w = attach(address)
    if math.isnan(reach_of(w, x)):
        return math.nan
    if len(w.predicted) == 0 or exchange(w.predicted, BUSY) == BUSY:  # a frozen model has no room for it
        return float(expansion(w, x) + w.bias)
    for feature in range(w.features):
        w.predicted_point[feature] = x[feature]
    value = row_and_expansion(w, x, w.predicted_row) + w.bias
    exchange(w.predicted, KEPT)
    return float(value)


@entry_point
def kernel_row(address: int, x: Floats, row: Floats) -> bool:
    """The kernel between x and each slot. False for an x that cannot be computed with."""
    w = attach(address)
    if math.isnan(reach_of(w, x)):
        return False
    for start in range(0, w.extent, TILE):
        store(row, start, kernel_tile(w, x, start))
    return True


@entry_point
def evaluate_with_variance(address: int, x: Floats) -> tuple[float, float]:
    """f(x), and the squared distance in feature space from x to the flat through the margin set."""
    w = attach(address)
    if math.isnan(reach_of(w, x)):
        return math.nan, math.nan
    value, own = row_and_expansion(w, x, w.change) + w.bias, kernel_with_itself(w, x)
    return value, max(distance_from_flat(w, w.change, own) if w.size else own, 0.0)
