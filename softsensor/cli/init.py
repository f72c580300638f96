"""`softsensor init`"""

import shlex
from pathlib import Path

import click

from softsensor.cli import options
from softsensor.cli.history_options import HistoryOptions, history_options
from softsensor.cli.tag_options import TagOptions, tag_options
from softsensor.cli.terminal import progress_bar
from softsensor.errors import require_extra


def _durations(text: str) -> tuple[int, ...]:
    return tuple(map(options.duration, text.split(",")))


@click.command()
@history_options
@click.option("--target", "targets", metavar="TAG", multiple=True, required=True, help="Repeat it for more sensors.")
@tag_options
@click.option("--horizons", type=_durations, metavar="0s,5min", help="By default they follow the period.")
@click.option("--period", type=options.duration, metavar="1min", help="By default the history's own.")
@options.label_delay_option
@click.option(
    "--out",
    type=options.NEW_FILE,
    default="sensor.toml",
    show_default=True,
    help="The configuration to write. The trained model goes beside it.",
)
@click.option("--force", is_flag=True, help="Put new models into an existing configuration, which keeps its settings.")
@options.scheduler_option
def init(
    history: HistoryOptions,
    targets: tuple[str, ...],
    tags: TagOptions,
    horizons: tuple[int, ...] | None,
    period: int | None,
    label_delay: int | None,
    out: Path,
    force: bool,
    scheduler: str | None,
) -> None:
    """Train a sensor on a history, and write its configuration. By default the inputs are chosen."""
    require_extra("history")
    from softsensor.api.sensor import commission_all, existing_config, save_all, with_model_settings
    from softsensor.offline.commissioning.plan import Request
    from softsensor.offline.commissioning.selection import first_jobs

    options.refuse_to_overwrite(out, history.paths, force)
    existing, rows = existing_config(out), history.read()
    inputs, selection = tags.resolve(rows.tags)
    request = Request(targets, inputs, horizons or (), period)
    jobs = with_model_settings(first_jobs(rows, request, selection), existing)
    out.parent.mkdir(parents=True, exist_ok=True)
    with progress_bar("Commissioning", len(jobs)) as advance:
        sensors = commission_all(jobs, label_delay or 0, scheduler, advance)
    written = save_all(sensors, out, keep_others=False)
    for sensor in sensors:
        click.echo(f"{sensor.findings}\n")
    click.echo(f"Wrote {', '.join(map(str, written))}")
    now = existing_config(out)
    if existing and now and (gone := {one.name for one in existing.sensors} - {one.name for one in now.sensors}):
        click.echo(f"Note: no longer in {out}, but still in {written[-1]}: {', '.join(sorted(gone))}")
    later = ["LATER_HISTORY", *history.reading_options()]
    replay = shlex.join(["softsensor", "replay", *later, "--config", str(out), "--out", "results"])
    click.echo(f"Next, try it on a later export: {replay}")
