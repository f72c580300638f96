"""`softsensor simulate`"""

from __future__ import annotations

import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from softsensor.cli import options
from softsensor.cli.terminal import progress_bar
from softsensor.errors import UserError
from softsensor.times import SECOND_MS

if TYPE_CHECKING:
    from softsensor.config.daemon import MqttConfig
    from softsensor.simulator import Run

_FAULTS = """\b
A fault is KIND,at=TIME with any of size=, tag= and for=, such as
  --fault drift,at=20d,size=0.5      --fault step,at=2d,tag=o2,size=1,for=6h

\b
Instrument: step, drift, freeze, open_circuit
Boiler:     ramp, mill_trip, soot_blowing, coal_change, fouling, spray_leak,
            stuck_damper, shutdown
Transport:  dropout, dead_value, outage, duplicates, reordering, clock_step,
            future_stamp
"""


@click.command(epilog=_FAULTS)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write this CSV file.")
@click.option("--publish", "url", metavar="URL", help="Publish to this broker, such as mqtt://127.0.0.1:1883.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Chooses the unit and its disturbances.")
@click.option("--duration", "duration_ms", type=options.duration, default="7d", show_default=True)
@click.option("--period", "period_ms", type=options.duration, default="1min", show_default=True)
@click.option("--start", type=click.DateTime(), metavar="DATE", help="The first time stamp, in UTC.")
@click.option("--fault", "faults", metavar="FAULT", multiple=True, help="Add a fault; may be repeated.")
@click.option("--redundant", is_flag=True, help="Fit a second thermocouple, rh_temp_b.")
@click.option("--topic", default="simulator/readings", show_default=True, help="Where to publish.")
@click.option("--speed", type=float, default=1.0, help="Publish this many times faster than real time, or inf.")
@click.option("--username", help="The login at the broker.")
@click.option("--password-file", type=options.EXISTING_FILE, help="A file that holds its password.")
@click.option("--ca-file", type=options.EXISTING_FILE, help="The authority that signed the broker's certificate.")
def simulate(
    out: Path | None,
    url: str | None,
    seed: int,
    duration_ms: int,
    period_ms: int,
    start: datetime | None,
    faults: tuple[str, ...],
    redundant: bool,
    topic: str,
    speed: float,
    username: str | None,
    password_file: Path | None,
    ca_file: Path | None,
) -> None:
    """Write or publish the readings of a simulated reheater.

    With --out NAME.csv, the true temperature goes to NAME.truth.csv and the labels to NAME.faults.csv.
    """
    if out is None and url is None:
        raise click.UsageError("give --out FILE.csv, --publish URL, or both")
    if not speed > 0:
        raise click.BadParameter("it must be above 0", param_hint="--speed")
    from softsensor import simulator
    from softsensor.simulator.faults import parse_fault

    broker = None if url is None else _broker(url, username, password_file, ca_file)
    if start is not None:
        start_ms = round(start.replace(tzinfo=UTC).timestamp() * SECOND_MS)
    else:
        start_ms = simulator.START_MS if broker is None else _start_that_ends_now(duration_ms, period_ms, speed)
    injected = [parse_fault(text) for text in faults]
    run = simulator.simulate(seed, duration_ms, period_ms, injected, redundant=redundant, start_ms=start_ms)
    if out is not None:
        _write(out, run)
    if broker is not None:
        _publish(broker, topic, run, speed)


def _broker(url: str, username: str | None, password_file: Path | None, ca_file: Path | None) -> MqttConfig:
    from softsensor.config.daemon import MqttConfig
    from softsensor.config.values import FilePath

    password, authority = (None if path is None else FilePath(path) for path in (password_file, ca_file))
    try:
        return MqttConfig(url, username=username, password_file=password, ca_file=authority)
    except ValueError as error:
        raise UserError(f"--publish: {error}") from error


def _start_that_ends_now(duration_ms: int, period_ms: int, speed: float) -> int:
    """A run that is sped up begins in the past, so that none of its stamps is in the future when it is sent."""
    start_ms = round(time.time() * SECOND_MS - duration_ms * max(1 - 1 / speed, 0))
    return start_ms - start_ms % max(period_ms, 1)


def _write(out: Path, run: Run) -> None:
    from softsensor.simulator import TARGET
    from softsensor.simulator.files import check_free, labels_path, truth_path, write_run

    check_free(out)
    with progress_bar("Writing", 2 * len(run.time_ms)) as advance:
        write_run(out, run, advance)
    click.echo(f"Wrote {len(run.delivered_rows):,} simulated rows of {len(run.tags)} tags to {out}; target {TARGET}.")
    click.echo(f"For scoring only: {truth_path(out)} and {labels_path(out)}")


def _publish(broker: MqttConfig, topic: str, run: Run, speed: float) -> None:
    from softsensor.demo.feed import Gateway, publish_run

    with closing(Gateway(broker, topic)) as gateway:
        gateway.connect()
        click.echo(f"Publishing simulated readings to {topic} at {broker.url}, in the json format.")
        with progress_bar("Publishing", len(run.delivered_rows)) as advance:
            publish_run(gateway, run, speed, advance)
    click.echo(f"Published {gateway.confirmed:,} messages.")
