"""`SoftSensor`, and the same work on several sensors at once, as the commands need it."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec import structs

from softsensor.api import arguments
from softsensor.api.arguments import Data, Instant, Names, Span
from softsensor.api.result import ReplayResult
from softsensor.api.switching import EXCLUDED, adopted, counterpart
from softsensor.config import SensorConfig
from softsensor.errors import UserError
from softsensor.events import Output, Readings
from softsensor.history import History
from softsensor.offline.commissioning.commission import Commissioned, commission
from softsensor.offline.commissioning.files import ConfigFile, keep_earlier, write_config
from softsensor.offline.commissioning.findings import TrainingFindings
from softsensor.offline.commissioning.plan import Job, Request
from softsensor.offline.commissioning.selection import Selection, first_jobs, retraining_job
from softsensor.offline.executor import Advance, run_jobs
from softsensor.offline.replay import HistoryReplay, ReplayJob, run_replay
from softsensor.record import Record, joined
from softsensor.sensor.sensor import Sensor
from softsensor.state import State
from softsensor.storage.spells import bounded, ticks_to_learn
from softsensor.storage.statefile import encode_state, read_commissioned

_TICKS_BEFORE_THINNING = 10_000  # a few megabytes, and thinning copies the whole record


class SoftSensor:
    """One target's settings and model. It gives the numbers that the daemon and the commands give.

    A history is a pandas or polars frame with a time index or column, a path, or a list of them. Times without an
    offset are in `timezone`, or else in the zone that their file names, or UTC. Whatever the caller can mend raises
    `UserError`.
    """

    def __init__(self, config: SensorConfig, model: State | None = None, file: ConfigFile | None = None) -> None:
        self.config = config
        self.findings: TrainingFindings | None = None  # of `commission` or `retrain`
        self._model = model
        self._file = file  # whose broker, sources and comments `save` carries along
        self._stepper: _Stepper | None = None

    @classmethod
    def commission(
        cls,
        history: Data,
        target: str,
        *,
        inputs: Names = (),
        exclude: Names = (),
        watch: Names = (),
        derived: Mapping[str, str] | None = None,
        horizons: Span | Iterable[Span] = (),
        period: Span | None = None,
        label_delay: Span = "0s",
        start: Instant | None = None,
        end: Instant | None = None,
        skip: Iterable[tuple[Instant, Instant]] = (),
        timezone: str | None = None,
    ) -> "SoftSensor":
        """Trains a sensor, as `softsensor init` does."""
        if not isinstance(target, str):
            raise UserError(f"the target is {target!r}: give one tag's name, and commission a sensor for each")
        rows = arguments.chosen_rows(arguments.history_of(history, timezone), start, end, skip, timezone)
        period_ms = None if period is None else arguments.span_ms(period)
        request = Request((target,), arguments.names(inputs), arguments.spans_ms(horizons), period_ms)
        selection = Selection(arguments.names(exclude), arguments.names(watch), derived or {})
        return commission_all(first_jobs(rows, request, selection), arguments.span_ms(label_delay))[0]

    @classmethod
    def load(cls, path: str | PathLike[str], name: str | None = None) -> "SoftSensor":
        """Reads a configuration and its model. `name` is needed if it has several sensors."""
        file = ConfigFile.read(Path(path))
        found = file.running([] if name is None else [name])
        if len(found) != 1:
            raise UserError(f"{path} has the sensors {', '.join(one.name for one in file.sensors)}: name one")
        return cls(found[0], read_commissioned(found[0]), file)

    def retrain(
        self,
        history: Data,
        *,
        inputs: Names = (),
        exclude: Names = (),
        watch: Names = (),
        derived: Mapping[str, str] | None = None,
        choose_inputs: bool = False,
        label_delay: Span = "0s",
        start: Instant | None = None,
        end: Instant | None = None,
        skip: Iterable[tuple[Instant, Instant]] = (),
        timezone: str | None = None,
    ) -> "SoftSensor":
        """A candidate with this sensor's settings and a new model, as `softsensor retrain` makes one."""
        rows = arguments.chosen_rows(arguments.history_of(history, timezone), start, end, skip, timezone)
        selection = Selection(arguments.names(exclude), arguments.names(watch), derived or {})
        job = retraining_job(rows, self.config, arguments.names(inputs), selection, choose_inputs)
        [candidate] = commission_all([job], arguments.span_ms(label_delay))
        return candidate.succeeding(self.config, self._file)

    def replay(self, history: Data, *, label_delay: Span = "0s", timezone: str | None = None) -> ReplayResult:
        """Runs a copy of the sensor over a history, as `softsensor replay` does. This one learns nothing from it."""
        job = self.replay_job(arguments.history_of(history, timezone), arguments.span_ms(label_delay))
        return ReplayResult(run_replay(job), arguments.is_pandas(history))

    def step(self, time: Instant, values: Mapping[str, Any], *, timezone: str | None = None) -> list[Output]:
        """Takes readings with one time stamp, and learns. Returns the predictions and alarms of the ticks they close.

        NaN is no reading. None is a bad one or, for an earlier target reading, withdraws it.
        """
        if self._stepper is None:
            self._stepper = _Stepper(self.config, self._model)
        return self._stepper.step(arguments.time_ms(time, timezone), values)

    def save(self, path: str | PathLike[str], *, force: bool = False) -> list[Path]:
        """Writes the configuration that `softsensor run` takes, and the model beside it. Returns the files.

        With `force`, an existing configuration gets this model and keeps its settings, and a copy of it is kept.
        """
        if Path(path).exists() and not force:
            raise UserError(f"{path} exists already: choose another name, or pass force=True to put this model in it")
        return save_all([self], Path(path), keep_others=True)

    def succeeding(self, running: SensorConfig, file: ConfigFile | None) -> "SoftSensor":
        """Marks a sensor that was just trained as a candidate for `running`."""
        excluded = [tag for tag in running.all_tags if tag not in self.config.all_tags]
        self._model, self._file = {**(self._model or {}), EXCLUDED: excluded}, file
        return self

    def replay_job(self, history: History, label_delay_ms: int) -> HistoryReplay:
        rows = history.subset(self.config.source_tags)
        return HistoryReplay(self.config, self.model(), rows, label_delay_ms=label_delay_ms)

    def model(self) -> State | None:
        """What a model file holds, with whatever `step` has learned. None for a cold start."""
        return self._model if self._stepper is None else self._stepper.model()

    def __repr__(self) -> str:
        return f"<SoftSensor {self.config.name}: {self.config.target} from {', '.join(self.config.inputs)}>"


class _Stepper:
    """A sensor that is fed by hand, with the bounded record that its saved model will carry."""

    def __init__(self, config: SensorConfig, model: State | None) -> None:
        self._config, self._tags, self._first_model = config, config.source_tags, model
        self._recorder = Sensor.recorder_for(config)
        self._sensor = Sensor(config, model, self._recorder)
        self._record = carried_record(model) or self._recorder.record()

    def step(self, time_ms: int, values: Mapping[str, Any]) -> list[Output]:
        row = dict(values.items())  # looking up each tag in a pandas row would take a third of a tick
        given = {tag: arguments.reading(tag, row[tag]) for tag in self._tags if tag in row}
        if not given:
            raise UserError(f"these values hold none of the sensor's tags: {', '.join(self._tags)}")
        if len(self._recorder) >= _TICKS_BEFORE_THINNING:
            self._record = self._whole_record()
            self._recorder.clear()
        readings = {tag: value for tag, value in given.items() if value is None or not math.isnan(value)}
        return self._sensor.feed(Readings(time_ms, readings)) if readings else []

    def model(self) -> State | None:
        if self._sensor.view().time_ms is None:
            return self._first_model
        record = self._whole_record()
        ends_ms = [*(self._sensor.history_ms or ()), int(record.time_ms[0]), int(record.time_ms[-1])]
        return self._sensor.commissioned(record) | {"history_ms": [min(ends_ms), max(ends_ms)]}

    def _whole_record(self) -> Record:
        record = joined([self._record, self._recorder.record()])
        for amendment in self._recorder.amendments:
            record.amend(amendment)
        return bounded(record, ticks_to_learn(self._config))


def carried_record(model: State | None) -> Record | None:
    return Record.from_state(model["record"]) if model and "record" in model else None


def commission_all(
    jobs: Sequence[Job], label_delay_ms: int, scheduler: str | None = None, advance: Advance = lambda _: None
) -> list[SoftSensor]:
    def trained(job: Job, done: Commissioned) -> SoftSensor:
        sensor = SoftSensor(done.config, done.state)
        sensor.findings = TrainingFindings.of(job, done)
        return sensor

    jobs = [replace(job, label_delay_ms=label_delay_ms) for job in jobs]
    return list(map(trained, jobs, list(run_jobs(commission, jobs, scheduler, advance))))


def with_model_settings(jobs: Sequence[Job], existing: ConfigFile | None) -> list[Job]:
    """`[sensor.model]` is the one table of an existing configuration that a model must be trained for."""
    befores = [counterpart(job.config, existing.running() if existing else []) for job in jobs]
    return [
        replace(job, config=job.config.edited(model=before.model)) if before else job
        for job, before in zip(jobs, befores, strict=True)
    ]


def replay_all(jobs: Sequence[ReplayJob], scheduler: str | None, advance: Advance) -> Iterator[ReplayResult]:
    return map(ReplayResult, run_jobs(run_replay, jobs, scheduler, advance))


def save_all(sensors: Sequence[SoftSensor], path: Path, keep_others: bool) -> list[Path]:
    """An existing configuration keeps its broker, its sources and the settings of its sensors for these targets."""
    existing = existing_config(path)
    configs = {one.name: one for one in existing.sensors} if existing and keep_others else {}
    models = {}
    for sensor in sensors:
        config = sensor.config
        if existing and (before := counterpart(config, existing.running())):
            config = adopted(_with_found(before, config), config)
        elif config.name in configs:
            raise UserError(f"{path} has a sensor {config.name!r} with another target: rename it there")
        configs[config.name] = config
        if (model := sensor.model()) is not None:
            models[config.name] = bytes(encode_state(model))
    ranges = {tag: span for one in sensors if one.findings for tag, span in one.findings.ranges.items()}
    earlier = [keep_earlier(path)] if path.exists() else []
    return write_config(path, list(configs.values()), models, existing or sensors[0]._file, ranges) + earlier


def _with_found(before: SensorConfig, new: SensorConfig) -> SensorConfig:
    """Twins and bounds that the user has set stay. Found bounds come with whether stops are learned."""
    if new.operating and not before.operating:
        alarms = structs.replace(before.alarms, learn_stops=new.alarms.learn_stops)
        before = before.edited(operating=new.operating, alarms=alarms)
    return before.edited(redundant=before.redundant or new.redundant)


def existing_config(path: Path) -> ConfigFile | None:
    """The file that new models are to go into. One slip in it must not cost its broker and its limits."""
    if not path.exists() or not path.stat().st_size:
        return None
    try:
        return ConfigFile.read(path)
    except UserError as error:
        raise UserError(f"{error}\nSo the settings of {path} cannot be kept: mend it, or move it away") from error
