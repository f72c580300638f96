"""The `softsensor` command."""

import importlib
import io
import os
import sys
from typing import Any

import click

from softsensor.errors import UserError

# In the order in which they are needed. Each is the function of that name in the module of that name.
COMMANDS = (
    *("demo", "inspect", "init", "replay", "drill", "listen", "run", "control"),
    *("export", "retrain", "compare", "shadow", "switch", "simulate"),
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"softsensor.cli.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.filename is None:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}") from error


@click.group("softsensor", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="softsensor")
def main() -> None:
    """Predict steam temperature from boiler readings, and tell a bad sensor from a changed boiler."""
    # More BLAS threads would only spin on these small matrices, and change the last digits. numpy reads this on import.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # A terminal, or a file on Windows, may lack the letters of a tag's name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
