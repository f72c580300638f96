"""What an engineer should know of each tag before modelling it: rate, range, gaps, flat spells and sentinels."""

import re
from dataclasses import dataclass

import numpy as np

from softsensor.history import History, Series
from softsensor.state import Floats, Ints
from softsensor.times import MINUTE_MS

# A gap is a wait of more than this many usual steps.
GAP_STEPS = 5
# A flat spell is one value, repeated at least this often and for at least this long.
FLAT_READINGS = 10
FLAT_MS = 30 * MINUTE_MS

# What instruments and loggers write for "no value": runs of nines or eights, and the ends of 16-bit words.
_CONVENTIONAL = re.compile(
    r"-99(\.9+)?|-?(9{3,}(\.9+)?|8{3,}(\.8+)?|88\.8|3276\.?[78]|6553\.?5|214748364[78]|4294967295)"
)
_ABSURD = 1e15  # beyond any measurement, as the 3.4e38 of a float's limit is
# How many times their spread a value must lie outside the other readings, if it is conventional and if it is not.
_NEAR_SPREADS = 1
_FAR_SPREADS = 10
_EXTREMES_TRIED = 3  # at each end, since a logger may have a few codes


@dataclass(frozen=True)
class Spells:
    count: int = 0
    total_ms: int = 0
    longest_ms: int = 0
    longest_start_ms: int | None = None


@dataclass(frozen=True)
class TagAudit:
    period_ms: int | None  # the median step between readings
    minimum: float | None
    maximum: float | None
    gaps: Spells
    flat: Spells
    sentinels: dict[float, int]  # how often each comes


@dataclass(frozen=True)
class Audit:
    start_ms: int
    end_ms: int
    tags: dict[str, TagAudit]


def audit(history: History) -> Audit:
    times = [series.time_ms for series in history.tags.values() if len(series.time_ms)]
    start_ms, end_ms = min(int(one[0]) for one in times), max(int(one[-1]) for one in times)
    return Audit(start_ms, end_ms, {name: _audit_tag(one, start_ms, end_ms) for name, one in history.tags.items()})


def likely_sentinels(values: Floats) -> dict[float, int]:
    """Extreme values that stand for "no value": conventional ones, or ones that recur far from all the others."""
    distinct, counts = np.unique(values, return_counts=True)
    positions = np.arange(len(distinct))
    extremes = np.union1d(positions[:_EXTREMES_TRIED], positions[-_EXTREMES_TRIED:]).tolist()
    conventional = [index for index in extremes if _is_conventional(float(distinct[index]))]
    found = {}
    for index in extremes:
        value, count = float(distinct[index]), int(counts[index])
        others = np.delete(distinct, [index, *conventional])
        if index in conventional:
            likely = not len(others) or _lies_apart(value, others, _NEAR_SPREADS)
        else:
            # A few set points are far apart by nature, and a closed valve rightly reads zero.
            likely = (
                count > 1 and value != 0 and len(others) >= FLAT_READINGS and _lies_apart(value, others, _FAR_SPREADS)
            )
        if likely:
            found[value] = count
    return found


def _is_conventional(value: float) -> bool:
    return abs(value) >= _ABSURD or bool(_CONVENTIONAL.fullmatch(f"{value:.10g}"))


def _lies_apart(value: float, others: Floats, spreads: float) -> bool:
    low, high = (float(others[round(share * (len(others) - 1))]) for share in (0.05, 0.95))
    return not low - spreads * (high - low) <= value <= high + spreads * (high - low)


def _audit_tag(series: Series, start_ms: int, end_ms: int) -> TagAudit:
    time_ms, values = series.time_ms, series.values
    if not len(values):
        return TagAudit(None, None, None, Spells(), Spells(), {})
    period_ms = series.usual_interval_ms if len(time_ms) > 1 else None
    # A tag that starts late or stops early has a gap there too.
    gaps = _gaps(np.concatenate([[start_ms], time_ms, [end_ms]]), period_ms) if period_ms else Spells()
    flat = _flat_spells(time_ms, values)
    return TagAudit(period_ms, float(values.min()), float(values.max()), gaps, flat, likely_sentinels(values))


def _gaps(time_ms: Ints, period_ms: int) -> Spells:
    steps = np.diff(time_ms)
    long = np.flatnonzero(steps > GAP_STEPS * period_ms)
    return _spells(time_ms[long], steps[long])


def _flat_spells(time_ms: Ints, values: Floats) -> Spells:
    changes = np.flatnonzero(values[1:] != values[:-1])
    firsts, lasts = np.append(0, changes + 1), np.append(changes, len(values) - 1)
    lengths_ms = time_ms[lasts] - time_ms[firsts]
    flat = (lasts - firsts + 1 >= FLAT_READINGS) & (lengths_ms >= FLAT_MS)
    return _spells(time_ms[firsts[flat]], lengths_ms[flat])


def _spells(starts_ms: Ints, lengths_ms: Ints) -> Spells:
    if not len(starts_ms):
        return Spells()
    longest = lengths_ms.argmax()
    return Spells(len(starts_ms), int(lengths_ms.sum()), int(lengths_ms[longest]), int(starts_ms[longest]))
