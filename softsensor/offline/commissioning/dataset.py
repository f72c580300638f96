"""Aligned ticks as the forecaster takes them, and the bounded parts of a long history that are worth the time."""

import numpy as np
from msgspec import Struct

from softsensor.state import Floats, Ints

HELD_OUT_SHARE = 0.2
# The ranking of inputs sees about this many target readings, in a few blocks from across the history.
_RANKING_READINGS = 3600
_RANKING_TICKS = 24_000
_RANKING_BLOCKS = 3
# The models have forgotten anything older than this many target readings.
_TRAINING_READINGS = 60_000
_TRAINING_TICKS = 600_000


class Samples(Struct, frozen=True):
    time_ms: Ints
    inputs: Floats  # a row for each tick
    labels: Floats  # NaN where the target was not read

    def rows(self, rows: slice | Ints) -> "Samples":
        return Samples(self.time_ms[rows], self.inputs[rows], self.labels[rows])

    @property
    def labelled(self) -> Ints:
        return np.flatnonzero(~np.isnan(self.labels))

    def labels_after(self, wait_ms: int) -> Floats:
        later = np.minimum(np.searchsorted(self.time_ms, self.time_ms + wait_ms), len(self.time_ms) - 1)
        return np.where(self.time_ms[later] == self.time_ms + wait_ms, self.labels[later], np.nan)


def training_part(samples: Samples) -> Samples:
    labelled = samples.labelled
    start = labelled[-_TRAINING_READINGS] if len(labelled) > _TRAINING_READINGS else 0
    return samples.rows(slice(max(start, labelled[-1] - _TRAINING_TICKS), None))


def held_out_from_ms(training: Samples) -> int:
    """The last target readings play no part in any choice."""
    labelled = training.labelled
    return int(training.time_ms[labelled[int((1 - HELD_OUT_SHARE) * len(labelled))]])


def ranking_part(samples: Samples, before_ms: int) -> Samples:
    samples = samples.rows(slice(int(np.searchsorted(samples.time_ms, before_ms))))
    labelled = samples.labelled
    spacing = float(np.median(np.diff(labelled)))
    length = int(min(_RANKING_READINGS * spacing, _RANKING_TICKS) / _RANKING_BLOCKS)
    if len(samples.labels) <= _RANKING_BLOCKS * length:
        return samples
    # Placed by readings, so that no block falls where the target is missing.
    ends = labelled[np.linspace(0, len(labelled) - 1, _RANKING_BLOCKS + 1).astype(int)[1:]] + 1
    return samples.rows(np.unique(np.concatenate([np.arange(max(end - length, 0), end) for end in ends])))
