"""Slow movement away from the baseline: residuals go to control charts, and those decide what the reference learns."""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from softsensor.config import SensorConfig
from softsensor.state import Floats, State, Stateful
from softsensor.watch.chart import DAY_BLOCKS, FAST, SLOW, STANDING, Charts, ControlChart
from softsensor.watch.innovations import LONG_BEAT_MS, InnovationModel
from softsensor.watch.limits import BASELINE_BLOCKS, control_limits
from softsensor.watch.reference import Reference, Residuals

# A block is learned one or two turns after it came, so that a drift shows first. A turn is this share of the
# baseline's age, from three hours to half a week.
_TURN_SHARE, _SHORTEST_TURN, _LONGEST_TURN = 0.2, 18, 504
# The usual spacing of the target's readings follows the last eight.
_SPACING_SHARE = 1 / 8
# Blocks wait for late readings as long as the model does, up to this many.
_MOST_WAITING = 4 * DAY_BLOCKS
# After a re-baseline, the old relations weigh no more than a week.
_CARRIED_BLOCKS = 7 * DAY_BLOCKS

# A block pulls a calm average by at most this many deviations, or one brief upset would set the limit for months.
_HUBER_DEVIATIONS = 3.0
# A departure that settles within this many limits is the plant's own wander, and is allowed for.
_TOLERATED_LIMITS = 2.0


class Mode(Enum):
    COMMISSIONING = auto()  # on a history in which whatever happened is normal
    BASELINE = auto()
    ANCHORED = auto()
    HELD = auto()  # something has departed, the target is corrected, or learning is frozen


class Learns(NamedTuple):
    relations: bool  # and the peaks of the charts
    baseline: bool  # and the charts' deviations, which a slow drift would otherwise push ahead of itself


LEARNS = {
    Mode.COMMISSIONING: Learns(relations=True, baseline=True),
    Mode.BASELINE: Learns(relations=True, baseline=True),
    Mode.ANCHORED: Learns(relations=True, baseline=False),
    Mode.HELD: Learns(relations=False, baseline=False),
}


class DriftMonitor(Stateful):
    STATE = (
        "reference",
        "relation",
        "twin",
        "balance",
        "is_vouched",
        "turn",
        "spacing",
        "unlabelled",
        "departed",
        "waiting_ms",
        "waiting",
    )
    RESIZABLE = ("waiting_ms", "waiting")

    def __init__(self, config: SensorConfig, block_ms: int, innovations: InnovationModel) -> None:
        self._tags = config.all_tags
        self._configured = np.array([config.alarms.drift_limit.get(tag, np.nan) for tag in self._tags])
        self._innovations = innovations
        self._has_balance = config.period <= LONG_BEAT_MS
        self.reference = Reference(config)
        self.charts = Charts(ControlChart(len(self._tags)), ControlChart(len(self._tags)), ControlChart(1))
        self.relation, self.twin, self.balance = self.charts
        self.is_vouched = False  # whether the baseline is a history that the sensor was commissioned on
        self.turn = 0.0  # blocks of the present one
        self.spacing = 1.0  # the usual number of blocks from one target reading to the next
        self.unlabelled = 0
        self.departed = False
        # The ends, means and lagged means of the blocks without a target reading, which may yet get a late one.
        self.waiting_ms, self.waiting = np.zeros(0, np.int64), np.zeros((0, 2, len(self._tags)))
        self._block_ms, self._wait_ms = block_ms, int(config.label_wait)
        self._most_waiting = min(self._wait_ms // block_ms + 1, _MOST_WAITING)
        self.is_commissioning = False

    @property
    def age(self) -> float:
        """Of the baseline, in blocks."""
        return self.reference.baseline_blocks * self.spacing

    @property
    def judge(self) -> ControlChart:
        """The chart whose first residual follows the target over days: the balance, if there is one."""
        return self.balance if self.balance["limit"][SLOW, 0] < np.inf else self.relation

    def mode(self, may_learn: bool) -> Mode:
        if not may_learn or (self.departed and self.reference.is_ready):
            return Mode.HELD
        if self.is_commissioning:
            return Mode.COMMISSIONING
        return Mode.BASELINE if self.age < BASELINE_BLOCKS else Mode.ANCHORED

    def observe(self, time_ms: int, means: Floats, may_learn: bool, is_corrected: bool) -> Residuals:
        """Take the next block. With `is_corrected`, its target has a correction."""
        block = self.reference.follow(means)
        self.unlabelled += 1
        if np.isnan(means[0]):
            first = max(len(self.waiting_ms) + 1 - self._most_waiting, 0)
            self.waiting_ms = np.append(self.waiting_ms[first:], time_ms)
            self.waiting = np.append(self.waiting[first:], [[means, block[1]]], axis=0)
        elif len(self.waiting_ms) and self.waiting_ms[0] < time_ms - self._wait_ms:
            self.waiting_ms, self.waiting = self.waiting_ms[1:], self.waiting[1:]
        return self._chart(time_ms, block, means, self.reference.residuals(block, means), may_learn, is_corrected)

    def observe_label(self, time_ms: int, label: float, may_learn: bool, is_corrected: bool) -> Residuals | None:
        """Take a late target reading, if its block is still waiting for one."""
        position = int(np.searchsorted(self.waiting_ms, time_ms))
        if position == len(self.waiting_ms) or self.waiting_ms[position] - time_ms >= self._block_ms:
            return None
        means, lagged = self.waiting[position].copy()
        means[0] = lagged[0] = label
        self.waiting_ms, self.waiting = np.delete(self.waiting_ms, position), np.delete(self.waiting, position, axis=0)
        block = np.stack([self.reference.filled(means), lagged])
        residuals = self.reference.residuals(block, means)
        residuals.relation[1:] = residuals.twin[1:] = np.nan  # those were charted in their time
        return self._chart(time_ms, block, means, residuals, may_learn, is_corrected)

    def finish_commissioning(self) -> None:
        self._turn_over(to_baseline=True)
        self.is_commissioning, self.is_vouched = False, True
        self._turn_over(to_baseline=True)
        # The averages were counted from an earlier baseline.
        for chart in self.charts:
            chart.reset()

    def rebaseline(self) -> None:
        """Take the plant as it is from now on. The relations and the charts' statistics carry over."""
        self.reference.rebaseline(_CARRIED_BLOCKS / self.spacing)
        self.start_again(of_target=True)
        self.turn, self.is_vouched = 0.0, False
        self.calibrate()

    def start_again(self, of_target: bool) -> None:
        """A tag has been given wrongly. Nothing recent is learned, and the averages that it has moved start again."""
        self.reference.discard_unvetted()
        for chart in self.charts:
            chart.discard_unvetted()
            chart.reset(FAST)
            chart.reset((SLOW, slice(0 if of_target or chart is self.twin else 1, None)))
        self.departed = any(chart.beyond.any() for chart in self.charts)

    def calibrate(self) -> None:
        """A departure keeps the limit that it has passed."""
        limits = control_limits(self.charts, self.reference, self.age, self.is_vouched)
        for chart, limit in zip(self.charts, limits, strict=True):
            np.copyto(chart["calibrated"], limit, where=~chart["beyond"])
        self.apply_settings()

    def apply_settings(self) -> None:
        for chart in self.charts:
            configured, calibrated = self._configured[: chart.records.shape[1]], chart["calibrated"]
            is_set = ~np.isnan(configured) & self.reference.is_ready
            chart["limit"][:] = np.inf if self.is_commissioning else np.where(is_set, configured, calibrated)
            tolerance = np.maximum(_TOLERATED_LIMITS * calibrated, self.reference.spread[: len(configured)])
            chart["tolerance"][:] = np.where(is_set | (chart is self.twin), 0.0, tolerance)
        # Coal and soot swing the balance for hours, so there a configured limit only widens the calibrated one.
        self.balance["limit"][FAST] = np.maximum(self.balance["limit"], self.balance["calibrated"])[FAST]

    def facts(self) -> State:
        """The baseline, and where the averages stand to it: the target's, and those of twins that disagree."""
        reference = self.reference
        means = {tag: mean for tag, mean in zip(self._tags, reference.baseline.tolist(), strict=True) if mean == mean}
        charts: State = {name: {} for name in Charts._fields}
        for lines, chart in zip(charts.values(), self.charts, strict=True):
            is_notable = chart.beyond & (chart is self.twin)
            is_notable[0] = chart["onset_ms"][FAST, 0]
            for index in np.flatnonzero(is_notable):
                lines[self._tags[index]] = {field: chart[field][:, index].tolist() for field in STANDING}
        return {
            "means": means,
            "blocks": float(reference.baseline_blocks),
            "vouched": self.is_vouched,
            "charts": charts,
        }

    def restore_facts(self, facts: State) -> None:
        if self._tags[0] in facts["means"]:
            self.reference.baseline = np.array([facts["means"].get(tag, np.nan) for tag in self._tags])
            self.reference.baseline_blocks, self.is_vouched = facts["blocks"], facts.get("vouched", False)
            self.reference.fit()
        for name, chart in zip(Charts._fields, self.charts, strict=True):
            for index, tag in enumerate(self._tags[: chart.records.shape[1]]):
                for field, values in facts["charts"][name].get(tag, {}).items():
                    chart[field][:, index] = values
        self.departed = any(chart.beyond.any() for chart in self.charts)
        self.apply_settings()

    def restore(self, state: State) -> None:
        super().restore(state)
        self.apply_settings()

    def _chart(
        self, time_ms: int, block: Floats, means: Floats, residuals: Residuals, may_learn: bool, is_corrected: bool
    ) -> Residuals:
        learns, is_labelled = LEARNS[self.mode(may_learn and not is_corrected)], not np.isnan(means[0])
        if is_labelled:
            # A laboratory value stands for the time since the last one, but a reading after an outage does not.
            self.spacing += (min(max(self.unlabelled, 1), 2 * self.spacing) - self.spacing) * _SPACING_SHARE
            self.unlabelled = 0
        if self.age < DAY_BLOCKS:  # the lasting effects are still rough
            residuals.balance[:] = np.nan
        relation = residuals.relation.copy()
        # Controls that act on a wrong reading do move the steam from its usual relation, so that then says nothing.
        relation[0] = 0.0 if is_corrected and self.judge is self.balance else self._robust_relation(residuals)
        # Early residuals come from rough relations, so they weigh less.
        weight = learns.baseline * min(self.reference.blocks, BASELINE_BLOCKS)
        had_departed, self.departed = self.departed, False
        for chart, values in zip(self.charts, (relation, residuals.twin, residuals.balance), strict=True):
            self.departed |= chart.observe(time_ms, values, self.spacing, weight, learns.relations)
        if had_departed and not self.departed:
            self.calibrate()
        if learns.relations and is_labelled:
            length = min(max(_TURN_SHARE * self.age, _SHORTEST_TURN), _LONGEST_TURN)
            self.reference.note(block, means, int(length / self.spacing))
            self.turn += self.spacing
            if self.turn >= length:
                self._turn_over(learns.baseline)
        return residuals

    def _robust_relation(self, residuals: Residuals) -> float:
        """The target's, as far as its balance has moved too: from the baseline, or from where it lately stood.

        A fault shows in both. A damper in manual or at its stop shows only in the relation, learned under control.
        """
        relation, balance = float(residuals.relation[0]), float(residuals.balance[0])
        if not math.isnan(relation + balance):
            moves = (0.0, balance, balance - self.balance["level"][SLOW, 0])
            relation = min(max(relation, min(moves)), max(moves))
        if math.isnan(relation) or self.relation["beyond"][FAST, 0]:
            return relation
        level, reach = self.relation["level"][FAST, 0], _HUBER_DEVIATIONS * self.reference.unexplained[0]
        return float(min(max(relation, level - reach), level + reach))

    def _turn_over(self, to_baseline: bool) -> None:
        self.reference.turn_over(to_baseline, self._innovations.gains() if self._has_balance else None)
        for chart in self.charts:
            chart.turn_over(round(self.turn))
        self.turn = 0.0
        self.calibrate()
