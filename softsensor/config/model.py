"""`[sensor.model]`: the forecaster's settings."""

import math
from itertools import pairwise

from softsensor.config.values import Duration, Section
from softsensor.times import MINUTE_MS

MAX_LAGS = 8  # each adds a feature for every input, and these already span a factor of 1,000
# The solver keeps two square matrices of this size, for the estimate and again for each horizon.
MIN_WINDOW, MAX_WINDOW = 40, 4000

# In periods. Each is about three times the one before: responses that lie between wider steps are missed.
_LAGS = (2 / 3, 1.5, 4, 12, 36, 108, 324, 972)
_LEAST_LAGS = 5  # at slow periods too, where a plant may still remember dozens of ticks
LONGEST_LAG_PERIODS = 36  # of those
# The whole chain spans most of an hour, which a boiler's metal takes to settle however often it is read.
_LONGEST_LAG_MS = 36 * MINUTE_MS


class ModelConfig(Section, frozen=True):
    """Changing `lags` reshapes the model."""

    lags: tuple[Duration, ...] | None = None  # time constants of the chain of filters that smooths each tag
    window: int = 320  # larger ones were no more accurate, and memory grows with the square
    # The kernel is learned, so these have no effect. Release 0.1.0 wrote them into every configuration.
    kernel: str | None = None
    C: float | None = None
    epsilon: float | None = None
    gamma: float | None = None

    def __post_init__(self) -> None:
        if self.lags is not None and not (
            0 < len(self.lags) <= MAX_LAGS and all(short < long for short, long in pairwise((0, *self.lags)))
        ):
            raise ValueError(f'lags must list 1 to {MAX_LAGS} rising durations above 0s, such as ["2min", "20min"]')
        if not MIN_WINDOW <= self.window <= MAX_WINDOW:
            raise ValueError(f"window must be from {MIN_WINDOW} to {MAX_WINDOW} samples")

    def lags_for(self, period_ms: int) -> tuple[Duration, ...]:
        if self.lags:
            return self.lags
        nearest = min(_LAGS, key=lambda periods: abs(math.log(periods * period_ms / _LONGEST_LAG_MS)))
        chosen = _LAGS[: max(_LAGS.index(nearest) + 1, _LEAST_LAGS)]
        return tuple(map(Duration, sorted({math.ceil(period_ms * periods) for periods in chosen})))
