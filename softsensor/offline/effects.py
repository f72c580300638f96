"""What each input does to the target, from a record of ordinary operation.

A regression of levels gets controlled inputs wrong, since spray rises when steam is hot. This is the direct method of
closed-loop identification instead: an ARX model, in which the target's next change follows from its own earlier changes
and the inputs'. What a controller reacted to is then already accounted for, and working on changes removes the slow
disturbances that nobody measures. An effect is the model's steady-state gain, with a block jackknife for its range.
"""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from softsensor.record import Record
from softsensor.state import Flags, Floats, Ints
from softsensor.times import MINUTE_MS

# Earlier changes are summed between these lags, so that a few terms span both a dead time and a slow tail.
_LAGS = np.array([0, 1, 2, 3, 5, 8, 13, 21, 34, 68, 136, 272, 544, 1088, 2176])
_MEMORY_STEPS, _MEMORY_MS = 34, 30 * MINUTE_MS  # the longer of the two; the target's own past carries slower responses
# Between readings further apart, a boiler's controls and its response are both over, and cannot be told apart.
_LONGEST_PERIOD_MS = 5 * MINUTE_MS
_HELD_STEPS = 3  # a few missing cells in a row are bridged; a longer gap interrupts the record
_MAX_ROWS = 50_000  # spread over the record; more would narrow the bounds below what the model's form leaves open
_MIN_ROWS = 60  # a few for each block of the jackknife
_ROWS_PER_TERM = 8  # with fewer, a least-squares fit follows the noise
_BLOCKS = 16  # enough to estimate a variance, and each still outlasts the model's memory
_STANDARD_ERRORS = 3.3  # Student's t for 99.5% with those blocks: one chance sign in ten tables of 20 inputs
_MISFIT = 0.2  # a boiler's gains change with its load, and one figure is off by about this share
_RIDGE = 1e-4  # enough to solve for copies of a tag, too little to shrink an effect
_FOLLOWS = 0.85  # with this share of its movement explained by other inputs, an input cannot be varied alone
_AS_TYPICAL = 0.97  # of inputs that stand for a group about equally well, the first listed leads it
_FEEDBACK = 4.0  # an F statistic that chance seldom reaches
_LEAST_FEEDBACK = 0.01  # of an input's variance: in a long record, that test also finds traces where no controller is
_WILD_RANGES = 3  # a reading this many ranges outside nearly all the others is a code, such as -9999

_Gain = tuple[float, tuple[float, float]] | tuple[None, None]


class Effect(Struct, frozen=True):
    tag: str
    companions: tuple[str, ...] = ()  # inputs that move with it, whose effect is included
    gain: float | None = None  # the target's settled change for one unit of `tag`; None if the record cannot tell
    bounds: tuple[float, float] | None = None  # of the gain, the one nearer zero first; the other may be infinite
    spread: float = 0.0  # the tag's standard deviation
    reason: str = ""  # why the record cannot tell

    @property
    def is_bounded(self) -> bool:
        return self.bounds is not None and math.isfinite(self.bounds[1])

    @property
    def swing(self) -> float | None:
        """How far the input's usual variation moves the target."""
        return None if self.gain is None else self.gain * self.spread


def estimate_effects(record: Record, target: str, inputs: Sequence[str]) -> list[Effect]:
    """The largest first, and last those that cannot be told. Of close companions, the first listed leads."""
    steps = _Steps(record, [target, *inputs])
    names = dict(enumerate(inputs, start=1))
    reasons = steps.unusable()
    columns = [column for column in names if column not in reasons]
    effects = [Effect(names[column], spread=steps.spreads[column], reason=why) for column, why in reasons.items()]
    if columns:
        changes = steps.changes([0, *columns])
        slopes, groups = _groups(changes[:, 1:, : steps.recent_terms].sum(axis=2))
        gains = _gains(changes, np.diff(steps.lags), slopes, [lead for lead, *_ in groups])
        for (lead, *others), (gain, bounds) in zip(groups, gains, strict=True):
            tag, spread = names[columns[lead]], steps.spreads[columns[lead]]
            companions = tuple(names[columns[other]] for other in others)
            reason = "" if bounds else "its effect is within the uncertainty"
            effects.append(Effect(tag, companions, gain, bounds, spread, reason))
    return sorted(effects, key=lambda effect: -abs(effect.swing or 0))


class _Steps:
    """The record from one reading of the target to the next. Column 0 is the target."""

    def __init__(self, record: Record, tags: Sequence[str]) -> None:
        taught = record.learned & ~np.isnan(_trusted(record, tags[0]))
        waits_ms = np.diff(record.time_ms[taught])
        step_ms = float(np.median(waits_ms)) if len(waits_ms) else record.period_ms
        # A slower target steps from one reading to the next. No controller acts at once on a laboratory value.
        ticks = np.flatnonzero(taught if step_ms > record.period_ms else record.learned)
        self._too_slow = _LONGEST_PERIOD_MS < step_ms <= _HELD_STEPS * record.period_ms
        gaps = np.diff(record.time_ms[ticks], prepend=record.time_ms[ticks[:1]]) > (_HELD_STEPS + 1) * step_ms
        memory = min(max(_MEMORY_STEPS, _MEMORY_MS / step_ms), len(ticks) / _BLOCKS)
        terms = taught.sum() // (_ROWS_PER_TERM * len(tags))
        self.lags = _LAGS[: max(2, min(terms + 1, np.count_nonzero(memory >= _LAGS)))]
        # Over hours an actuator moves with the load that it offsets, so companions are judged over a shorter time.
        self.recent_terms = int(np.searchsorted(_LAGS, _MEMORY_MS / step_ms))

        # Where the record lacks a recent reading that a controller saw, its answer would pass for a cause.
        unread = np.isnan(_without_codes(_trusted(record, tags[0])[ticks]))
        rows = np.flatnonzero(~_soon_after(gaps, self.lags[-1]) & ~_soon_after(unread, _HELD_STEPS))
        self._rows = rows[:: len(rows) // _MAX_ROWS + 1]
        self._values = np.empty((len(tags), len(ticks)))
        self._spoiled = np.empty((len(tags), len(self._rows)), np.bool_)
        self.spreads: list[float] = []
        for column, tag in enumerate(tags):
            readings = _without_codes(_trusted(record, tag)[ticks])
            known = np.isfinite(readings)
            latest = np.maximum.accumulate(np.where(known, np.arange(len(ticks)), -_HELD_STEPS - 1))
            self._values[column] = readings[np.maximum(latest, 0)]
            self._spoiled[column] = _soon_after(np.arange(len(ticks)) - latest > _HELD_STEPS, self.lags[-1])[self._rows]
            self.spreads.append(float(readings[known].std()) if known.any() else 0.0)

    def unusable(self) -> dict[int, str]:
        """Why nothing can be said of some inputs. The most incomplete are given up until half of the rows are whole."""
        columns = list(range(1, len(self._values)))
        reasons = {}
        while columns and 2 * len(self._whole([0, *columns])) < len(self._whole([0])):
            worst = max(columns, key=lambda column: self._spoiled[column].sum())
            columns.remove(worst)
            reasons[worst] = "too many of its readings are missing"
        rows = self._whole([0, *columns])
        if len(rows) < max(_MIN_ROWS, _ROWS_PER_TERM * len(columns)):
            return dict.fromkeys(columns, "there are too few readings") | reasons
        if self._too_slow:
            return dict.fromkeys(columns, "readings this far apart do not show cause from control") | reasons
        still = np.ptp(self._values[:, rows], axis=1) == 0
        if still[0]:
            return dict.fromkeys(columns, "the target did not move") | reasons
        return {column: "it did not move" for column in columns if still[column]} | reasons

    def _whole(self, columns: list[int]) -> Ints:
        return self._rows[~self._spoiled[columns].any(axis=0)]

    def changes(self, columns: list[int]) -> Floats:
        """[row, column, term]: the change from each lag to the one before. Term 0 is the step itself."""
        earlier = self._whole(columns)[:, None] - self.lags
        changes = np.empty((len(earlier), len(columns), len(self.lags) - 1))
        for position, column in enumerate(columns):  # stacking them would take twice the memory
            changes[:, position] = -np.diff(self._values[column][earlier])
        return changes


def _soon_after(flags: Flags, steps: int) -> Flags:
    """What is flagged, and what follows that or the beginning within so many steps."""
    positions = np.arange(len(flags))
    return np.asarray(positions - np.maximum.accumulate(np.where(flags, positions, -1)) <= steps)


def _trusted(record: Record, tag: str) -> Floats:
    return record.trusted[:, record.tags.index(tag)] if tag in record.tags else np.full(len(record), np.nan)


def _without_codes(readings: Floats) -> Floats:
    known = readings[np.isfinite(readings)]
    low, high = np.quantile(known, [0.01, 0.99]) if len(known) else (0, 0)
    reach = _WILD_RANGES * (high - low) or np.inf
    return np.where((readings > low - reach) & (readings < high + reach), readings, np.nan)


def _gains(changes: Floats, widths: Ints, slopes: Floats, leads: list[int]) -> list[_Gain]:
    """Of each group: its push on the target, over the target's pull back to where it was.

    The pull is small and uncertain under control, but it scales all gains alike, so a sign rests on the push alone.
    """
    pushes, pulls = _fit(changes, widths)
    pushes = pushes @ slopes.T
    of_leads = changes[:, [0, *(lead + 1 for lead in leads)]]
    lead_pushes, lead_pulls = _fit(of_leads, widths)
    # Two errors that more rows would not cure. A push may rest on small differences between companions,
    by_companions = pushes[0] - lead_pushes[0] * pulls[0] / lead_pulls[0]
    # and what the model misses of one input's push is put down to those that move with it.
    movements = of_leads[:, 1:].sum(axis=2)
    gram = movements.T @ movements
    others = np.abs((gram - np.diag(gram.diagonal())) * pushes[0]).sum(axis=1)
    borrowed = _MISFIT * np.divide(others, gram.diagonal(), out=others, where=others > 0)
    gains = []
    for push, misfit in zip(pushes.T, np.hypot(by_companions, borrowed), strict=True):
        by_chance = _STANDARD_ERRORS**2 * (_BLOCKS - 1) * np.cov(push[1:], pulls[1:], bias=True)
        gains.append(_ratio(float(push[0]), float(pulls[0]), by_chance + np.diag([misfit**2, 0])))
    return gains


def _ratio(push: float, pull: float, squared_errors: Floats) -> _Gain:
    """With Fieller's bounds, unless they include zero."""
    (c, b), (_, a) = (np.outer([push, pull], [push, pull]) - squared_errors).tolist()
    if c <= 0 or pull <= 0:
        return None, None
    root = b + math.copysign(math.sqrt(max(b * b - a * c, 0)), push)
    return push / pull, (c / root, root / a if a > 0 else math.copysign(math.inf, push))


def _fit(changes: Floats, widths: Ints) -> tuple[Floats, Floats]:
    """The inputs' summed weights, and one less the target's: from all the rows, then without each block in turn."""
    rows, columns, terms = changes.shape
    scales = np.sqrt(np.einsum("rct,rct->ct", changes, changes)).ravel()
    scales[scales == 0] = 1
    blocks = np.array([block.T @ block for block in np.array_split(changes.reshape(rows, -1), _BLOCKS)])
    blocks /= np.outer(scales, scales)
    whole = blocks.sum(axis=0) + _RIDGE * np.eye(len(scales))
    used = _terms_used(whole, rows, terms)
    weights = np.zeros((1 + _BLOCKS, len(scales)))
    for estimate, gram in zip(weights, [whole, *(whole - blocks)], strict=True):
        estimate[used] = np.linalg.solve(gram[np.ix_(used, used)], gram[used, 0]) * scales[0] / scales[used]
    sums = weights.reshape(-1, columns, terms) @ widths
    return sums[:, 1:], 1 - sums[:, 0]


def _terms_used(gram: Floats, rows: int, terms: int) -> Flags:
    """Schwarz's criterion chooses the memory, and Granger's test the inputs whose latest change may be a cause."""
    column, term = np.divmod(np.arange(len(gram)), terms)
    earlier = term > 0

    def unexplained(of: int, by: Flags) -> float:
        """Of a column's latest change."""
        cross = gram[by, of * terms]
        return float(gram[of * terms, of * terms] - cross @ np.linalg.solve(gram[np.ix_(by, by)], cross))

    def answers_the_target(of: int) -> bool:
        """Then it has answered the latest change too. A demand echoes the target, which can blind either test."""
        alone, beside_all = earlier & (column == of), earlier & (column > 0)
        ratio = max(unexplained(of, by) / unexplained(of, by | (earlier & (column == 0))) for by in (alone, beside_all))
        return (ratio - 1) * rows > max(_FEEDBACK * (terms - 1), _LEAST_FEEDBACK * rows)

    causes = np.isin(column, [of for of in range(1, len(gram) // terms) if not answers_the_target(of)])
    choices = [(earlier | causes) & (term <= last) for last in range(terms)]
    return np.asarray(min(choices, key=lambda used: rows * np.log(unexplained(0, used)) + np.log(rows) * used.sum()))


def _groups(movements: Floats) -> tuple[Floats, list[list[int]]]:
    """[group, input]: how far each input moves with one unit of a group's lead. And each group's inputs, lead first."""
    sizes = np.linalg.norm(movements, axis=0)
    sizes[sizes == 0] = 1
    gram = movements.T @ movements / np.outer(sizes, sizes)
    np.fill_diagonal(gram, 1)

    def shares(leads: list[int], of: int) -> Floats:
        return np.asarray(np.linalg.lstsq(gram[np.ix_(leads, leads)], gram[leads, of])[0])

    leads: list[int] = []
    left = gram.copy()  # of the movements, by the leads so far
    while len(free := np.flatnonzero(left.diagonal() > 1 - _FOLLOWS)):
        # The most typical leads, whatever the order: a loose follower of the load would split the load's group.
        explained = (left[free] ** 2).sum(axis=1) / left.diagonal()[free]
        leads.append(lead := int(free[np.argmax(explained >= _AS_TYPICAL * explained.max())]))
        left -= np.outer(left[lead], left[lead]) / left[lead, lead]
    slopes = np.column_stack([shares(leads, column) for column in range(len(gram))])
    groups = [[lead] for lead in leads]
    for column in sorted(set(range(len(gram))) - set(leads)):
        groups[np.abs(slopes[:, column]).argmax()].append(column)
    return slopes * sizes / sizes[leads, None], groups
