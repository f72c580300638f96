"""Standard units for features, which change rarely and exactly.

A scale that followed every sample would shift the ground under the learned weights. So the running moments only decide
when to adopt a new scaling, and each learner then converts what it knows into that.
"""

import math

import numpy as np

from softsensor.model.part import Part, entry_point, internal, laid_out
from softsensor.state import Floats
from softsensor.svm.native.struct import Matrix

# In standard deviations. Wide, because a unit that leaves its usual load really does go this far.
LIMIT = 15.0
# Fewer samples say too little about the spread to call any value wild.
SETTLED_COUNT = 20
_SLACK = 1.5  # the priors on weights hardly notice a scale that is off by this factor
# A feature whose scale leaps this far was as good as constant, and converting it would only lose precision.
_WIDEST_LEAP = 1e4
COUNT, MEAN, VARIANCE = range(3)  # rows of the moments
CENTRE, INVERSE_SCALE = range(2)  # rows of a scaling; the inverse scale is 0 for a feature that has never moved


@laid_out
class Scaler(Part):
    """Its features are a constant 1, and then the values in standard units, once for each of `layers`."""

    STATE = ("moments", "scaling")

    moments: Matrix
    scaling: Matrix
    _memory: float
    # By feature, from the scaling before: new = ratio * old + offset
    ratio: Floats
    offset: Floats

    def __init__(self, size: int, memory: float, layers: int = 1) -> None:
        self._memory = memory
        self.moments, self.scaling = np.zeros((3, size)), no_scaling(size)
        self.ratio, self.offset = np.ones(1 + layers * size), np.zeros(1 + layers * size)

    @internal
    def learn(self, values: Floats) -> bool:
        """Returns whether the scaling has changed, and the learners must convert."""
        scaling, size = self.scaling, len(values)
        if not update_moments(self.moments, scaling, values, self._memory):
            return False
        for j in range(size):
            old_centre, old = scaling[CENTRE, j], scaling[INVERSE_SCALE, j]
            adopt_moments(self.moments, scaling, j)
            new = scaling[INVERSE_SCALE, j]
            offset = (old_centre - scaling[CENTRE, j]) * new
            for feature in range(1 + j, len(self.ratio), size):
                self.ratio[feature] = new / old if old > 0 and new > old / _WIDEST_LEAP else 1.0
                self.offset[feature] = 0.0 if math.isnan(offset) else offset
        return True

    @internal
    def convert_sample(self, features: Floats) -> None:
        for j in range(1, len(features)):
            features[j] = self.ratio[j] * features[j] + self.offset[j] * features[0]

    @internal
    def convert_weights(self, weights: Floats) -> None:
        for j in range(1, len(weights)):
            weights[j] /= self.ratio[j]
            weights[0] -= weights[j] * self.offset[j]


def no_scaling(size: int) -> Floats:
    return np.array([np.full(size, np.nan), np.zeros(size)])


@internal
def adopt_moments(moments: Floats, scaling: Floats, j: int) -> None:
    scaling[CENTRE, j] = moments[MEAN, j] if moments[COUNT, j] > 0 else math.nan
    scaling[INVERSE_SCALE, j] = 1 / math.sqrt(moments[VARIANCE, j]) if moments[VARIANCE, j] > 0 else 0.0


@internal
def standard(value: float, centre: float, inverse_scale: float) -> float:
    """NaN gives 0."""
    z = (value - centre) * inverse_scale
    return 0.0 if math.isnan(z) else min(max(z, -LIMIT), LIMIT)


@entry_point
def standardise(values: Floats, scaling: Floats, features: Floats) -> None:
    for j in range(len(values)):
        features[j] = standard(values[j], scaling[CENTRE, j], scaling[INVERSE_SCALE, j])


@entry_point
def update_moments(moments: Floats, scaling: Floats, values: Floats, memory: float) -> bool:
    """Returns whether the scaling no longer fits."""
    misfit = False
    for j in range(len(values)):
        if math.isnan(values[j]):
            continue
        moments[COUNT, j] = min(moments[COUNT, j] + 1, memory)
        rate = 1 / moments[COUNT, j]
        deviation = values[j] - moments[MEAN, j]
        if moments[COUNT, j] > SETTLED_COUNT and moments[VARIANCE, j] > 0:
            # One wild value then widens the scale a little, and a lasting move widens it geometrically.
            reach = LIMIT * math.sqrt(moments[VARIANCE, j])
            deviation = min(max(deviation, -reach), reach)
        moments[MEAN, j] += rate * deviation
        moments[VARIANCE, j] = (1 - rate) * (moments[VARIANCE, j] + rate * deviation**2)
        stretch = math.sqrt(moments[VARIANCE, j]) * scaling[INVERSE_SCALE, j]
        shift = abs(moments[MEAN, j] - scaling[CENTRE, j]) * scaling[INVERSE_SCALE, j]
        fits = 1 / _SLACK < stretch < _SLACK and shift < _SLACK - 1
        if math.isnan(shift) or (moments[VARIANCE, j] > 0 and not fits):
            misfit = True
    return misfit
