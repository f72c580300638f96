"""Everything that the solver holds, allocated once. A sample keeps one *slot* for as long as it is held."""

import itertools
import mmap
from typing import Any

import numpy as np

from softsensor.state import Floats, Ints
from softsensor.svm.native.simd import LANES, TILE
from softsensor.svm.native.struct import Matrix, Struct, lay_out

KERNELS = ("linear", "poly", "rbf", "sigmoid")
LINEAR, POLY, RBF, SIGMOID, COMPOSITE = range(len(KERNELS) + 1)
NONE = -1
EMPTY, KEPT, BUSY = range(3)
# Kernel rows kept beyond the margin set's: those of the samples that join and leave it in a few steps.
SPARE_ROWS = 48
SHORTLIST = 3 * TILE  # two tiles of candidates, and one for the members that leave meanwhile


class Workspace(Struct):
    kernel: int
    degree: int
    gamma: float
    coef0: float
    epsilon: float
    window: int
    features: int
    origin: Floats  # what the linear kernel measures inputs from
    steps_to_centring: int  # until the origin may move again

    # A composite kernel is a sum of terms, and a term is its size times some of the parts.
    part_shape: Ints
    part_start: Ints  # part p has the entries of the next two arrays from part_start[p] to part_start[p + 1]
    part_columns: Ints
    part_scales: Floats  # what multiplies a column's product or squared difference
    term_size: Floats
    term_start: Ints  # likewise, for the next array
    term_parts: Ints
    white: float  # K[s, s] also holds this, divided by the sample's `sample_weight`

    held: int
    extent: int  # every slot ever used lies below this multiple of TILE
    order: Ints  # the held slots, oldest first, then the vacant ones
    bias: float
    tolerance: float  # the violation that counts as none
    blur: float  # the rounding in a sample's error, for each unit of its reach
    rounding: float  # and in the error of the sample that reaches furthest
    wear: float  # how much weight has moved since the errors were last computed afresh
    ready: int  # 0 while only the samples, weights and bias are set, and `rebuild` must derive the rest
    drive_limit: int  # the bound on the work of one step

    # By slot.
    inputs: Matrix  # feature f of slot s is at [s // TILE * features + f, s % TILE]
    target: Floats
    lower: Floats
    upper: Floats
    sample_weight: Floats  # the caller's; `lower` and `upper` already allow for it
    weight: Floats
    error: Floats  # target - K @ weight; the residual is error - bias
    floor: Floats  # a weight is optimal while its residual is between floor and ceiling
    ceiling: Floats
    diagonal: Floats  # K[s, s]
    reach: Floats  # |K[s, t]| <= reach[s] * reach[t]
    in_margin: Floats  # 1 or 0
    row_of: Ints  # where its kernel row is cached, or NONE

    # The cache of kernel rows. What it holds changes the speed, never a result.
    rows: Matrix
    row_owner: Ints
    rows_used: int
    spare_rows: int  # kept beyond the margin set's own, since a sample that leaves the set often returns soon
    next_eviction: int

    # By position in the margin set.
    size: int
    members: Ints
    value: Floats  # the weight as it moves; `weight` and `error` catch up later
    least: Floats  # the stretch of weights over which the objective is smooth
    most: Floats
    direction: Floats
    pivot: Floats
    pending: Floats  # see `leap`
    ahead: Floats  # the next sample's row of L, in the making
    factor: Matrix  # column j of L is row j here, zero on and above the diagonal

    # By place in the shortlist, which lasts only between two passes over the window.
    listed: int
    shortlist: Ints
    drift: Floats  # how far a listed sample's error has moved since `error` was current
    panel: Matrix  # for each cached row of a member, its entries for the listed samples

    # The last prediction's kernel row, since a stream usually learns that very sample next.
    predicted_point: Floats
    predicted_row: Floats
    predicted: Ints  # its one entry is EMPTY, KEPT, or BUSY while a thread writes

    point: Floats  # one sample's features, side by side
    change: Floats  # scratch for a product with kernel rows
    changed_rows: Ints
    queue: Ints  # the slots that are about to join the margin set


attach = lay_out(Workspace)

# Besides the inputs, the shortlist and the matrices, each has a place for every slot.
_FLOATS = (
    *("target", "lower", "upper", "weight", "error", "floor", "ceiling", "diagonal", "reach", "in_margin"),
    *("value", "least", "most", "direction", "pivot", "change", "sample_weight", "pending", "ahead", "predicted_row"),
)
_INTS = ("order", "row_of", "row_owner", "members", "changed_rows", "queue")
# Above this size, memory is mapped rather than cleared.
_LAZY_BYTES = 300_000


def whole_tiles(count: int) -> int:
    return -(-count // TILE) * TILE


def inputs_of(w: Workspace, slots: Ints) -> Floats:
    return w.inputs.reshape(-1, w.features, TILE)[slots // TILE, :, slots % TILE]


def place_inputs(w: Workspace, slots: Ints, inputs: Floats) -> None:
    w.inputs.reshape(-1, w.features, TILE)[slots // TILE, :, slots % TILE] = inputs


def _padded(window: int) -> int:
    """A spare vector lets loops overrun, and an odd stride spreads a matrix's rows over the processor's cache."""
    return whole_tiles(window) + LANES


def bytes_needed(window: int, features: int) -> int:
    """The most memory that a model can ever use, which is with every sample in the margin set."""
    return 8 * _padded(window) * (2 * whole_tiles(window) + SHORTLIST + features + len(_FLOATS) + len(_INTS))


def _zeros(rows: int, columns: int) -> Floats:
    """A matrix that starts on a cache line. A large one takes memory only for the pages that are written to."""
    count = rows * columns
    if 8 * count > _LAZY_BYTES:
        pages: Any = mmap.mmap(-1, 8 * count, access=mmap.ACCESS_COPY)
        return np.ndarray((rows, columns), np.float64, pages)
    spare = np.zeros(count + LANES)
    skip = -spare.ctypes.data // 8 % LANES
    return spare[skip : skip + count].reshape(rows, columns)


def allocate(window: int, features: int) -> Workspace:
    w = Workspace(window=window, features=features, spare_rows=SPARE_ROWS)
    slots, padded = whole_tiles(window), _padded(window)
    vectors = _zeros(len(_FLOATS) + len(_INTS), padded)
    arrays = (*vectors[: len(_FLOATS)], *vectors[len(_FLOATS) :].view(np.int64))
    for name, array, address in zip((*_FLOATS, *_INTS), arrays, itertools.count(vectors.ctypes.data, 8 * padded)):
        w.hold(name, array, address)
    w.hold("inputs", _zeros(slots // TILE * features, TILE))
    w.hold("factor", _zeros(slots, padded))
    w.hold("panel", _zeros(slots, SHORTLIST))
    w.hold("shortlist", np.zeros(SHORTLIST, np.int64))
    w.hold("drift", np.zeros(SHORTLIST))
    w.hold("point", np.zeros(features))
    w.hold("predicted_point", np.zeros(features))
    w.hold("predicted", np.zeros(1, np.int64))
    w.order[:] = np.arange(padded)
    w.floor[:], w.ceiling[:] = -np.inf, np.inf
    empty_row_cache(w)
    return w


def holding(inputs: Floats) -> Workspace:
    """Only what evaluating a kernel against these samples needs."""
    w = Workspace(held=len(inputs), extent=whole_tiles(len(inputs)), features=inputs.shape[1])
    w.hold("inputs", _zeros(w.extent // TILE * w.features, TILE))
    place_inputs(w, np.arange(w.held), inputs)
    return w


def empty_row_cache(w: Workspace) -> None:
    """This also gives its memory back."""
    w.hold("rows", _zeros(whole_tiles(w.window), _padded(w.window)))
    w.row_of[:], w.rows_used, w.next_eviction = NONE, 0, 0
