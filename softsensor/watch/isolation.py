"""Who is to blame for a departure: one instrument, one of two, or the target and the plant between them."""

from typing import NamedTuple

import numpy as np

from softsensor.watch.chart import FAST, SLOW, ControlChart
from softsensor.watch.drift import DriftMonitor

# One suspect is named when its evidence is this many times the next one's.
_CLEAR_LEAD = 1.2
# Of two twins, one is cleared when the rest of the plant is clearly over this many deviations from where its guilt
# would put it, and nearer to where the other's would. They must be as far apart, lest the plant's own wander decides.
_DEVIATIONS = 2.5


class Departure(NamedTuple):
    suspects: list[int]  # one instrument, two that cannot be told apart, or none if the plant may have changed
    size: float
    limit: float
    margin: float  # a further departure of this size is news
    onset_ms: int
    is_slow: bool


def isolate(drift: DriftMonitor) -> Departure | None:
    """The most specific explanation. A named instrument gets corrected, which uncovers whatever else is wrong."""
    if not drift.departed:
        return None
    named = _among_inputs(drift)
    if named is not None:
        return _departure(drift.relation, named, [named])
    if drift.twin.beyond.any():
        suspects = _among_twins(drift)
        return _departure(drift.twin, suspects[0], suspects)
    for speed in (FAST, SLOW):
        for chart in (drift.balance, drift.relation):
            if chart["beyond"][speed, 0]:
                return _departure(chart, 0, [])
    return None


def _among_inputs(drift: DriftMonitor) -> int | None:
    """The tag that moved has the largest standardised residual. Other quarrels are the plant's."""
    chart, reference = drift.relation, drift.reference
    if not chart.beyond[1:].any():
        return None
    evidence = np.abs(chart["level"][FAST]) / np.where(reference.unexplained > 0, reference.unexplained, np.inf)
    evidence[[0, *(index for index, twins in enumerate(reference.twins) if twins)]] = 0.0
    first, second = np.argsort(-evidence, kind="stable")[:2].tolist()
    is_clear = evidence[first] > _CLEAR_LEAD * evidence[second]
    return first if is_clear and abs(chart["level"][FAST, first]) > chart["limit"][FAST, first] else None


def _among_twins(drift: DriftMonitor) -> list[int]:
    chart = drift.twin
    apart = chart["level"][FAST]
    first = int(np.argmax((np.abs(apart) / chart["limit"][FAST] + 1) * chart.beyond))
    group = sorted([first, *drift.reference.twins[first]], key=lambda index: -abs(apart[index]))
    if len(group) < 2 or abs(apart[group[0]]) > _CLEAR_LEAD * abs(apart[group[1]]):
        return group[:1]
    first, second = sorted(group[:2])
    # The one that moved is as far from the rest of the plant as from its twin.
    witness = drift.relation if first else drift.judge
    for speed in (SLOW, FAST):
        gap, level = chart["level"][speed, first], witness["level"][speed, first]
        noise = max(_DEVIATIONS * witness.deviation[speed, first], witness.peak[speed, first])
        if witness is drift.balance:  # its limits allow for what a young baseline has not seen
            noise = witness["calibrated"][speed, 0]
        if abs(gap) > noise and max(abs(level), abs(level - gap)) > _CLEAR_LEAD * noise:
            return [first if abs(level - gap) < abs(level) else second]
    return [first, second]


def _departure(chart: ControlChart, index: int, suspects: list[int]) -> Departure:
    speed = chart.speed_of(index)
    line = chart.records[speed, index]
    # An instrument's error is needed as it is now, and the slow average lags.
    size = chart["level"][FAST if suspects else speed, index]
    # A departure is news each time that it has doubled, and a large one when a new fault could stand out against it.
    limit = chart["limit"][FAST, index]
    margin = np.clip(abs(size) / 2, limit, np.inf if suspects else 2 * limit)
    return Departure(suspects, float(size), float(line["limit"]), float(margin), int(line["onset_ms"]), speed == SLOW)
