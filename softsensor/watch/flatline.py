"""Tags that have stopped moving, as opposed to tags that are rightly flat."""

from typing import Any

import numpy as np

from softsensor.config import SensorConfig
from softsensor.jit import compiled
from softsensor.times import MINUTE_MS
from softsensor.watch.record_array import RecordArray

# A tag that changes at every reading is frozen after this many times its longest flat spell. A target that
# changes at every tenth, as under deadband compression, has far longer spells to come and gets ten times as long.
_SPELL_FACTOR = 4
# Rounding alone repeats a healthy reading a few times.
_SHORTEST_MS, _FEWEST_REPEATS = 10 * MINUTE_MS, 6
# Until a tag has changed this often, its flat spells are unknown.
_FEWEST_CHANGES = 50
# But a target that repeats itself this often was dead from the start.
_DEAD_REPEATS = 360

_FIELDS = [
    ("value", "f8"),
    ("since_ms", "i8"),  # when it took that value
    ("repeats", "i8"),
    ("longest", "i8"),  # the most repeats that have ended well
    ("readings", "i8"),
    ("changes", "i8"),
    ("frozen", "?"),
    ("frozen_ms", "i8"),  # when that was found
]


def flat_lines(count: int) -> RecordArray:
    return RecordArray(_FIELDS, count, value=np.nan)


def allowed_repeats(config: SensorConfig, beat_ms: int) -> tuple[Any, int]:
    """For each tag the configured number, or NaN; and the least that is allowed without one."""
    after_ms = config.alarms.frozen_after
    configured = np.nan if after_ms is None else after_ms / beat_ms
    by_tag = np.array([np.inf if config.tag(tag).may_be_flat else configured for tag in config.all_tags])
    return by_tag, max(_FEWEST_REPEATS, _SHORTEST_MS // beat_ms)


@compiled()
def is_lively(line: Any) -> bool:
    """Whether most readings of the tag differ from the last."""
    return bool(2 * line.changes > line.readings >= _FEWEST_REPEATS)


@compiled()
def note_reading(line: Any, time_ms: int, reading: float, running: bool) -> None:
    """While the unit is stopped anything may be flat, so repeats do not count."""
    if reading != line.value:
        if not line.frozen:
            line.longest = max(line.longest, line.repeats)
            line.readings += line.repeats + 1
            line.changes += 1
        line.value, line.since_ms, line.repeats, line.frozen = reading, time_ms, 0, False
    elif running:
        line.repeats += 1


@compiled()
def is_overdue(line: Any, configured: float, fewest: int, is_target: bool) -> bool:
    if not np.isnan(configured):
        return bool(line.repeats >= configured and (is_target or line.changes >= _FEWEST_CHANGES))
    if not (is_target or is_lively(line)):  # it is parked or compressed, and may rest for any time
        return False
    if line.changes < _FEWEST_CHANGES:
        return bool(is_target and line.changes == 1 and line.repeats >= _DEAD_REPEATS)
    return bool(line.repeats >= max(fewest, _SPELL_FACTOR * line.longest * line.readings / line.changes))
