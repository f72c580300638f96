"""The commands of docs/walkthrough.md, as they stand there, on a real broker."""

import re
import shlex
from pathlib import Path

from softsensor.cli import daemons
from softsensor.config import load_config
from softsensor.history import parse_time
from softsensor.times import format_time, parse_duration
from tests.cli.commands import succeed
from tests.daemon.conftest import client, compiled_sensor, connect, thread_daemon  # noqa: F401
from tests.mosquitto import wait_for

PAGE = Path(__file__).parents[2] / "docs/walkthrough.md"
DOCUMENTED_URL = "mqtt://127.0.0.1:1883"


def test_the_walkthrough_leads_through_a_retraining_and_back(tmp_path, monkeypatch, mosquitto, client, thread_daemon):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(daemons, "SERVICE_STATE", tmp_path / "service")
    config, daemon, printed, started = tmp_path / "sensor.toml", None, {}, []
    for line in "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)).splitlines():
        _, command, *words = shlex.split(line.replace(DOCUMENTED_URL, mosquitto.url))
        if command == "run":
            assert words == ["--config", "sensor.toml", "--state", "state"]
            if daemon is not None:
                daemon.stop()
            daemon = thread_daemon(config.read_text(), "sensor")
            daemon.state = tmp_path / "state"
            daemons.note_state_folder(daemon.start().wait_online().state)
            started.append(load_config(config).sensors)
            continue
        printed.setdefault(command, []).append(succeed(command, *words))
        if command == "init":
            edited = config.read_text().replace(DOCUMENTED_URL, mosquitto.url).replace("# high =", "high =")
            config.write_text(f"[web]\nenabled = false  # mine\n{edited}")
        if "--publish" in words:
            start, duration = (words[words.index(option) + 1] for option in ("--start", "--duration"))
            last = format_time(parse_time(start) + parse_duration(duration) - 60_000)
            for sensor in started[-1]:
                topic = f"softsensor/{sensor.name}/prediction"
                wait_for(lambda: client.latest(topic).get("time") == last, "the last prediction")  # noqa: B023

    [first], [_, shadow], [switched], [back] = started
    assert "air_fuel" in first.all_tags and "damper_demand" not in first.all_tags
    assert "rh_temp: 1,440 ticks" in printed["export"][0]
    assert [re.search(r"0s .* (\d+) *\n", text)[1] for text in printed["compare"]] == ["360", "240"]
    assert shadow.shadow_of == first.name and switched.commissioned != first.commissioned
    assert switched.alarms == first.alarms and "# mine" in config.read_text()
    assert (back.commissioned, back.inputs) == (first.commissioned, first.inputs)
    assert not [topic for topic, _ in client.messages if topic.startswith(f"softsensor/{shadow.name}/alarm")]
