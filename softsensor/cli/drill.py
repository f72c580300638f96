"""`softsensor drill`"""

from __future__ import annotations

import math
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

import click

from softsensor.cli import options
from softsensor.cli.history_options import HistoryOptions, history_options
from softsensor.cli.terminal import plain_console, progress_bar
from softsensor.errors import UserError, require_extra
from softsensor.times import describe_duration

if TYPE_CHECKING:
    from softsensor.config import SensorConfig
    from softsensor.offline.drill import DrillResult, Outcome


def _size(_context: click.Context, _option: click.Parameter, size: float | None) -> float | None:
    if size is not None and not 0 < size < math.inf:
        raise click.BadParameter("give a number above 0; the fault is tried in both directions")
    return size


@click.command()
@history_options
@options.config_option
@click.option("--tag", "tags", multiple=True, help="Spoil this tag; repeatable. By default the target and the inputs.")
@click.option("--step", type=float, callback=_size, help="The size of a step of the target, or of each --tag.")
@click.option("--ramp", type=float, callback=_size, help="The growth of a ramp in an hour, likewise.")
@click.option("--starts", type=click.IntRange(1, 100), default=4, show_default=True, help="Start times for each fault.")
@click.option("--json", "as_json", is_flag=True, help="Print every trial as JSON.")
@options.scheduler_option
def drill(
    history: HistoryOptions,
    config_path: Path,
    tags: tuple[str, ...],
    step: float | None,
    ramp: float | None,
    starts: int,
    as_json: bool,
    scheduler: str | None,
) -> None:
    """Add faults to a history, and report which are caught, how soon, and the false alarms."""
    require_extra("history")
    from softsensor.config import load_config

    sensors = _sensors_reading(load_config(config_path).sensors, tags)

    import msgspec

    from softsensor.offline.drill import Drill, run_drill
    from softsensor.offline.executor import run_jobs
    from softsensor.storage.statefile import read_commissioned

    readings, jobs = history.read(), []
    for sensor in sensors:
        own = tuple(tag for tag in dict.fromkeys(tags) if tag in (*sensor.all_tags, *sensor.source_tags))
        jobs.append(
            Drill(sensor, read_commissioned(sensor), readings.subset(sensor.source_tags), starts, own, step, ramp)
        )
    with progress_bar("Drilling", len(jobs)) as advance:
        results = list(run_jobs(run_drill, jobs, scheduler, advance))
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(results)))
    else:
        for result in results:
            _print_result(result)


def _sensors_reading(sensors: tuple[SensorConfig, ...], tags: tuple[str, ...]) -> list[SensorConfig]:
    if unread := [tag for tag in tags if not any(tag in (*sensor.all_tags, *sensor.source_tags) for sensor in sensors)]:
        raise UserError(f"no sensor reads the tag {unread[0]!r}: give --tag as the configuration spells it")
    return [sensor for sensor in sensors if not tags or set(tags) & {*sensor.all_tags, *sensor.source_tags}]


def _print_result(result: DrillResult) -> None:
    from rich.table import Table

    from softsensor.offline.drill import LEARNED_SHARE, DrillVerdict

    table = Table("Tag", "Fault", *(verdict.title() for verdict in DrillVerdict), "Delay", "Longest", box=None)
    for outcome in result.outcomes:
        counts = [sum(trial.verdict is verdict for trial in outcome.trials) for verdict in DrillVerdict]
        caught = [
            trial.delay_ms or 0
            for trial in outcome.trials
            if trial.verdict in (DrillVerdict.NAMED, DrillVerdict.NOTICED)
        ]
        delays = [describe_duration(pick(caught)) if caught else "-" for pick in (median, max)]
        table.add_row(outcome.fault.tag, _fault_text(outcome), *(str(count or "-") for count in counts), *delays)

    console = plain_console()
    watch = "as commissioned" if result.commissioned else f"after learning the first {LEARNED_SHARE:.0%} of the history"
    console.print(f"{result.sensor}: {result.start} to {result.end}", style="bold")
    console.print(f"The watch {watch}; each fault runs for up to {describe_duration(result.trial_ms)}.")
    console.print(table)
    console.print("Named: the faulty tag was blamed. Noticed: process_drift. Wrong: another tag was blamed.")
    rates = [
        f"{count} {kind} ({result.false_alarms_per_month[kind]:.1f} a month)"
        for kind, count in result.untouched_alarms.items()
    ]
    untouched = describe_duration(result.untouched_ms)
    console.print(f"False alarms in {untouched} untouched, if nothing was wrong then: {', '.join(rates) or 'none'}")


def _fault_text(outcome: Outcome) -> str:
    fault = outcome.fault
    if fault.size is None:
        return fault.shape
    return f"{fault.shape} ±{fault.size:g} {outcome.unit}".rstrip() + ("/h" if fault.shape == "ramp" else "")
