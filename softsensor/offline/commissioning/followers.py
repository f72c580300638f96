"""Inputs that follow the target instead of leading it, as a temperature downstream of it does.

This is Granger's test on the changes of both, in each direction. A control valve follows the target too, but it also
leads it, and so it passes.
"""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from softsensor.history import History, Series
from softsensor.state import Floats, Ints

_PAST_TICKS = 4  # steam reaches the next thermocouple within a few ticks
# With fewer rows, chance alone can explain the least share below.
_LEAST_ROWS, _MOST_ROWS = 200, 20_000
# The target's past must explain this share of what a tag's own past leaves open, and far more than the other way round.
_LEAST_SHARE, _LEAST_RATIO = 0.2, 4
# Changes are clipped here, so that one trip does not decide.
_CLIPPED_QUANTILE = 0.995


def followers(history: History, target: str, inputs: Iterable[str], period_ms: int) -> list[str]:
    # A slow target has no neighbouring ticks, and nothing is said about it.
    ticks_ms = np.unique(-(-history.tags[target].time_ms // period_ms) * period_ms)[-_MOST_ROWS:]
    if len(ticks_ms) < _LEAST_ROWS:
        return []
    unbroken = (sliding_window_view(np.diff(ticks_ms), 1 + _PAST_TICKS) == period_ms).all(axis=1)
    if unbroken.sum() < _LEAST_ROWS:
        return []
    own, found = _changes(history.tags[target], ticks_ms)[unbroken], []
    for tag in inputs:
        other = _changes(history.tags[tag], ticks_ms)[unbroken]
        if _share_explained(other, by=own) > max(_LEAST_SHARE, _LEAST_RATIO * _share_explained(own, by=other)):
            found.append(tag)
    return found


def _changes(series: Series, ticks_ms: Ints) -> Floats:
    """A row for each tick: the changes before it, and last its own."""
    changes = np.diff(series.held_at(np.maximum(ticks_ms, series.time_ms[0])))
    limit = np.quantile(np.abs(changes), _CLIPPED_QUANTILE)
    return sliding_window_view(changes.clip(-limit, limit) / (limit or 1), 1 + _PAST_TICKS)


def _share_explained(changes: Floats, by: Floats) -> float:
    def squared_error(past: Floats) -> float:
        return float(np.square(changes[:, -1] - past @ np.linalg.lstsq(past, changes[:, -1])[0]).sum())

    alone = squared_error(changes[:, :-1])
    # A counter's own past leaves nothing but rounding to explain.
    return 1 - squared_error(np.hstack([changes[:, :-1], by[:, :-1]])) / alone if alone > 1e-9 else 0.0
