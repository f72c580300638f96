"""`softsensor retrain`"""

import shlex
from pathlib import Path

import click

from softsensor.cli import options
from softsensor.cli.history_options import HistoryOptions, optional_history_options
from softsensor.cli.tag_options import TagOptions, tag_options
from softsensor.cli.terminal import progress_bar
from softsensor.errors import UserError, require_extra
from softsensor.times import format_duration, format_time


@click.command()
@optional_history_options
@options.config_option
@click.option("--state", type=options.FOLDER, help="Learn from the record in the daemon's state folder.")
@options.sensors_option
@tag_options
@click.option("--choose-inputs", is_flag=True, help="Choose them again, among the tags that the sensor reads.")
@click.option(
    "--hold-back",
    type=options.duration,
    metavar="3d",
    help="Leave this last stretch for `compare`. With --state, by default a quarter of the record, up to 7d.",
)
@options.label_delay_option
@click.option(
    "--out",
    type=options.NEW_FILE,
    default="candidate.toml",
    show_default=True,
    help="The candidate's configuration. Its model goes beside it.",
)
@click.option("--force", is_flag=True, help="Replace an earlier candidate.")
@options.scheduler_option
def retrain(
    history: HistoryOptions,
    config_path: Path,
    state: Path | None,
    names: tuple[str, ...],
    tags: TagOptions,
    choose_inputs: bool,
    hold_back: int | None,
    label_delay: int | None,
    out: Path,
    force: bool,
    scheduler: str | None,
) -> None:
    """Train a candidate with a running sensor's settings.

    It learns from a history, from the daemon's record, or from both. The running configuration is left as it is.
    """
    require_extra("history")
    from softsensor.api.retraining import RowSources, training_rows, write_candidates
    from softsensor.api.sensor import commission_all
    from softsensor.offline.commissioning.files import ConfigFile
    from softsensor.offline.commissioning.selection import retraining_job

    if out.exists() and out.samefile(config_path):
        raise UserError("--out is the running configuration: write a candidate elsewhere, then `switch` to it")
    options.refuse_to_overwrite(out, history.paths, force)
    file = ConfigFile.read(config_path)
    rows, jobs, held_back = RowSources(history.read() if history.paths else None, state, history.within), [], []
    for sensor in file.running(names):
        own, from_ms = training_rows(sensor, rows, hold_back)
        jobs.append(retraining_job(own, sensor, *tags.resolve({*own.tags, *sensor.all_tags}), choose_inputs))
        held_back.append("" if from_ms is None else f"Held back for `compare`: all from {format_time(from_ms)}\n")
    with progress_bar("Retraining", len(jobs)) as advance:
        candidates = commission_all(jobs, label_delay or 0, scheduler, advance)
    written = write_candidates(file, candidates, out)
    for candidate, note in zip(candidates, held_back, strict=True):
        click.echo(f"{candidate.findings}\n{note}")
    click.echo(f"Wrote {', '.join(map(str, written))}")
    on = [*map(str, history.paths)] if any(held_back) else []
    on += ["--state", str(state)] if state is not None else [] if on else ["LATER_HISTORY"]
    on += history.reading_options()
    on += [] if label_delay is None else ["--label-delay", format_duration(label_delay)]
    compare = shlex.join(["softsensor", "compare", *on, "--config", str(config_path), "--candidate", str(out)])
    click.echo(f"Next, see whether it is better: {compare}")
