"""`softsensor replay`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from softsensor.cli import options
from softsensor.cli.history_options import HistoryOptions, history_options
from softsensor.cli.terminal import progress_bar
from softsensor.errors import UserError, require_extra

if TYPE_CHECKING:
    from softsensor.config import SensorConfig
    from softsensor.offline.replay import ReplayJob
    from softsensor.offline.summary import Summary


@click.command()
@history_options
@options.config_option
@click.option("--out", type=options.FOLDER, required=True, help="The folder for the results.")
@options.label_delay_option
@options.scheduler_option
def replay(
    history: HistoryOptions, config_path: Path, out: Path, label_delay: int | None, scheduler: str | None
) -> None:
    """Run the sensor over a history or a recording, and score it.

    Writes predictions.csv, alarms.csv, summary.json and report.html; with several sensors, into a folder for each.
    """
    require_extra("history")
    from softsensor.config import load_config

    sensors = load_config(config_path).sensors

    from softsensor.api.sensor import SoftSensor, replay_all
    from softsensor.offline.results import RESULT_FILES
    from softsensor.storage.statefile import is_state_file, read_commissioned

    folders = {sensor.name: out / sensor.name if len(sensors) > 1 else out for sensor in sensors}
    if any(history.holds(folder / name) for folder in folders.values() for name in RESULT_FILES):
        raise UserError(f"the results would overwrite {history.label}, or be read with it: choose another --out")
    if any(path.is_file() and is_state_file(path) for path in history.paths):
        jobs = _recording_jobs(history, sensors, label_delay)
    else:
        rows = history.read()
        jobs = [SoftSensor(one, read_commissioned(one)).replay_job(rows, label_delay or 0) for one in sensors]
    out.mkdir(parents=True, exist_ok=True)
    summaries = []
    with progress_bar("Replaying", len(jobs)) as advance:
        for result in replay_all(jobs, scheduler, advance):
            result.save(folders[result.summary.sensor])
            summaries.append(result.summary)
    for summary in summaries:
        _print_summary(summary, folders[summary.sensor])


def _recording_jobs(
    history: HistoryOptions, sensors: tuple[SensorConfig, ...], label_delay: int | None
) -> list[ReplayJob]:
    from softsensor.offline.replay import RecordingReplay
    from softsensor.storage.recording import read_recording

    path = history.paths[0]
    if history.paths[1:] or history.start or history.end or history.skipped or label_delay:
        raise UserError("a recording is replayed alone and as it happened: for a choice of times, export a .csv")
    recording = read_recording(path)
    found = [(sensor, recording[sensor.name]) for sensor in sensors if sensor.name in recording]
    if not found:
        raise UserError(f"{path} records {', '.join(recording)}, which the config does not name: use the daemon's")
    return [RecordingReplay(sensor, recorded.state, recorded.inputs) for sensor, recorded in found]


def _print_summary(summary: Summary, folder: Path) -> None:
    from softsensor.offline.commissioning.findings import error_table
    from softsensor.offline.report.verdict import caveats, judge
    from softsensor.offline.results import REPORT

    unit = f" in {summary.unit}" if summary.unit else ""
    click.secho(f"{summary.sensor}: RMS error of {summary.target}{unit} over {summary.ticks:,} ticks", bold=True)
    click.echo(error_table(summary.horizons))
    click.echo(f"Alarms: {', '.join(f'{count} {kind}' for kind, count in summary.alarms.items()) or 'none'}")
    click.echo(judge(summary).claim)
    for caveat in caveats(summary):
        click.secho(f"Note: {caveat.text}", fg="yellow")
    click.echo(f"Report: {folder / REPORT}")
