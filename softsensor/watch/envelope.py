"""The operating envelope: the range in which each tag is known, and which readings are too far out to believe."""

from typing import Any

import numpy as np

from softsensor.jit import compiled
from softsensor.watch.record_array import RecordArray

# Distances beyond the known range, as shares of its width. The gap between the two is the deadband.
UNFAMILIAR, FAMILIAR = 0.5, 0.25
# No plant quantity is this many times the most that it has ever been, nor a steady one as much less than its least.
# Codes such as 32767, and typing errors, are.
_ABSURD = 8
# A range means something after this many changes of the tag.
FEWEST_CHANGES = 20
# A gap allows a larger leap, of at most this many widths. So does a range that is only hours old.
_WIDEST_LEAP = 3
# Wild readings are believed after all once this many in a row are near the last, by this share of the leap.
STEADY_READINGS, _STEADY = 2, 0.2
# A flow or a load under this share of the least that it has run at has stopped.
IDLE = 0.25

_FIELDS = [
    ("low", "f8"),
    ("high", "f8"),
    ("age", "i8"),  # the beats that it has learned
    ("is_young", "?"),
    ("latest", "f8"),  # the last reading that was believed, corrected
    ("beyond", "f8"),  # how far outside the range the last reading was, in widths
    ("wild", "?"),
    ("wild_value", "f8"),
    ("wild_since_ms", "i8"),
    ("steady", "i8"),
]


def envelope(count: int) -> RecordArray:
    return RecordArray(_FIELDS, count, low=np.nan, high=np.nan, latest=np.nan)


@compiled()
def is_absurd(known: Any, value: float) -> bool:
    return bool(abs(value) > _ABSURD * max(abs(known.low), abs(known.high)) > 0)


@compiled()
def is_wild(known: Any, value: float, changes: int, beats: float) -> bool:
    """Whether the tag has leapt, in so many beats, by more than its whole range and well out of it."""
    if changes < FEWEST_CHANGES:
        return is_absurd(known, value) or bool(changes > 2 and known.high / 2 < known.low > _ABSURD * abs(value))
    widths = _WIDEST_LEAP if known.is_young else 1 if known.wild else min(beats, _WIDEST_LEAP)
    leap = (known.high - known.low) * widths
    return bool(abs(value - known.latest) > leap and max(known.low - value, value - known.high) > UNFAMILIAR * leap)


@compiled()
def hold_wild(known: Any, time_ms: int, value: float, must_move: bool) -> None:
    """Take a wild reading. A broken circuit sticks and a loose contact scatters, but a real quantity moves steadily."""
    step = abs(value - known.wild_value)
    if not known.wild:
        known.wild_since_ms, known.steady = time_ms, 0
    elif step > _STEADY * abs(value - known.latest) or (must_move and step == 0):
        known.steady = 0
    else:
        known.steady += 1
    known.wild_value = value
    known.wild = known.steady < STEADY_READINGS


@compiled()
def locate(known: Any, value: float) -> None:
    # A tag that was always constant is unfamiliar as soon as it moves by more than rounding.
    width = max(known.high - known.low, 1e-9 * (1 + abs(value)))
    distance = max(known.low - value, value - known.high)
    known.beyond = distance / width if distance > 0 else 0.0


@compiled()
def extend(known: Any, value: float, share: float) -> None:
    """One visit is no experience: an edge moves only this share of the way."""
    if np.isnan(known.low):
        known.low = known.high = value
    known.age += 1
    known.low += share * min(value - known.low, 0.0)
    known.high += share * max(value - known.high, 0.0)


@compiled()
def is_idle(known: Any, value: float) -> bool:
    """A tag that is often near zero, like the flow of a plant that stops every night, never is."""
    return bool(known.low > IDLE * IDLE * known.high > 0 and abs(value) < IDLE * known.low)
