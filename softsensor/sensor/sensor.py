"""The sensor: the one object that the daemon, replay, commissioning and drills all drive."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import TypeAlias, TypeVar

import numpy as np

from softsensor.config import SensorConfig
from softsensor.errors import UserError
from softsensor.events import (
    Command,
    EndOfData,
    Forecast,
    Input,
    Output,
    Pending,
    Prediction,
    Quality,
    Readings,
    SensorView,
    Silence,
    TagView,
    Tick,
    Timeout,
)
from softsensor.model.forecaster import Forecaster
from softsensor.record import Distrust, Record, Recorder, Relabelling
from softsensor.sensor.alignment import Aligner, LateLabel
from softsensor.sensor.derivation import adapted, recorded_tags
from softsensor.sensor.learner import Learner
from softsensor.sensor.quality import QualityJudge
from softsensor.sensor.sections import Sections
from softsensor.sensor.tempering import temper
from softsensor.state import State
from softsensor.times import LATEST_MS, describe_duration
from softsensor.watch.watch import Watch

Result = TypeVar("Result")
# Long work, in pieces between which a daemon can serve others. It yields shares that sum to 1.
Work: TypeAlias = Generator[float, None, Result]
ForecastSink: TypeAlias = Callable[[int, tuple[Forecast, ...]], None]

_TICKS_A_PIECE = 32  # some milliseconds, which is as long as a live tick should wait
_WATCH_SHARE, _TUNING_SHARE = 0.25, 0.15  # of the work of learning a record


class Sensor:
    def __init__(
        self, config: SensorConfig, state: State | None = None, recorder: Recorder | None = None, predicts: bool = True
    ) -> None:
        """`state` is a snapshot, or a commissioned model. What does not fit is learned again from its record.

        Without `predicts` the model rests, which changes no alarm but `excursion` and is several times faster.
        """
        self._no_forecasts = tuple(Forecast(int(horizon)) for horizon in config.horizons)
        self._predicts = predicts
        self.config = config
        self.recorder = recorder
        self.stale: dict[str, str] = {}  # the sections that `restore` could not use, and why
        self.must_relearn = False
        self.ticks = 0  # since it was made
        self.history_ms: list[int] | None = None  # the first and last tick of commissioning
        self._unit = config.tag(config.target).unit
        self._sections = Sections.of(config)
        self._aligner = Aligner(config)
        self._learned_through_ms: int | None = None  # set while the model is behind the record
        self._label_counts = {"late_labels": 0, "labels_out_of_reach": 0}
        if state is None:
            self._learner = Learner(config)
            self._adopt(Watch(config))
        else:
            self.restore(state)
            if self.must_relearn:
                finish(self.relearn(self.record_in(state)))

    @staticmethod
    def recorder_for(config: SensorConfig) -> Recorder:
        return Recorder(recorded_tags(config), config.period, config.horizons)

    @property
    def forecaster(self) -> Forecaster:
        return self._learner.forecaster

    @property
    def is_running(self) -> bool:
        """The unit is neither stopped nor starting."""
        return self._watch.is_running

    @property
    def last_tick_ms(self) -> int | None:
        return self._aligner.closed_ms

    @property
    def feed_is_compressed(self) -> bool:
        """Its tags report only changes, although their source does not say so."""
        return self._aligner.is_compressed

    def feed(self, item: Input) -> list[Output]:
        outputs: list[Output] = []
        match item:
            case Readings():
                ticks = self._aligner.add(item)
            case Timeout():
                ticks = self._aligner.time_out(item)
            case EndOfData():
                ticks = self._aligner.finish()
            case Silence():
                ticks, outputs = [], self._fall_silent(item)
            case Command():
                ticks, outputs = [], [*self._watch.obey(self._aligner.closed_ms or 0, item)]
        if outputs and self.recorder is not None:
            self.recorder.add_alarms(output for output in outputs if not isinstance(output, Prediction))
        for tick in ticks:
            outputs += self._step(tick)
        while self._aligner.late_labels:
            self._relabel(self._aligner.late_labels.pop(0))
        return outputs

    def pending(self) -> Pending | None:
        return self._aligner.pending()

    def view(self) -> SensorView:
        now_ms, watch = self._aligner.closed_ms, self._watch
        tags = [
            TagView(
                name=tag,
                unit=self.config.tag(tag).unit,
                value=held.value if math.isfinite(held.value) else None,
                age_ms=None if now_ms is None or held.time_ms is None else now_ms - held.time_ms,
                state=held.state_at(now_ms or 0),
                suspect=suspect,
            )
            for (tag, held), suspect in zip(self._aligner.columns.items(), watch.suspects().tolist(), strict=True)
        ]
        alarms, scores = watch.active_alarms(), self._learner.forecaster.scores()
        counters = self._aligner.counters | self._label_counts
        return SensorView(self.config.name, now_ms, tags, alarms, scores, watch.is_learning, counters)

    def snapshot(self) -> State:
        """Not while `must_relearn`: until then, the state that was restored is the one to keep."""
        stream = {"aligner": self._aligner.snapshot(), "label_counts": dict(self._label_counts)}
        return self._knowledge() | stream | self._sections.rollback.pack(self._learner.snapshot())

    def commissioned(self, record: Record) -> State:
        """What it knows, as a model to save, with the record that the model is to carry."""
        history_ms = [self.history_ms[0] if self.history_ms else int(record.time_ms[0]), int(record.time_ms[-1])]
        # Some of a laboratory's values for the end of the history have yet to come.
        is_sampled = 2 * np.count_nonzero(record.fresh[:, 0]) < len(record)
        recent = self._sections.rollback.pack(self._learner.snapshot()) if is_sampled else {}
        return self._knowledge() | recent | {"record": record.to_state(), "history_ms": history_ms}

    def restore(self, state: State) -> None:
        """The facts always carry over. A section that does not fit stays new, and is listed in `stale`."""
        config, sections = self.config, self._sections
        self.stale, self._learner, watch = {}, Learner(config), Watch(config)
        if self._predicts and (reason := sections.model.unpack(state, self._learner.forecaster.restore)):
            self.stale["model"], self._learner = reason, Learner(config)
        elif self._predicts:
            sections.rollback.unpack(state, self._learner.restore)  # without it, the past merely cannot be changed
        if reason := sections.watch.unpack(state, watch.restore):
            self.stale["watch"], watch = reason, Watch(config)
        if "facts" in state:
            watch.restore_facts(state["facts"])
        self._adopt(watch)
        if "aligner" in state:
            self._aligner.restore(state["aligner"])
        self.history_ms = state.get("history_ms")
        self._label_counts |= state.get("label_counts", {})
        self._learned_through_ms = state.get("learned_through_ms")
        self.must_relearn = bool(self.stale) or self._learned_through_ms is not None

    def record_in(self, state: State) -> Record:
        """The one that a restored state carries. Raises if the model needs one and there is none."""
        record = Record.from_state(state["record"]) if "record" in state else None
        if record is not None and self.config.target in record.tags:
            return record
        if "model" in self.stale:
            raise UserError(
                f"sensor {self.config.name!r}: the stored model does not fit, since {self.stale['model']}, and has no "
                f"record of {self.config.target!r} to learn from. Undo the edit, run `softsensor init` again, or "
                "remove `commissioned` to learn from a cold start"
            )
        return Record.blank(self.config.all_tags, self.config.period, ())

    def relearn(self, record: Record) -> Work[None]:
        """Brings what `restore` could not use up to the last closed tick."""
        closed_ms = self._aligner.closed_ms
        record = adapted(record.between(last_ms=LATEST_MS if closed_ms is None else closed_ms), self.config)
        if "watch" in self.stale and len(record):
            yield from _scaled(self._watch.learn(record), _WATCH_SHARE)
        if "model" in self.stale and record.labelled.any():
            yield from _scaled(self._learner.forecaster.tune(record), _TUNING_SHARE)
            yield from _scaled(self._train(record), 1 - _WATCH_SHARE - _TUNING_SHARE)
        elif self._learned_through_ms is not None:
            yield from self._train(record.between(self._learned_through_ms + 1))
        self.must_relearn, self._learned_through_ms = False, None

    def vet(self, record: Record) -> Work[Record]:
        """The first half of commissioning: the watch learns a history, and marks how far to trust it."""
        self.history_ms = [int(record.time_ms[0]), int(record.time_ms[-1])]
        return (yield from self._watch.learn(adapted(record, self.config)))

    def commission(self, record: Record, held_out_ms: int, sink: ForecastSink, label_delay_ms: int = 0) -> Work[None]:
        """The second half. From `held_out_ms` nothing is tuned, labels come late, and the sink gets the answers."""
        tuning = self._learner.forecaster.tune(record.between(last_ms=held_out_ms - 1))
        yield from _scaled(tuning, _TUNING_SHARE)
        yield from _scaled(self._train(record, held_out_ms, sink, label_delay_ms), 1 - _TUNING_SHARE)

    def _knowledge(self) -> State:
        sections = self._sections
        derived = sections.model.pack(self._learner.forecaster.snapshot()) | sections.watch.pack(self._watch.snapshot())
        return derived | {"facts": self._watch.facts(), "history_ms": self.history_ms, "target": self.config.target}

    def _adopt(self, watch: Watch) -> None:
        self._watch, self._quality = watch, QualityJudge(self.config, watch)

    def _train(
        self, record: Record, held_out_ms: int = LATEST_MS, sink: ForecastSink | None = None, delay_ms: int = 0
    ) -> Iterator[float]:
        learner, width = self._learner, 1 + len(self.config.inputs)
        # Only the last ticks can still be changed, so the earlier ones need no snapshots.
        changeable_ms = min(held_out_ms, int(record.time_ms.max(initial=0)) - self.config.label_wait)
        withheld: deque[tuple[int, float]] = deque()
        for first in range(0, len(record), _TICKS_A_PIECE):
            part = record.rows(slice(first, first + _TICKS_A_PIECE))
            trusted, measured = part.trusted[:, :width].copy(), part.measured
            are_held = np.count_nonzero(part.fresh[:, 1:width], axis=1) == 0
            for row, time_ms in enumerate(part.time_ms.tolist()):
                values, learn, is_held = trusted[row], bool(part.learned[row]), bool(are_held[row])
                if time_ms < changeable_ms:
                    learner.forecaster.step(time_ms, values[1:], float(values[0]), learn, is_held)
                    continue
                reading = measured.item(row)
                while withheld and withheld[0][0] + delay_ms <= time_ms:
                    learner.relabel(*withheld.popleft(), is_plausible=True)
                if delay_ms and time_ms >= held_out_ms and not math.isnan(values[0]):
                    withheld.append((time_ms, float(values[0])))
                    values[0] = reading = math.nan
                forecasts = learner.step(time_ms, values, reading, learn, is_held)
                if sink is not None and time_ms >= held_out_ms:
                    sink(time_ms, forecasts)
            yield len(part) / len(record)
        for label in withheld:
            learner.relabel(*label, is_plausible=True)
        learner.settle()

    def _step(self, tick: Tick) -> list[Output]:
        self.ticks += 1
        verdict = self._watch.inspect(tick)
        if verdict.tainted_since_ms is not None:
            self._learner.distrust_since(verdict.tainted_since_ms)
            self._amend_record(Distrust((verdict.tainted_since_ms, tick.time_ms - 1)))
        reading = tick.values.item(0) if tick.fresh[0] else math.nan
        forecasts = self._no_forecasts
        if self._predicts:
            is_held = not (tick.fresh[1] or tick.fresh[1 : 1 + len(self.config.inputs)].any())
            forecasts = self._learner.step(tick.time_ms, verdict.values, reading, verdict.learn, is_held)
        forecasts = temper(forecasts, verdict, self._watch.is_unfamiliar)
        alarms = self._watch.annunciate(tick, verdict, forecasts)
        quality, reason = self._quality.judge(tick, verdict, forecasts)
        measured = None if math.isnan(reading) else reading
        name = self.config.name
        prediction = Prediction(name, tick.time_ms, self._unit, quality, reason, forecasts, measured, verdict.departure)
        if self.recorder is not None:
            self.recorder.add_tick(tick, verdict.values, verdict.learn, prediction)
            if alarms:
                self.recorder.add_alarms(alarms)
        return [prediction, *alarms]

    def _relabel(self, late: LateLabel) -> None:
        config, recalled = self.config, self._learner.recall(late.tick_ms)
        if (self.last_tick_ms or 0) - late.tick_ms > config.label_wait + config.lateness_ms:
            return
        before, expected, known = recalled or (math.nan, Forecast(0), np.zeros(0))
        values = np.pad(known, (0, len(config.all_tags) - len(known)), constant_values=np.nan)
        reading = self._aligner.label_of(dict(zip(config.all_tags, values.tolist(), strict=True)) | late.readings)
        is_replacing = recalled is None or not math.isnan(before)
        if (is_replacing and not late.may_replace) or reading == before or (math.isnan(reading) and not is_replacing):
            return
        value = None if math.isnan(reading) else reading
        is_plausible = self._watch.admits_label(late.tick_ms, value, expected)
        if recalled is None:  # the record keeps it, for the next time that the model is learned from there
            label = reading if is_plausible else math.nan
            self._label_counts["labels_out_of_reach"] += value is not None
        else:
            label = self._learner.relabel(late.tick_ms, reading, is_plausible)
            self._label_counts["late_labels"] += not math.isnan(label)
        self._amend_record(Relabelling(late.tick_ms, reading, label, late.readings))

    def _amend_record(self, amendment: Relabelling | Distrust) -> None:
        if self.recorder is not None:
            self.recorder.amendments.append(amendment)

    def _fall_silent(self, silence: Silence) -> list[Output]:
        time_ms = self._aligner.closed_ms or silence.wall_ms
        reason = f"no readings for {describe_duration(silence.duration_ms)}"
        prediction = Prediction(
            self.config.name, time_ms, self._unit, Quality.FAILURE, reason, self._no_forecasts, None, silent=True
        )
        return [prediction, *self._watch.fall_silent(time_ms, silence.duration_ms)]


def finish(work: Work[Result], advance: Callable[[float], None] | None = None) -> Result:
    """Does it all at once."""
    while True:
        try:
            share = next(work)
        except StopIteration as end:
            result: Result = end.value
            return result
        if advance is not None:
            advance(share)


def _scaled(work: Iterator[float], share: float) -> Iterator[float]:
    return (share * piece for piece in work)
