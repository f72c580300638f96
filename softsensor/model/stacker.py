"""Stacking: weights for the members, none negative and summing to one, that minimise their recent joint error.

It has two levels. The first mixes the linear members, and the second that mix with two more, which bring in the SVR.
In a single mix, the many linear members would crowd those two out while evidence is scarce.

The best weights depend on how old the last target reading is, so there is a set for each band of ages.
"""

import math

import numpy as np

from softsensor.model.linalg import copy
from softsensor.model.part import Part, internal, laid_out
from softsensor.state import Floats
from softsensor.svm.native.struct import Matrices, Matrix

AGE_BANDS, _BAND_RATIO = 9, 3  # from one tick to several thousand
# Members come linear ones first. Weights and products have one more place, for the linear mix, before the last two.
LATE_MEMBERS = 2
LINEAR_MIX = -1 - LATE_MEMBERS

_TRUSTED_COUNT = 10  # with fewer samples, a band is better off with its neighbour's weights
_CAUTION = 3.0  # the pull towards weights that ignore how the members' errors cancel, which takes long to learn
_POOLING = 0.3  # what the bands on either side count for: a band sees few outages, and theirs are much like its own
_RECENT_PART = 3  # until the memory is full, it spans one part in so many of all samples: at first, no member knew much
_STEPS = 4  # of descent for each sample; the optimum moves little from one to the next
_NEGLIGIBLE = 1e-12  # of the mix's own squared error


@laid_out
class Stacker(Part):
    STATE = ("products", "counts", "scales", "weights")
    SYMMETRIC = ("products",)

    products: Matrices  # by band: of the errors, within each level
    counts: Floats
    scales: Floats
    weights: Matrix
    _memory: float
    _scale_memory: float
    _errors: Floats
    _penalties: Floats
    _pooled: Matrix

    def __init__(self, members: int, bands: int, memory: float, scale_memory: float) -> None:
        """Errors count relative to the mix's own over `scale_memory` samples, or one upset would fix the weights."""
        self._memory, self._scale_memory, size = memory, scale_memory, members + 1
        self.products, self.counts, self.scales = np.zeros((bands, size, size)), np.zeros(bands), np.zeros(bands)
        self.weights = np.full((bands, size), 1 / (members - LATE_MEMBERS))
        self.weights[:, LINEAR_MIX:] = 1 / (1 + LATE_MEMBERS)
        self._errors, self._penalties, self._pooled = np.zeros(size), np.zeros(size), np.zeros((size, size))

    @internal
    def learn(self, band: int, members: Floats, label: float) -> None:
        products, counts, scales, errors = self.products, self.counts, self.scales, self._errors
        counts[band] += 1
        rate = 1 / min(1 + (counts[band] - 1) / _RECENT_PART, self._memory)
        value, linear = blend(self.weights[band], members)
        scales[band] += max(rate, 1 / self._scale_memory) * ((value - label) ** 2 - scales[band])
        if not scales[band] > 1e-200:
            return
        size, split, unit = len(errors), len(errors) + LINEAR_MIX, math.sqrt(scales[band])
        for k in range(size):
            errors[k] = ((linear if k == split else members[k if k < split else k - 1]) - label) / unit
        younger, older = max(band - 1, 0), min(band + 1, len(counts) - 1)
        for first, stop in ((0, split), (split, size)):
            for i in range(first, stop):
                for j in range(first, stop):
                    products[band, i, j] += rate * (errors[i] * errors[j] - products[band, i, j])
                    beside = products[younger, i, j] + products[older, i, j]
                    self._pooled[i, j] = products[band, i, j] + _POOLING * beside
            self._descend(self.weights[band], first, stop, _CAUTION * math.sqrt(rate))
        self._lend()

    @internal
    def _descend(self, weights: Floats, first: int, stop: int, caution: float) -> None:
        """Move weight from the worst member that has any to the best, a few times; the next sample carries on."""
        products, penalties, least = self._pooled, self._penalties, math.inf
        for i in range(first, stop):
            least = min(least, products[i, i] + _NEGLIGIBLE)
        # A poor member pays most for its weight, or two wild ones whose errors happened to cancel would both be kept.
        for i in range(first, stop):
            penalties[i] = caution * (products[i, i] + _NEGLIGIBLE) ** 2 / least
        for _ in range(_STEPS):
            best = worst = first
            lowest, highest = math.inf, -math.inf
            for i in range(first, stop):
                slope = penalties[i] * weights[i]
                for j in range(first, stop):
                    slope += products[i, j] * weights[j]
                if slope < lowest:
                    best, lowest = i, slope
                if slope > highest and weights[i] > 0:
                    worst, highest = i, slope
            curvature = products[best, best] + products[worst, worst] - 2 * products[best, worst]
            curvature += penalties[best] + penalties[worst]
            if not (highest > lowest and curvature > 0):
                return
            moved = min(weights[worst], (highest - lowest) / curvature)
            weights[worst] -= moved
            weights[best] += moved

    @internal
    def _lend(self) -> None:
        """A band with little experience takes the weights of the nearest that has enough."""
        counts = self.counts
        for band in range(len(counts)):
            if counts[band] >= _TRUSTED_COUNT:
                continue
            lender = -len(counts)
            for other in range(len(counts)):
                if counts[other] >= _TRUSTED_COUNT and abs(other - band) <= abs(lender - band):
                    lender = other
            if lender >= 0:
                copy(self.weights[lender], self.weights[band])


@internal
def age_band(age: int) -> int:
    band, oldest = 0, 1
    while age > oldest and band < AGE_BANDS - 1:
        band, oldest = band + 1, oldest * _BAND_RATIO
    return band


@internal
def blend(weights: Floats, members: Floats) -> tuple[float, float]:
    """The whole mix and the linear one, by the weights of one band."""
    linear = 0.0
    for k in range(len(members) - LATE_MEMBERS):
        linear += weights[k] * members[k]
    value = weights[LINEAR_MIX] * linear
    for k in range(-LATE_MEMBERS, 0):
        value += weights[k] * members[k]
    return value, linear
