"""One sensor's commissioning: choose inputs, train, and score on readings that no choice has seen."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import astuple

from softsensor.config import SensorConfig
from softsensor.errors import UserError
from softsensor.events import Forecast, Prediction, Quality
from softsensor.offline.commissioning.dataset import Dataset, held_out_from_ms, ranking_part, training_part
from softsensor.offline.commissioning.plan import Job
from softsensor.offline.commissioning.ranking import best_inputs
from softsensor.offline.commissioning.survey import LEAST_TARGET_READINGS
from softsensor.offline.effects import Effect, estimate_effects
from softsensor.offline.executor import Advance
from softsensor.offline.replay import check_label_delay
from softsensor.offline.replayed import Collector, Issued
from softsensor.offline.summary import HorizonSummary, score_horizon
from softsensor.offline.ticks import align
from softsensor.record import Record, joined
from softsensor.sensor.derivation import recorded_tags
from softsensor.sensor.sensor import Sensor, finish
from softsensor.state import State
from softsensor.storage.spells import bounded, ticks_to_learn
from softsensor.times import format_duration

# Shares of the progress bar.
_ALIGNING, _TRAINING, _WATCHING = 0.1, 0.7, 0.2


@dataclass(frozen=True)
class Commissioned:
    config: SensorConfig
    state: State
    scores: list[HorizonSummary]  # on the held-out readings
    held_out_from_ms: int
    effects: list[Effect]
    notes: list[str]


def commission(job: Job, advance: Advance | None = None) -> Commissioned:
    def progress(stage: float) -> Callable[[float], None]:
        return lambda share: advance(stage * share) if advance else None

    first, found = job.config, job.survey
    check_label_delay(first, job.label_delay_ms)
    aligned = align(found.history, first)
    dataset = Dataset(aligned.time_ms, aligned.readings[:, 1 : 1 + len(first.inputs)], aligned.measured)
    _check_labels(dataset, first)
    progress(_ALIGNING)(1)

    training = training_part(dataset)
    from_ms = held_out_from_ms(training)
    config = _chosen(job, ranking_part(dataset, from_ms))

    sensor = Sensor(config)
    record = aligned.select(recorded_tags(config))
    vetted = finish(sensor.vet(record), progress(_WATCHING))
    answers = Collector(config)
    # The last ticks before the held-out ones are answered too, since their forecasts reach into them.
    learned = bounded(vetted, len(vetted.between(int(training.time_ms[0]))))
    listener = partial(_collect, answers)
    finish(
        sensor.commission(learned, from_ms - max(config.horizons), listener, job.label_delay_ms), progress(_TRAINING)
    )

    record = joined([record, vetted]).select(record.tags) if record.tags != vetted.tags else vetted
    return Commissioned(
        config,
        sensor.commissioned(bounded(record, ticks_to_learn(config))),
        _score(learned, answers, from_ms, job.label_delay_ms),
        from_ms,
        estimate_effects(vetted, config.target, config.inputs),
        found.notes,
    )


def _chosen(job: Job, dataset: Dataset) -> SensorConfig:
    first = job.config
    inputs = best_inputs(first, dataset) if job.choose_inputs else first.inputs
    others = first.all_tags[1:] if job.watch_unchosen else first.watched
    watched = tuple(tag for tag in others if tag not in inputs)
    return first.edited(inputs=inputs, watched=watched)


def _collect(answers: Collector, time_ms: int, forecasts: tuple[Forecast, ...]) -> None:
    answers.add(Prediction("", time_ms, "", Quality.GOOD, "", forecasts, None))


def _score(record: Record, answers: Collector, from_ms: int, delay_ms: int) -> list[HorizonSummary]:
    """The earlier ticks go in unanswered: the guesses that the sensor must beat learn from them."""
    readings, scores = np.where(record.learned, record.trusted[:, 0], np.nan), []
    for issued in answers.finish({}, []).horizons:
        missing = (len(record) - len(issued.value), 0)
        columns = (np.pad(column, missing, constant_values=np.nan) for column in astuple(issued)[1:])
        scores.append(score_horizon(record.time_ms, readings, Issued(issued.horizon_ms, *columns), from_ms, delay_ms))
    return scores


def _check_labels(dataset: Dataset, config: SensorConfig) -> None:
    count = np.count_nonzero(~np.isnan(dataset.inputs[dataset.labelled]).all(axis=1))
    if count < LEAST_TARGET_READINGS:
        raise UserError(
            f"at a period of {format_duration(config.period)}, {config.target!r} is read together with an input only "
            f"{count} times, and it takes {LEAST_TARGET_READINGS}: export the same times for all tags, "
            "a longer history, or set a shorter --period"
        )
