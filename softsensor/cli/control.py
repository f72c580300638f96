"""`softsensor control`."""

import json
from pathlib import Path

import click

from softsensor.cli import options
from softsensor.cli.daemons import find_state_folder
from softsensor.events import Action, AlarmKind

_DONE = {
    Action.FREEZE: "learning is frozen",
    Action.RESUME: "learning has resumed",
    Action.REBASELINE: "the plant as it is now is the new baseline",
}
_STILL_PAUSED = "learning is no longer frozen, but waits for sound readings of a running unit: see `status`"


@click.command()
@click.option("--state", type=options.FOLDER, help="The daemon's state folder. By default the daemon is looked for.")
@click.argument("action", metavar="ACTION", type=click.Choice(["status", *map(str, Action)], case_sensitive=False))
@click.option("--sensor", help="Needed when the daemon runs several.")
@click.option("--kind", type=click.Choice(list(map(str, AlarmKind))), help="Only alarms of this kind.")
@click.option("--tag", help="Only alarms on this tag.")
@click.option("--for", "duration", metavar="DURATION", help="How long to shelve, such as 2h; by default as configured.")
def control(
    state: Path | None, action: str, sensor: str | None, kind: str | None, tag: str | None, duration: str | None
) -> None:
    """Give a running daemon an order, or ask for its status.

    ACTION is status, acknowledge, shelve, freeze, resume or re-baseline. Orders are logged in the state folder.
    """
    from softsensor.daemon.control.commands import ControlRequest
    from softsensor.daemon.control.server import call_daemon
    from softsensor.storage.folder import StateFolder

    request = ControlRequest(action, sensor, AlarmKind(kind) if kind else None, tag, duration)
    reply = call_daemon(StateFolder(state or find_state_folder(sensor)).control_socket, request)
    if action == "status":
        click.echo(json.dumps(reply, indent=2, ensure_ascii=False))
        return
    if action == Action.RESUME and not reply["learning"]:
        click.echo(f"{reply['sensor']}: {_STILL_PAUSED}")
    elif done := _DONE.get(Action(action)):
        click.echo(f"{reply['sensor']}: {done}")
    for alarm in reply["alarms"]:
        click.echo(f"{alarm['sensor']}: {alarm['kind']} on {alarm['tag']!r} is {alarm['state']}")
