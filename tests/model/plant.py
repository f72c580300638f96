"""A small plant whose truth is known, and a way to stream it through a forecaster."""

from dataclasses import dataclass

import numpy as np

from softsensor.config import Duration, SensorConfig
from softsensor.config.model import ModelConfig
from softsensor.model.forecaster import Forecaster
from softsensor.times import MINUTE_MS

NOW, AHEAD = range(2)
AHEAD_TICKS = 5
GAINS = (3.0, -2.0, 0.0)
UNFORESEEABLE = 0.75  # the least possible RMS error ahead, which comes from the inputs' own future moves


def lagged(values, time_constant):
    kept, result = np.exp(-1 / time_constant), np.array(values, float)
    for tick in range(1, len(result)):
        result[tick] = kept * result[tick - 1] + (1 - kept) * result[tick]
    return result


def wandering(random, ticks, columns):
    """Smooth signals with a standard deviation of 1."""
    signals = lagged(random.normal(size=(ticks + 200, columns)), 20)[200:]
    return (signals - signals.mean(axis=0)) / signals.std(axis=0)


def respond(inputs, random):
    return 540 + lagged(inputs[:, :3] @ GAINS, 8) + random.normal(0, 0.05, len(inputs))


def plant(ticks, seed=0):
    random = np.random.default_rng(seed)
    inputs = wandering(random, ticks, 3)
    return inputs, respond(inputs, random)


def make_forecaster(inputs=3, **settings):
    tags = tuple(f"input{number}" for number in range(inputs))
    horizons = (Duration(0), Duration(AHEAD_TICKS * MINUTE_MS))
    return Forecaster(SensorConfig("test", "target", tags, horizons=horizons, model=ModelConfig(**settings)))


@dataclass
class Answers:
    """Each is indexed by tick and horizon."""

    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    linear: np.ndarray

    @property
    def width(self):
        return self.upper - self.lower


def feed(forecaster, inputs, target, first_tick=0, learn=True, held=()):
    issued = []
    for tick, (row, label) in enumerate(zip(inputs, target.tolist(), strict=True), start=first_tick):
        forecasts = forecaster.step(tick * MINUTE_MS, row, label, learn, is_held=tick in held)
        issued.append([(one.value, one.lower, one.upper, one.linear) for one in forecasts])
    return Answers(*np.array(issued, float).transpose(2, 0, 1))


def hide(values, where):
    hidden = values.copy()
    hidden[where] = np.nan
    return hidden


def later(target):
    return np.append(target[AHEAD_TICKS:], [np.nan] * AHEAD_TICKS)


def rms(errors):
    return np.sqrt(np.mean(errors**2))
