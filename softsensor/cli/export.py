"""`softsensor export`."""

from pathlib import Path

import click

from softsensor.cli import options
from softsensor.errors import UserError
from softsensor.times import LATEST_MS, SECOND_MS, format_time

_TABLE_SUFFIXES = (".csv", ".parquet")


@click.command()
@options.state_option
@click.option(
    "--out",
    type=options.NEW_FILE,
    default="softsensor.recording",
    show_default=True,
    help="The file to write. It must not exist yet.",
)
@options.sensors_option
@click.option("--from", "start", metavar="TIME", help="Of a table: the first time, such as 2026-01-31T14:30.")
@click.option("--to", "end", metavar="TIME", help="Of a table: the time before which it ends.")
@options.timezone_option
@click.option("--all", "whole", is_flag=True, help="Of a recording: reach past the last change of settings.")
def export(
    state: Path,
    out: Path,
    names: tuple[str, ...],
    start: str | None,
    end: str | None,
    timezone: str | None,
    whole: bool,
) -> None:
    """Write a daemon's readings, predictions and alarms, or a recording.

    An --out that ends in .csv or .parquet gives tables, which the history commands read. Any other gives a recording
    of the recent inputs, which `replay` reproduces exactly. The daemon may be running.
    """
    if not out.parent.is_dir():
        raise UserError(f"there is no folder {out.parent}: choose another --out")
    if out.suffix.lower() in _TABLE_SUFFIXES:
        _export_tables(state, out, names, start, end, timezone)
    elif start is not None or end is not None:
        raise UserError("--from and --to are for tables: give an --out that ends in .csv or .parquet")
    else:
        _export_recording(state, out, names, whole)


def _export_tables(
    state: Path, out: Path, names: tuple[str, ...], start: str | None, end: str | None, timezone: str | None
) -> None:
    from softsensor.daemon.control.server import flush_records
    from softsensor.history import parse_time
    from softsensor.offline.recorded import export_tables, table_paths
    from softsensor.storage.folder import StateFolder
    from softsensor.storage.record import RecordStore

    first_ms = -LATEST_MS if start is None else parse_time(start, timezone)
    last_ms = LATEST_MS if end is None else parse_time(end, timezone) - 1
    folder = StateFolder(state)
    if not (known := folder.sensor_names()):
        raise UserError(f"{state} holds no daemon's state, or you may not read it: check --state")
    if unknown := [name for name in names if name not in known]:
        raise UserError(f"{state} has no sensor {unknown[0]!r}: choose from {', '.join(known)}")
    chosen = list(dict.fromkeys(names)) or known
    outs = {name: out.with_name(f"{out.stem}.{name}{out.suffix}") if chosen[1:] else out for name in chosen}
    _refuse_existing([path for each in outs.values() for path in table_paths(each)])
    flush_records(folder)
    stores = {name: RecordStore(folder.sensors / name) for name in chosen}
    # A shadow that started later, or a sensor that has gone, need not hold up the others.
    ticking = [name for name in chosen if next(stores[name].pieces(first_ms, last_ms), None) is not None]
    for name in ticking or chosen[:1]:
        ticks, from_ms, to_ms = export_tables(stores[name], first_ms, last_ms, outs[name])
        click.echo(f"{name}: {ticks:,} ticks from {format_time(from_ms)} to {format_time(to_ms)}")
        click.echo(f"Wrote {', '.join(map(str, table_paths(outs[name])))}")
    if idle := [name for name in chosen if name not in ticking]:
        click.echo(f"No tick in that time: {', '.join(idle)}")


def _export_recording(state: Path, out: Path, names: tuple[str, ...], whole: bool) -> None:
    _refuse_existing([out])
    from softsensor.storage.folder import StateFolder
    from softsensor.storage.recording import export_recording

    for part in export_recording(StateFolder(state), names, out, whole):
        since = format_time(part.since_ms // SECOND_MS * SECOND_MS)
        set_aside = f", and {part.set_aside_count} that were set aside" if part.set_aside_count else ""
        click.echo(f"{part.sensor}: {part.input_count:,} inputs received since {since}{set_aside}")
    click.echo(f"Wrote {out}. Give it to `softsensor replay` with the daemon's configuration.")


def _refuse_existing(paths: list[Path]) -> None:
    if existing := [path for path in paths if path.exists()]:
        raise UserError(f"{existing[0]} exists already: choose another --out")
