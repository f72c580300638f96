"""Candidates beside the running sensor, on the same readings, none of which any of them was trained on."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from softsensor.errors import UserError
from softsensor.events import Alarm
from softsensor.offline.episodes import episodes_of
from softsensor.offline.replayed import Replayed, reading_at
from softsensor.offline.summary import CLEAR_MARGIN, MIN_SCORED, Standing, compare, rms
from softsensor.record import Record
from softsensor.state import Floats, Ints
from softsensor.times import SECOND_MS, format_duration, format_time, to_seconds

# A candidate that is silent on more of the running sensor's answers than this cannot be called better.
_MOST_UNANSWERED = 0.05


class Contender(Struct, frozen=True):
    label: str
    time_ms: Ints
    values: dict[int, Floats]  # by horizon
    alarms: list[Alarm]

    @classmethod
    def of_replay(cls, label: str, replayed: Replayed) -> Self:
        return cls(label, replayed.time_ms, {one.horizon_ms: one.value for one in replayed.horizons}, replayed.alarms)

    @classmethod
    def of_record(cls, label: str, record: Record) -> Self:
        values = dict(zip(record.horizons_ms, record.published[:, :, 0].T, strict=True))
        return cls(label, record.time_ms, values, record.alarms)


class HorizonResult(Struct, frozen=True):
    horizon_s: int | float
    count: int
    running_rmse: float | None
    rmse: float | None
    standing: Standing
    unanswered: int  # readings that the running sensor predicted, and the candidate did not


class CandidateResult(Struct, frozen=True):
    """One candidate. `start` to `end` is the time in which it was compared."""

    sensor: str
    candidate: str
    start: str
    end: str
    horizons: list[HorizonResult]
    running_alarms: int
    alarms: int
    standing: Standing
    verdict: str


def judge(running: Contender, readings: Floats, candidates: Sequence[Contender]) -> list[CandidateResult]:
    """`readings` has the sound reading of the target at each of the running sensor's ticks, or NaN."""
    contenders = [running, *candidates]
    first_ms, last_ms = max(one.time_ms[0] for one in contenders), min(one.time_ms[-1] for one in contenders)
    if first_ms > last_ms:
        raise UserError(
            f"{' and '.join(one.label for one in contenders)} have no time in common: compare them one by one"
        )
    is_due = (first_ms <= running.time_ms) & (running.time_ms <= last_ms)
    due_ms, actual = running.time_ms[is_due], readings[is_due]
    horizons: list[list[HorizonResult]] = [[] for _ in candidates]
    for horizon_ms in running.values:
        errors = {
            place: reading_at(one.time_ms, one.values[horizon_ms], due_ms - horizon_ms) - actual
            for place, one in enumerate(contenders)
            if horizon_ms in one.values
        }
        shared = np.isfinite(list(errors.values())).all(axis=0)
        theirs = errors.pop(0)
        for place, own in errors.items():
            unanswered = int((np.isfinite(theirs) & np.isnan(own) & (due_ms - horizon_ms >= first_ms)).sum())
            scores = rms(theirs[shared]), rms(own[shared]), compare(own[shared], theirs[shared]).standing
            horizons[place - 1].append(HorizonResult(to_seconds(horizon_ms), int(shared.sum()), *scores, unanswered))

    def alarms(contender: Contender) -> int:
        """Also those that stood already: a candidate that has just started raises them anew."""
        episodes = episodes_of(contender.alarms)
        return sum(bool(one.first.time_ms <= last_ms and (one.cleared_ms or last_ms) >= first_ms) for one in episodes)

    span = format_time(int(first_ms)), format_time(int(last_ms))
    return [
        CandidateResult(running.label, one.label, *span, own, alarms(running), alarms(one), *_verdict(own))
        for one, own in zip(candidates, horizons, strict=True)
    ]


def _verdict(horizons: list[HorizonResult]) -> tuple[Standing, str]:
    def at(standing: Standing) -> str:
        return _named(one for one in horizons if one.standing is standing)

    better, worse = at(Standing.BETTER), at(Standing.WORSE)
    if not horizons:
        return Standing.UNKNOWN, "Cannot tell: it has no horizon in common with the running sensor."
    if any(one.unanswered > _MOST_UNANSWERED * (one.count + one.unanswered) for one in horizons):
        return Standing.WORSE, "Keep the running sensor: the candidate often gave no answer where it gave one."
    if better and worse:
        return Standing.LEVEL, f"The candidate is better at {better} and worse at {worse}: choose by what you use."
    if better:
        return Standing.BETTER, f"Switch: the candidate is better at {better}, beyond luck{_doubts(horizons)}."
    if worse:
        return Standing.WORSE, f"Keep the running sensor: the candidate is worse at {worse}, beyond luck."
    if at(Standing.LEVEL):
        return Standing.LEVEL, "No gain in accuracy: the difference is small, or could be luck."
    return Standing.UNKNOWN, f"Cannot tell: it takes {MIN_SCORED} readings that neither was trained on."


def _doubts(horizons: list[HorizonResult]) -> str:
    larger = [one for one in horizons if (one.rmse or 0) > (1 + CLEAR_MARGIN) * (one.running_rmse or 0)]
    return f". Its error is larger at {_named(larger)}, but that could be luck" if larger else ""


def _named(horizons: Iterable[HorizonResult]) -> str:
    return ", ".join(format_duration(round(SECOND_MS * one.horizon_s)) for one in horizons)
