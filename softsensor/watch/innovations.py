"""Predicts each tag's change over one beat from the other tags' changes and from everyone's recent ones.

Changes, unlike levels, look the same at every load. They also show cause and effect inside a control loop, where
levels mislead: the spray is high when the steam is hot, yet more spray is followed by cooler steam.
"""

import numpy as np

from softsensor.jit import compiled
from softsensor.state import Floats, Stateful
from softsensor.times import MINUTE_MS
from softsensor.watch.regression import precision, residual_weights

# Steam cannot jump within the first of these. Within the second a plant can change for good, so that a jump proves
# nothing about an instrument, and a cause cannot be told from its effect.
SHORT_BEAT_MS, LONG_BEAT_MS = 2 * MINUTE_MS, 15 * MINUTE_MS
# The past enters as averages of earlier changes, each giving this share to the newest.
_SHARES = (1.0, 0.3, 0.1)
_LAYERS = 1 + len(_SHARES)
BATCH_BEATS = 64
# Of what one batch taught, half is left after about a month of minutes.
KEPT_PER_BATCH = 0.999
# A fit costs as much as several batches, and soon changes little.
_BATCHES_PER_FIT = 16
_RIDGE = 1e-3
# A target that returns by less than this share a beat has no settled response to speak of.
_LEAST_SETTLING = 0.02


class InnovationModel(Stateful):
    STATE = ("row", "batch", "filled", "batches", "scatter", "weights")
    SYMMETRIC = ("scatter",)

    def __init__(self, count: int, causes: list[int], instant: bool) -> None:
        """The target is predicted from its own past and its `causes` alone, and only with `instant` from their
        changes in the same beat. In a short beat those are the controller answering the target, right or wrong.
        """
        self._causes = causes
        lagged = [layer * count + tag for layer in range(1, _LAYERS) for tag in (0, *causes)]
        self._target_columns = [0, *(causes if instant else []), *lagged]
        self.row = np.zeros((_LAYERS, count))  # this beat's changes, then the averages
        self.batch = np.zeros((BATCH_BEATS, _LAYERS * count))
        self.filled = 0
        self.batches = 0
        self.scatter = np.zeros((_LAYERS * count, _LAYERS * count))
        self.weights = np.eye(_LAYERS * count, count)  # the flattened row times these is each tag's innovation

    def learn(self) -> bool:
        """Take the row that was put into the batch as normal. True if that completes the batch."""
        self.filled = (self.filled + 1) % BATCH_BEATS
        if self.filled:
            return False
        self.batches += 1
        self.scatter *= KEPT_PER_BATCH
        self.scatter += self.batch.T @ self.batch
        if self.batches < _BATCHES_PER_FIT or self.batches % _BATCHES_PER_FIT == 0:
            self.fit()
        return True

    def fit(self) -> None:
        count, columns = self.row.shape[1], self._target_columns
        inverse = self._precision(self.scatter)
        self.weights = np.ascontiguousarray(inverse[:, :count] / np.diag(inverse)[:count])
        self.weights[:, 0] = 0.0
        self.weights[columns, 0] = residual_weights(self._precision(self.scatter[np.ix_(columns, columns)]), 0)

    def gains(self) -> Floats | None:
        """The lasting effect on the target of one unit of each tag, or None where the data does not show it."""
        settled = self.weights[:, 0].reshape(self.row.shape).sum(axis=0)
        if settled[0] < _LEAST_SETTLING or not settled[self._causes].any():
            return None
        gains: Floats = -settled / settled[0]
        gains[0] = 0.0
        return gains

    def powers(self) -> Floats:
        """A tag's deviation over n beats is about n to this power times that over one.

        That is the root for a random walk, and more for a tag that tends to keep its course.
        """
        count = self.row.shape[1]
        own = self.weights.reshape(_LAYERS, count, count).diagonal(axis1=1, axis2=2)
        powers: Floats = np.interp(-np.dot(_SHARES, own[1:]), [0, 1], [0.5, 1.2])
        return powers

    def _precision(self, scatter: Floats) -> Floats:
        return precision(scatter, _RIDGE + 0.5 * (len(scatter) / (BATCH_BEATS * self.batches)) ** 2)


@compiled()
def innovate(row: Floats, weights: Floats, changes: Floats) -> Floats:
    """Moves the row on by a beat, and returns how much more each tag changed than predicted.

    A tag whose change is NaN is taken to have done as predicted.
    """
    count = len(changes)
    for tag in range(count):
        for layer in range(1, _LAYERS):
            row[layer, tag] += _SHARES[layer - 1] * (row[0, tag] - row[layer, tag])
        row[0, tag] = 0.0 if np.isnan(changes[tag]) else changes[tag]
    innovations = np.zeros(count)
    for column, change in enumerate(row.ravel()):
        for tag in range(count):
            innovations[tag] += change * weights[column, tag]
    for tag in range(count):
        if np.isnan(changes[tag]):
            discount(row, weights, innovations, tag)
    return innovations


@compiled()
def discount(row: Floats, weights: Floats, innovations: Floats, tag: int) -> None:
    """Replace the tag's change by its prediction, also in what the others are predicted from."""
    amount = innovations[tag]
    row[0, tag] -= amount
    for other in range(len(innovations)):
        innovations[other] -= amount * weights[tag, other]
