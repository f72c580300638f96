"""How good predictions were, beside the guesses that need no inputs, and whether the difference could be luck."""

import math
from collections import Counter
from enum import StrEnum

import numpy as np
from msgspec import Struct

from softsensor.history import Series
from softsensor.offline.commissioning.timing import is_laboratory_value
from softsensor.offline.episodes import blames_instrument, episodes_of, holds_back_a_value, onset_ms
from softsensor.offline.guesses import guess
from softsensor.offline.replayed import Issued, Replayed, reading_at
from softsensor.record import QUALITIES
from softsensor.state import Flags, Floats, Ints
from softsensor.times import LATEST_MS, format_time, to_seconds

# A ramp is among this share of ticks: those at which the target moved furthest from its last reading.
RAMP_SHARE = 0.2
# An error must be this much smaller or larger than another for the difference to matter in a plant.
CLEAR_MARGIN = 0.05
# Errors are compared in this many stretches of time, long enough that neighbouring errors seldom tie two together.
_STRETCHES = 20
MIN_SCORED = 3 * _STRETCHES
# A stretch counts at most as a squared error of a third of the other's. So one upset cannot outvote the rest of the
# time, and a lead that swings between large and very large is not taken for an unsteady one.
_DECISIVE = 0.5
# A normal deviate exceeds this once in forty times.
_LUCK = 1.96
# No plant jumps by this many times its whole usual range between two readings; an error code such as -9999 does.
_WILD_RANGES = 10


class Standing(StrEnum):
    BETTER = "better"
    LEVEL = "level"  # the difference is small, or could be luck
    WORSE = "worse"
    UNKNOWN = "unknown"  # too few errors


class Comparison(Struct, frozen=True):
    count: int
    ratio: float | None  # of the root mean squares: below 1 is better. None where the other's is zero
    standing: Standing


class Errors(Struct, frozen=True):
    """Root mean square errors on the same ticks, in the target's unit; None where there are no such ticks."""

    count: int
    rmse: float | None
    no_change_rmse: float | None
    linear_rmse: float | None
    mean_rmse: float | None
    own_past_rmse: float | None


class HorizonSummary(Struct, frozen=True):
    horizon_s: int | float
    overall: Errors
    ramps: Errors
    coverage: float | None  # the share of readings inside the 90% interval
    mean_interval_width: float | None
    against: dict[str, Comparison]  # by the name of the guess: no_change, mean and own_past
    median_error: float | None
    worst_error: float | None
    worst_time: str | None
    worst_share: float | None  # of the squared error, made by the worst hundredth of the predictions
    unanswered: int  # readings for which no prediction had been issued


class Summary(Struct, frozen=True):
    sensor: str
    target: str
    unit: str
    start: str | None
    end: str | None
    ticks: int
    horizons: list[HorizonSummary]
    quality: dict[str, int]  # ticks of each quality
    alarms: dict[str, int]  # episodes of each kind
    counters: dict[str, int]
    commissioning_ticks: int  # those within the history that the model was commissioned on
    missing_ticks: int  # periods between the first tick and the last that have none, for want of data
    readings: int  # of the target
    distrusted_readings: int  # those of them that were faulty, and score nothing
    relearned: dict[str, str]  # the parts of the stored model that did not fit the configuration, and why
    lacks_label_delay: bool  # the target comes as seldom as a laboratory value, yet was known at its sampling time


def summarise(replayed: Replayed, from_ms: int = 0) -> Summary:
    """Only predictions for `from_ms` or later are scored; the counts cover the whole replay."""
    config, time_ms = replayed.config, replayed.time_ms
    readings = sound_readings(replayed)
    is_read = np.isfinite(replayed.measured)
    target = Series(time_ms[is_read], replayed.measured[is_read])
    steps = np.diff(np.unique(time_ms)) // int(config.period)
    return Summary(
        sensor=config.name,
        target=config.target,
        unit=config.tag(config.target).unit,
        start=format_time(int(time_ms[0])) if len(time_ms) else None,
        end=format_time(int(time_ms[-1])) if len(time_ms) else None,
        ticks=len(time_ms),
        horizons=[
            score_horizon(time_ms, readings, issued, from_ms, replayed.label_delay_ms) for issued in replayed.horizons
        ],
        quality={name.value: int((replayed.quality == position).sum()) for position, name in enumerate(QUALITIES)},
        alarms=dict(Counter(episode.first.kind.value for episode in episodes_of(replayed.alarms))),
        counters=replayed.counters,
        commissioning_ticks=replayed.commissioning_ticks,
        missing_ticks=int(np.maximum(steps - 1, 0).sum()),
        readings=int(is_read.sum()),
        distrusted_readings=int((is_read & np.isnan(readings)).sum()),
        relearned=replayed.relearned,
        lacks_label_delay=not replayed.label_delay_ms and is_laboratory_value(target, config.period),
    )


def sound_readings(replayed: Replayed) -> Floats:
    """The target's readings, with NaN for the faulty ones, which would punish a sensor for being right.

    An alarm comes some time after its fault, so readings are dropped from the onset that it names.
    """
    readings, time_ms = replayed.measured.copy(), replayed.time_ms
    for episode in episodes_of(replayed.alarms):
        for alarm in (episode.first, *episode.later):
            if holds_back_a_value(alarm):
                readings[(onset_ms(alarm) <= time_ms) & (time_ms < onset_ms(alarm) + replayed.config.period)] = np.nan
            elif blames_instrument(alarm, replayed.config.target):
                readings[(onset_ms(alarm) <= time_ms) & (time_ms < (episode.cleared_ms or LATEST_MS))] = np.nan
    (rows,) = np.isfinite(readings).nonzero()
    readings[rows[_is_wild(readings[rows])]] = np.nan
    return readings


def _is_wild(readings: Floats) -> Flags:
    """Marks the spells that are reached by a jump far beyond the usual range. They may be too short for an alarm."""
    if not len(readings):
        return np.zeros(0, np.bool_)
    low, high = np.quantile(readings, 0.02, method="higher"), np.quantile(readings, 0.98, method="lower")
    reach = _WILD_RANGES * (high - low) if high > low else math.inf
    is_far = (readings < low - reach) | (readings > high + reach)
    spell = np.cumsum(np.diff(is_far, prepend=False))
    has_jumped = np.abs(np.diff(readings, prepend=low)) > reach
    return is_far & np.isin(spell, spell[is_far & has_jumped])


def score_horizon(
    time_ms: Ints, readings: Floats, issued: Issued, from_ms: int = 0, delay_ms: int = 0
) -> HorizonSummary:
    """`readings` has the target's sound reading at each tick, or NaN. Each became known `delay_ms` later."""
    for_ms = time_ms + issued.horizon_ms
    actual = reading_at(time_ms, readings, for_ms)
    # An estimate of the present may not see the reading that it estimates.
    known_ticks = np.arange(len(time_ms)) + (issued.horizon_ms > 0)
    if delay_ms:
        known_ticks = np.searchsorted(time_ms, time_ms - delay_ms, side="right")
    guesses = guess(readings, actual, known_ticks)
    is_due = (for_ms >= from_ms) & np.isfinite(actual + guesses.no_change)
    (rows,) = (is_due & np.isfinite(issued.value)).nonzero()
    error, linear = (issued.value - actual)[rows], (issued.linear - actual)[rows]
    others = {name: (guessed - actual)[rows] for name, guessed in guesses._asdict().items()}

    def errors(chosen: Flags) -> Errors:
        columns = (error, others["no_change"], linear, others["mean"], others["own_past"])
        return Errors(int(chosen.sum()), *(rms(column[chosen]) for column in columns))

    size, movement, is_scored = np.abs(error), np.abs(others["no_change"]), len(rows) > 0
    return HorizonSummary(
        horizon_s=to_seconds(issued.horizon_ms),
        overall=errors(np.ones(len(rows), np.bool_)),
        ramps=errors(movement > (np.quantile(movement, 1 - RAMP_SHARE) if is_scored else 0)),
        coverage=_mean(((issued.lower <= actual) & (actual <= issued.upper))[rows].astype(np.float64)),
        mean_interval_width=_mean((issued.upper - issued.lower)[rows]),
        against={name: compare(error, other) for name, other in others.items()},
        median_error=float(np.median(size)) if is_scored else None,
        worst_error=float(size.max()) if is_scored else None,
        worst_time=format_time(int(for_ms[rows[size.argmax()]])) if is_scored else None,
        worst_share=_worst_share(error),
        unanswered=int(is_due.sum()) - len(rows),
    )


def compare(errors: Floats, others: Floats) -> Comparison:
    """Whether `errors` are smaller than `others` by a margin that matters, and beyond luck.

    Both are signed errors on the same ticks in order of time; a tick at which either is NaN is left out.
    Neighbouring errors are alike, so the evidence is one figure for each stretch of time (the method of batch
    means), and stretches that still resemble their neighbours count as fewer.
    """
    squares = np.square([errors, others])
    squares = squares[:, np.isfinite(squares).all(axis=0)]
    count, (own, other) = squares.shape[1], squares.sum(axis=1)
    ratio = math.sqrt(own / other) if other else None
    if count < MIN_SCORED:
        return Comparison(count, ratio, Standing.UNKNOWN)
    sums = np.array([stretch.sum(axis=1) for stretch in np.array_split(squares, _STRETCHES, axis=1)])
    sums = sums[sums.any(axis=1)]
    advantages = np.clip((sums[:, 1] - sums[:, 0]) / sums.sum(axis=1), -_DECISIVE, _DECISIVE)
    if own < (1 - CLEAR_MARGIN) ** 2 * other and _is_above_zero(advantages):
        return Comparison(count, ratio, Standing.BETTER)
    if own > (1 + CLEAR_MARGIN) ** 2 * other and _is_above_zero(-advantages):
        return Comparison(count, ratio, Standing.WORSE)
    return Comparison(count, ratio, Standing.LEVEL)


def _is_above_zero(values: Floats) -> bool:
    """Student's test of the mean, on as many values as their lag-one autocorrelation leaves independent."""
    if len(values) < 3:
        return False
    deviations = values - values.mean()
    variance = deviations @ deviations / (len(values) - 1)
    likeness = max(0.0, deviations[1:] @ deviations[:-1] / (deviations @ deviations)) if variance else 0.0
    independent = max(3.0, len(values) * (1 - likeness) / (1 + likeness))
    # Student's quantile from the normal one, by its series in 1 / freedom: within 12% at two degrees of freedom.
    freedom = independent - 1
    quantile = (
        _LUCK + (_LUCK**3 + _LUCK) / (4 * freedom) + (5 * _LUCK**5 + 16 * _LUCK**3 + 3 * _LUCK) / (96 * freedom**2)
    )
    return bool(values.mean() > quantile * math.sqrt(variance / independent))


def _worst_share(errors: Floats) -> float | None:
    squares = np.sort(errors**2)
    return float(squares[-math.ceil(len(squares) / 100) :].sum() / squares.sum()) if squares.any() else None


def rms(errors: Floats) -> float | None:
    mean_square = _mean(errors**2)
    return None if mean_square is None else math.sqrt(mean_square)


def _mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
