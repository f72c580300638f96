"""What commissioning has to tell the engineer."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from softsensor.config import SensorConfig
from softsensor.offline.commissioning.commission import Commissioned
from softsensor.offline.commissioning.config_text import Ranges
from softsensor.offline.commissioning.followers import followers
from softsensor.offline.commissioning.plan import Job
from softsensor.offline.commissioning.timing import is_laboratory_value
from softsensor.offline.effects import Effect
from softsensor.offline.summary import HorizonSummary
from softsensor.times import SECOND_MS, format_duration, format_time

_EFFECTS_SHOWN = 5


@dataclass(frozen=True, repr=False)
class TrainingFindings:
    config: SensorConfig
    held_out: list[HorizonSummary]
    held_out_from_ms: int
    effects: list[Effect]
    followers: list[str]  # inputs that follow the target instead of leading it
    ranges: Ranges
    notes: list[str]

    @classmethod
    def of(cls, job: Job, done: Commissioned) -> Self:
        config, history = done.config, job.survey.history
        late = followers(history, config.target, config.inputs, config.period)
        read = {tag: series.values for tag, series in history.tags.items() if len(series.values)}
        ranges = {tag: (float(values.min()), float(values.max())) for tag, values in read.items()}
        notes = [*done.notes, *([_describe_followers(late, config.target)] if late else [])]
        if not job.label_delay_ms and is_laboratory_value(history.tags[config.target], config.period):
            notes.append(
                f"these errors assume that {config.target!r} is known at its sampling time. If it comes from a "
                "laboratory, add --label-delay with how late, such as 8h"
            )
        return cls(config, done.scores, done.held_out_from_ms, done.effects, late, ranges, notes)

    def __repr__(self) -> str:
        config, unit = self.config, self.config.tag(self.config.target).unit
        lines = [
            f"{config.name}: {config.target} every {format_duration(config.period)}",
            f"Inputs: {', '.join(config.inputs)}",
        ]
        if others := config.all_tags[1 + len(config.inputs) :]:
            lines.append(f"Watched only: {', '.join(others)}")
        if told := [effect for effect in self.effects if effect.gain is not None][:_EFFECTS_SHOWN]:
            lines.append(
                f"Largest effects on {config.target}{f' in {unit}' if unit else ''}, for one unit of the input:"
            )
            lines += map(_describe_effect, told)
        lines.append(f"RMS error{f' in {unit}' if unit else ''}, held out from {format_time(self.held_out_from_ms)}:")
        return "\n".join([*lines, error_table(self.held_out), *(f"Note: {note}" for note in self.notes)])


def error_table(horizons: Sequence[HorizonSummary]) -> str:
    """As `init`, `retrain` and `replay` print it."""

    def number(value: float | None, style: str = "#.3g") -> str:
        return "-" if value is None else format(value, style).removesuffix(".")

    rows: list[tuple[str, ...]] = [
        ("Horizon", "Error", '"No change"', "Own past", "Linear alone", "In 90% interval", "Scored")
    ]
    for horizon in horizons:
        errors = horizon.overall
        figures = map(number, (errors.rmse, errors.no_change_rmse, errors.own_past_rmse, errors.linear_rmse))
        name = format_duration(round(horizon.horizon_s * SECOND_MS))
        rows.append((name, *figures, number(horizon.coverage, ".0%"), f"{errors.count:,}"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(f" {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows)


def _describe_effect(effect: Effect) -> str:
    company = f", with {', '.join(effect.companions)}" if effect.companions else ""
    near, far = (f"{bound:+.3g}" for bound in effect.bounds or ())
    bounds = f"{near} to {far}" if effect.is_bounded else f"{near} or stronger"
    return f"  {effect.tag}{company}: {effect.gain:+.3g} ({bounds})"


def _describe_followers(tags: list[str], target: str) -> str:
    option = shlex.join(word for tag in tags for word in ("--exclude", tag))
    return (
        f"{', '.join(map(repr, tags))} {'follow' if tags[1:] else 'follows'} {target!r} instead of leading it, as a "
        f"measurement downstream does. That gives the answer away and warns of nothing. To do without, add {option}"
    )
