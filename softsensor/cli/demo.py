"""`softsensor demo`"""

from __future__ import annotations

import signal
from contextlib import closing
from typing import TYPE_CHECKING

import click

from softsensor.cli.terminal import plain_console
from softsensor.errors import UserError, require_extra

if TYPE_CHECKING:
    from rich.console import Console

_INTERRUPTED = 130  # the shell's status for Ctrl-C


@click.command()
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Chooses the unit and its disturbances.")
@click.option(
    "--speed",
    type=click.FloatRange(min=1),
    help="Play the last five hours this many times faster than real time; 60 leaves five minutes for the live page.",
)
def demo(seed: int, speed: float | None) -> None:
    """Watch the daemon catch a bad thermocouple on a simulated unit.

    Starts its own broker on this machine, takes about a minute, and leaves nothing behind.
    """
    require_extra("demo")
    from softsensor.demo.session import run_demo
    from softsensor.demo.summary import summarise
    from softsensor.demo.views import open_view

    # Being terminated, or losing the terminal, cleans up just as Ctrl-C does.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    console = plain_console()
    try:
        with closing(open_view(console)) as view:
            heard = run_demo(view, seed, speed)
    except KeyboardInterrupt:
        click.echo("Interrupted. The demo's daemon, broker and files are gone.", err=True)
        raise SystemExit(_INTERRUPTED) from None
    _print_summary(console, summarise(heard))
    if heard.detection() is None:
        raise UserError("the thermocouple fault raised no alarm")
    console.print("\nNext, on your own data: softsensor inspect export.csv")


def _print_summary(console: Console, findings: list[tuple[str, str]]) -> None:
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(max_width=100)
    for heading, finding in findings:
        table.add_row(heading, finding)
    console.print("\nSummary, all simulated", style="bold")
    console.print(table)
