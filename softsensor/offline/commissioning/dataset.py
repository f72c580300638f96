"""Aligned ticks as the forecaster takes them, and the bounded parts of a long history that are worth the time."""

import numpy as np
from msgspec import Struct

from softsensor.state import Floats, Ints

HELD_OUT_SHARE = 0.2  # the customary split: enough to score by, and most is left to tune on
# The ranking of inputs sees about this many target readings, in a few blocks from across the history.
_RANKING_READINGS = 3600
_RANKING_TICKS = 24_000  # where the target is seldom read: each tick is filtered for every candidate
_RANKING_BLOCKS = 3
# Older readings are thinned to spells. A third of this is faster, but raised a seasonal plant's error by up to 13%.
_TRAINING_READINGS = 60_000
_TRAINING_TICKS = 600_000  # bounds the time where the target is seldom read


class Dataset(Struct, frozen=True):
    time_ms: Ints
    inputs: Floats  # a row for each tick
    labels: Floats  # NaN where the target was not read

    def rows(self, rows: slice | Ints) -> "Dataset":
        return Dataset(self.time_ms[rows], self.inputs[rows], self.labels[rows])

    @property
    def labelled(self) -> Ints:
        return np.flatnonzero(~np.isnan(self.labels))

    def labels_after(self, wait_ms: int) -> Floats:
        later = np.minimum(np.searchsorted(self.time_ms, self.time_ms + wait_ms), len(self.time_ms) - 1)
        return np.where(self.time_ms[later] == self.time_ms + wait_ms, self.labels[later], np.nan)


def training_part(dataset: Dataset) -> Dataset:
    labelled = dataset.labelled
    start = labelled[-_TRAINING_READINGS] if len(labelled) > _TRAINING_READINGS else 0
    return dataset.rows(slice(max(start, labelled[-1] - _TRAINING_TICKS), None))


def held_out_from_ms(training: Dataset) -> int:
    """The last target readings play no part in any choice."""
    labelled = training.labelled
    return int(training.time_ms[labelled[int((1 - HELD_OUT_SHARE) * len(labelled))]])


def ranking_part(dataset: Dataset, before_ms: int) -> Dataset:
    dataset = dataset.rows(slice(int(np.searchsorted(dataset.time_ms, before_ms))))
    labelled = dataset.labelled
    spacing = float(np.median(np.diff(labelled)))
    length = int(min(_RANKING_READINGS * spacing, _RANKING_TICKS) / _RANKING_BLOCKS)
    if len(dataset.labels) <= _RANKING_BLOCKS * length:
        return dataset
    # Placed by readings, so that no block falls where the target is missing.
    ends = labelled[np.linspace(0, len(labelled) - 1, _RANKING_BLOCKS + 1).astype(int)[1:]] + 1
    return dataset.rows(np.unique(np.concatenate([np.arange(max(end - length, 0), end) for end in ends])))
