"""What is kept of a record's older part: a few spells, chosen to cover the operating range."""

import numpy as np
from msgspec.structs import replace

from softsensor.config import SensorConfig
from softsensor.record import Record, joined
from softsensor.state import Floats, Ints
from softsensor.times import HOUR_MS, MINUTE_MS, SECOND_MS

# A spell outlasts the longest lag several times.
_SPELL_MS = 3 * HOUR_MS
# At a long period three hours hold too few ticks to learn from, and at a short one too many to keep.
_SPELL_TICKS = (180, 1440)
# Its start only fills the filters, which know nothing of what came before.
_LEAD_IN = 0.25
_USUAL_TICKS = 8640  # six days of minutes
# A laboratory gives a spell one label or so, and then more spells are kept.
_WANTED_LABELS, _MOST_TICKS = 300, 54_000
# Faster ticks than these would fill a disk, and slower ones are too few in a month to learn from.
_COUNTED_PERIOD_MS = (10 * SECOND_MS, MINUTE_MS)
# Learning again reads a month of minutes, or less where the tags are so many that it would take over 35 MB.
LEARNED_TICKS, _LEARNED_CELLS = 43_200, 2_000_000


def ticks_in_full(config: SensorConfig) -> int:
    return max(config.record // int(np.clip(config.period, *_COUNTED_PERIOD_MS)), 1)


def ticks_to_learn(config: SensorConfig) -> int:
    """How many of the latest ticks are learned again in full."""
    return min(LEARNED_TICKS, _LEARNED_CELLS // len(config.all_tags))


def thinned(record: Record, full_ticks: int) -> tuple[list[Record], Record]:
    """The spells, and the latest ticks in full."""
    split = max(len(record) - full_ticks, 0)
    return covering(spells_of(record.rows(slice(split)))), record.rows(slice(split, None))


def bounded(record: Record, full_ticks: int) -> Record:
    spells, latest = thinned(record, full_ticks)
    return joined([*spells, latest]) if spells else latest


def spells_of(record: Record) -> list[Record]:
    """Each ends with a label, since what follows the last one teaches nothing."""
    length = int(np.clip(_SPELL_MS // record.period_ms, *_SPELL_TICKS))
    labelled, spells, end = np.flatnonzero(record.labelled), [], len(record)
    while (before := int(np.searchsorted(labelled, end))) > 0:
        stop = int(labelled[before - 1]) + 1
        end = max(stop - length, 0)
        spell = record.rows(np.arange(end, stop))
        spell.learned[: int(_LEAD_IN * length)] = False
        if spell.labelled.any():
            spells.append(replace(spell, alarms=[]))
    return spells[::-1]


def covering(spells: list[Record]) -> list[Record]:
    """Farthest-point sampling from the newest: each next spell is the least like those already chosen."""
    if not spells:
        return []
    points = _operating_points(spells)
    distances = np.full(len(spells), np.inf)
    chosen: list[int] = []
    ticks, labels, index = 0, 0, len(spells) - 1
    while len(chosen) < len(spells) and (ticks < _USUAL_TICKS or (labels < _WANTED_LABELS and ticks < _MOST_TICKS)):
        chosen.append(index)
        ticks, labels = ticks + len(spells[index]), labels + int(spells[index].labelled.sum())
        distances = np.minimum(distances, np.square(points - points[index]).sum(axis=1))
        distances[index] = -1.0
        index = len(spells) - 1 - int(distances[::-1].argmax())  # of equals, the newest
    return [spells[index] for index in sorted(chosen)]


def _operating_points(spells: list[Record]) -> Floats:
    """Each spell's mean of each tag, from 0 to 1 among the spells."""
    means = np.array([_means(spell.select(spells[-1].tags)) for spell in spells])
    points = np.column_stack([_ranks(column) for column in means.T])
    return np.where(np.isnan(means), 0.5, points)


def _means(spell: Record) -> Floats:
    values = spell.trusted[spell.learned]
    with np.errstate(invalid="ignore"):
        means: Floats = np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)
    return means


def _ranks(values: Floats) -> Floats:
    """Half rank and half position in the range: rank alone would forget how far out a rare load lies."""
    known = np.sort(values[np.isfinite(values)])
    if len(known) < 2 or known[0] == known[-1]:
        return np.full(len(values), 0.5)
    ranks: Ints = np.searchsorted(known, values)
    shares: Floats = (ranks / len(known) + (values - known[0]) / (known[-1] - known[0])) / 2
    return shares
