"""A linear regression whose weights drift, with a bias that fades: a Kalman filter.

    target = weights . features + bias + noise

The weights are random walks and the bias is an Ornstein-Uhlenbeck process. Variances are multiples of the noise's,
so the target's unit does not matter.
"""

import math
from typing import NamedTuple

import numpy as np

from softsensor.model.linalg import add_scaled, copy, dot
from softsensor.model.part import Part, internal, laid_out
from softsensor.model.scaling import Scaler
from softsensor.state import Floats
from softsensor.svm.native.struct import Matrix

_UNKNOWN_LEVEL_VARIANCE = 1e6  # so that the first label sets the level
# A weight that the data never tests would grow ever less certain, and then leap. This multiple of its prior stops it.
_WIND_UP_LIMIT = 4.0
# A unit that stood still for a month has not drifted for a month.
_LONGEST_DRIFT = 200.0
_LEVEL_DRIFT = 12.0  # fouling and recalibration move the level more than any one weight


class KalmanParameters(NamedTuple):
    """Times count in the time units of `Estimator`."""

    prior: float  # the variance of each weight
    drift: float  # the share of that which is added in each time unit
    bias_variance: float
    bias_time: float


@laid_out
class KalmanRegression(Part):
    STATE = ("state", "covariance")
    SYMMETRIC = ("covariance",)

    state: Floats  # the weights, then the bias
    covariance: Matrix
    bias_time: float
    _prior: float
    _drift: float
    _bias_variance: float
    _gain: Floats

    def __init__(self, size: int, parameters: KalmanParameters) -> None:
        """`size` counts the constant. Longer feature vectors are read only that far."""
        self._prior, self._drift, self._bias_variance, self.bias_time = parameters
        self.state, self._gain = np.zeros(size + 1), np.zeros(size + 1)
        self.covariance = np.diag([_UNKNOWN_LEVEL_VARIANCE, *[parameters.prior] * (size - 1), parameters.bias_variance])

    @internal
    def learn(self, features: Floats, label: float, elapsed: float) -> None:
        self._age(elapsed)
        self._restrain()
        state, covariance, gain, bias = self.state, self.covariance, self._gain, len(self.state) - 1
        read = features[:bias]
        for i in range(len(state)):
            gain[i] = dot(read, covariance[i]) + covariance[i, bias]
        self._correct(label - state[bias] - dot(read, state), 1.0 + max(gain[bias] + dot(read, gain), 0.0))

    @internal
    def rescale(self, scaler: Scaler) -> None:
        covariance = self.covariance
        scaler.convert_weights(self.state[:-1])
        for _ in range(2):  # the rows, and then the columns
            for i in range(len(covariance)):
                scaler.convert_weights(covariance[i, :-1])
            for i in range(len(covariance)):
                for j in range(i):
                    covariance[i, j], covariance[j, i] = covariance[j, i], covariance[i, j]
        for i in range(len(covariance)):  # only one triangle is stored, so rounding must not part the two
            for j in range(i):
                covariance[i, j] = covariance[j, i]
        self._restrain()

    @internal
    def _age(self, elapsed: float) -> None:
        covariance, bias = self.covariance, len(self.state) - 1
        growth, kept = self._prior * self._drift * min(elapsed, _LONGEST_DRIFT), math.exp(-elapsed / self.bias_time)
        self.state[bias] *= kept
        for j in range(bias):
            covariance[j, j] += growth if j else _LEVEL_DRIFT * growth
            covariance[j, bias] = covariance[bias, j] = kept * covariance[j, bias]
        covariance[bias, bias] = self._bias_variance + kept**2 * (covariance[bias, bias] - self._bias_variance)

    @internal
    def _restrain(self) -> None:
        """Observe afresh that a weight is near zero, wherever it has become much less certain than its prior."""
        for j in range(1, len(self.state) - 1):
            if self.covariance[j, j] > _WIND_UP_LIMIT * self._prior:
                copy(self.covariance[j], self._gain)
                self._correct(-self.state[j], self.covariance[j, j] + self._prior)

    @internal
    def _correct(self, error: float, variance: float) -> None:
        # Scaling both factors by the root keeps the covariance symmetric to the last bit.
        covariance, gain, root = self.covariance, self._gain, math.sqrt(variance)
        for i in range(len(gain)):
            gain[i] /= root
        add_scaled(self.state, 1.0, gain, error / root)
        for i in range(len(gain)):
            add_scaled(covariance[i], 1.0, gain, -gain[i])
