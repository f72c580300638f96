"""The order in which candidate inputs deserve a place, by forward selection with linear models.

Each step takes the tag that explains most of what those before it left over, so a second flow meter that says
nothing new comes late, however well it follows the target.
"""

import numpy as np

from softsensor.config import SensorConfig
from softsensor.model.lags import Lags
from softsensor.offline.commissioning.dataset import Dataset
from softsensor.state import Floats

MOST_INPUTS = 20  # a forecaster's work grows with the square of this
_RIDGE = 0.01  # as a share of each feature's variance
_OUTLYING = 6.0  # standard deviations


def best_inputs(config: SensorConfig, dataset: Dataset) -> tuple[str, ...]:
    """Best first. `config.inputs` are the candidates, and the columns of `dataset`."""
    lags = Lags(len(config.inputs), np.array(config.model.lags_for(config.period)) / config.period, kept_changes=1)
    levels = lags.history(dataset.inputs, dataset.time_ms // config.period, np.arange(len(dataset.labels)))[0]
    levels = levels.swapaxes(1, 2)  # by tick, tag and filter
    horizon_ms = min((horizon for horizon in config.horizons if horizon), default=0)
    labelled, labels = dataset.labelled, dataset.labels
    problems = [
        _LeastSquares(levels[labelled], labels[labelled]),
        _LeastSquares(np.diff(levels[labelled], axis=0), np.diff(labels[labelled])),
    ]
    coming = dataset.labels_after(horizon_ms) - labels
    if horizon_ms and len(known := np.flatnonzero(~np.isnan(coming))) > 1:
        problems.append(_LeastSquares(np.diff(levels[known], axis=2), coming[known]))
    order: list[int] = []
    for _ in range(min(MOST_INPUTS, dataset.inputs.shape[1])):
        gains = np.sum([problem.gains() for problem in problems], axis=0)
        gains[order] = -np.inf
        order.append(int(gains.argmax()))
        for problem in problems:
            problem.take(order[-1])
    return tuple(config.inputs[column] for column in order)


class _LeastSquares:
    """A least-squares problem as a Gram matrix, from which each chosen tag's features are swept out."""

    def __init__(self, features: Floats, labels: Floats) -> None:
        count, self._tags, self._width = features.shape
        columns = _standardised(np.column_stack([features.reshape(count, -1), labels]))
        self._gram = columns.T @ columns / count + _RIDGE * np.eye(columns.shape[1])

    def gains(self) -> Floats:
        """For each tag, the logarithm of the factor by which it would shrink the squared error."""
        members = np.arange(self._tags * self._width).reshape(self._tags, self._width)
        blocks = self._gram[members[:, :, None], members[:, None, :]] + _RIDGE * np.eye(self._width)
        moments = self._gram[-1, members][..., None]
        explained = (moments * np.linalg.solve(blocks, moments)).sum(axis=(1, 2))
        gains: Floats = -np.log1p(-explained / self._gram[-1, -1])
        return gains

    def take(self, tag: int) -> None:
        own = slice(tag * self._width, (tag + 1) * self._width)
        self._gram -= self._gram[:, own] @ np.linalg.solve(self._gram[own, own], self._gram[own])


def _standardised(columns: Floats) -> Floats:
    known = ~np.isnan(columns)
    means = np.nansum(columns, axis=0) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, columns - means, 0.0)
    spreads = centred.std(axis=0)
    # Rounding leaves a constant column a spread of almost, but not quite, zero.
    scaled: Floats = centred / np.where(spreads > 1e-12 * abs(means), spreads, np.inf)
    return scaled.clip(-_OUTLYING, _OUTLYING)
