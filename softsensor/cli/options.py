"""Arguments and options that several commands share."""

from pathlib import Path

import click

from softsensor.errors import UserError
from softsensor.times import parse_duration

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def duration(text: str) -> int:
    """An option's `type`: "5min" in milliseconds."""
    return parse_duration(text)


def refuse_to_overwrite(out: Path, histories: tuple[Path, ...], force: bool) -> None:
    if out.exists() and any(map(out.samefile, histories)):
        raise UserError(f"the result would overwrite the history {out}: choose another --out")
    if out.exists() and not force:
        raise UserError(f"{out} exists already: choose another --out, or add --force")


config_option = click.option(
    "--config", "config_path", type=EXISTING_FILE, required=True, help="The TOML file that `init` wrote."
)
state_option = click.option("--state", type=FOLDER, required=True, help="The daemon's state folder.")
timezone_option = click.option(
    "--timezone",
    help="The zone of times without an offset, such as Europe/Berlin. Without it, a history's rows are in the zone "
    "that it states, or UTC; times in options such as --from and --to are in UTC.",
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Work on this Dask cluster instead of on local cores."
)
label_delay_option = click.option(
    "--label-delay",
    type=duration,
    metavar="8h",
    help="How long after its sampling time a laboratory value is known. The figures then allow for it.",
)
sensors_option = click.option("--sensor", "names", metavar="NAME", multiple=True, help="Only this sensor. Repeatable.")
