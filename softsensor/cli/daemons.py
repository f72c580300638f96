"""Which state folders this user's daemons run on, so that an order needs no path."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from softsensor.errors import UserError

# Where the systemd unit, the container and the Kubernetes manifest keep their state.
SERVICE_STATE = Path("/var/lib/softsensor")


def note_state_folder(state: Path) -> None:
    """A service has no home to write to and needs none, so a failure is no error."""
    with suppress(OSError, RuntimeError):
        links, state = _links(), state.resolve()
        links.mkdir(mode=0o700, parents=True, exist_ok=True)
        for link in links.iterdir():
            if not link.readlink().parent.exists():
                link.unlink(missing_ok=True)
        (links / hashlib.sha256(os.fsencode(state)).hexdigest()[:16]).symlink_to(state)


def find_state_folder(sensor: str | None) -> Path:
    """The folder of the one daemon that runs `sensor`. An order never goes to a guess among several."""
    noted: list[Path] = []
    with suppress(OSError, RuntimeError):
        noted = sorted(link.readlink() for link in _links().iterdir())
    running = [state for state in dict.fromkeys([*noted, SERVICE_STATE.resolve()]) if _status_of(state, sensor)]
    if len(running) == 1:
        return running[0]
    what = "is running" if sensor is None else f"runs the sensor {sensor!r}"
    if running:
        raise UserError(f"more than one daemon {what}: add --state with one of {', '.join(map(str, running))}")
    if os.path.isdir(SERVICE_STATE) and not os.access(SERVICE_STATE, os.X_OK):  # noqa: PTH112 (this one never raises)
        raise UserError(f"no permission to enter {SERVICE_STATE}: put sudo before this command")
    raise UserError(f"no daemon of yours {what} on this machine: start `softsensor run`, or add --state")


def _links() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "softsensor/daemons"


def _status_of(state: Path, sensor: str | None) -> dict[str, Any] | None:
    """None unless a daemon runs that sensor on this folder."""
    from softsensor.daemon.control.commands import ControlRequest
    from softsensor.daemon.control.server import call_daemon
    from softsensor.storage.folder import StateFolder

    try:
        return call_daemon(StateFolder(state).control_socket, ControlRequest("status", sensor))
    except (UserError, OSError):
        return None
