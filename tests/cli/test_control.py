"""Orders as alarms and the live page print them, pasted into a shell."""

import json
import shlex
import subprocess

import pytest

from softsensor.cli import daemons
from softsensor.events import Action
from softsensor.orders import order_line
from softsensor.times import format_time
from tests.cli.commands import attempt, succeed
from tests.daemon.conftest import client, compiled_sensor, connect, thread_daemon  # noqa: F401
from tests.daemon.rig import config_text, plant_readings, sensor_table
from tests.mosquitto import wait_for


@pytest.fixture
def start(tmp_path, monkeypatch, mosquitto, thread_daemon):  # noqa: F811
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(daemons, "SERVICE_STATE", tmp_path / "service")

    def start(folder, sensor):
        daemon = thread_daemon(config_text(mosquitto.url, sensor_table(sensor)), folder).start().wait_online()
        daemons.note_state_folder(daemon.state)
        return daemon

    return start


def pasted(*arguments, **options):
    return shlex.split(order_line(*arguments, **options))[1:]


def test_a_shell_passes_any_tag_on_as_text():
    tag = "-RH 'A' \"$HOME\" `date`; 温度"
    line = order_line(Action.ACKNOWLEDGE, "reheat", kind="sensor_fault", tag=tag)
    words = subprocess.run(["sh", "-c", f"printf '%s\\n' {line}"], capture_output=True, text=True, check=True).stdout
    assert words.splitlines()[-2:] == ["--tag", tag]


def test_an_order_finds_the_one_daemon_that_runs_its_sensor(start):
    assert "no daemon of yours runs the sensor 'a'" in attempt(*pasted(Action.FREEZE, "a")).output
    first, second = start("first", "a"), start("second", "b")
    assert succeed(*pasted(Action.FREEZE, "b")) == "b: learning is frozen\n"
    assert (second.state / "commands.log").exists() and not (first.state / "commands.log").exists()

    third = start("third", "a")
    refused = attempt(*pasted(Action.FREEZE, "a")).output
    assert "more than one daemon" in refused and str(first.state) in refused and str(third.state) in refused
    succeed(*pasted(Action.FREEZE, "a", state=str(first.state)))
    first.stop()
    second.stop()
    assert json.loads(succeed("control", "status"))["id"] == third.status()["id"]


def test_an_export_reaches_a_running_daemons_latest_tick(start, client, tmp_path):  # noqa: F811
    readings, daemon = plant_readings(20), start("first", "reheat")
    client.send(readings)
    last = format_time(readings[-1].time_ms)
    wait_for(lambda: client.latest("softsensor/reheat/prediction").get("time") == last, "the last tick")
    assert "20 ticks" in succeed("export", "--state", daemon.state, "--out", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines()[-1].startswith(last)
