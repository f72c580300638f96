"""`softsensor inspect`"""

import click

from softsensor.cli.history_options import HistoryOptions, history_options
from softsensor.cli.terminal import plain_console


@click.command()
@history_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def inspect(history: HistoryOptions, as_json: bool) -> None:
    """Show each tag's rate, range, gaps, flat spells and bad cells."""
    from softsensor.offline.audit import audit
    from softsensor.offline.audit_output import audit_json, print_audit

    export = history.read(warn=False)
    if as_json:
        click.echo(audit_json(export, audit(export)))
    else:
        print_audit(plain_console(), export, audit(export))
