import json

import pytest
from click.testing import CliRunner

from softsensor.cli.main import main
from softsensor.config import load_config
from softsensor.record import Record
from softsensor.sensor.sensor import Sensor, finish
from softsensor.storage.statefile import write_state
from softsensor.times import format_time
from tests.watch.rig import plain_plant

SENSOR = '[[sensor]]\nname = "{}"\ntarget = "temp"\ninputs = ["x1", "x2", "x3"]\n'
_, TIME_MS, VALUES = plain_plant(17, 7000)


@pytest.fixture
def drill(tmp_path):
    def run(*options, config=SENSOR.format("a"), rows=slice(None)):  # noqa: B008
        lines = [",".join([format_time(t), *map(str, row)]) for t, row in zip(TIME_MS.tolist(), VALUES, strict=True)]
        (tmp_path / "history.csv").write_text("\n".join(["time,temp,x1,x2,x3", *lines[rows]]))
        (tmp_path / "sensor.toml").write_text(config)
        files = [str(tmp_path / "history.csv"), "--config", str(tmp_path / "sensor.toml")]
        return CliRunner().invoke(main, ["drill", *files, "--starts", "1", *options])

    return run


def verdicts(result):
    return {
        (outcome["fault"]["tag"], outcome["fault"]["shape"]): [trial["verdict"] for trial in outcome["trials"]]
        for outcome in result["outcomes"]
    }


def test_each_fault_gets_a_verdict_and_a_delay(drill):
    (result,) = json.loads(drill("--json", "--step", "8", "--ramp", "1").stdout)
    expected = {("temp", "step"): 2 * ["named"], ("temp", "ramp"): 2 * ["noticed"]}
    for tag in ("temp", "x1", "x2", "x3"):
        expected |= {(tag, "step"): 2 * ["named"], (tag, "freeze"): ["named"], (tag, "dropout"): ["named"]}
    assert verdicts(result) == expected
    assert [trial["delay_ms"] for trial in result["outcomes"][0]["trials"]] == [180_000, 180_000]
    assert result["untouched_alarms"] == {}


def test_a_fault_too_small_to_see_is_reported_as_missed(drill):
    (result,) = json.loads(drill("--json", "--tag", "temp", "--step", "0.01").stdout)
    assert verdicts(result)["temp", "step"] == ["missed", "missed"]


def test_false_alarms_are_counted_by_the_month(drill):
    config = SENSOR.format("a") + "[sensor.alarms]\ndrift_limit = { temp = 0.8 }"
    (result,) = json.loads(drill("--json", "--tag", "x3", config=config).stdout)
    count = result["untouched_alarms"]["process_drift"]
    assert result["false_alarms_per_month"]["process_drift"] == pytest.approx(count * 30 * 1440 / 4900, rel=0.01)


@pytest.mark.parametrize(("learned", "is_used"), [(3000, True), (7000, False)])
def test_the_commissioned_watch_is_drilled_only_on_data_that_it_has_not_seen(drill, tmp_path, learned, is_used):
    text = SENSOR.format("a") + 'commissioned = "a.model"'
    (tmp_path / "sensor.toml").write_text(text)
    (config,) = load_config(tmp_path / "sensor.toml").sensors
    sensor = Sensor(config)
    record = finish(sensor.vet(Record.of_readings(config.all_tags, config.period, TIME_MS[:learned], VALUES[:learned])))
    write_state(tmp_path / "a.model", sensor.commissioned(record))
    (result,) = json.loads(drill("--json", "--tag", "x3", config=text).stdout)
    assert (result["commissioned"], result["start"]) == (is_used, format_time(int(TIME_MS[3000 if is_used else 2100])))


def test_several_sensors_each_get_a_table(drill):
    output = drill("--tag", "x1", config=SENSOR.format("a") + SENSOR.format("b")).stdout
    first, second = output.split("\nb: ")
    assert first.removeprefix("a: ").strip() == second.strip()
    assert "dropout" in first


@pytest.mark.parametrize(
    ("options", "rows", "complaint"),
    [
        (("--tag", "x9"), slice(None), "no sensor reads the tag 'x9'"),
        (("--step", "nan"), slice(None), "above 0"),
        ((), slice(50), "needs 100 readings"),
    ],
)
def test_bad_input_is_named(drill, options, rows, complaint):
    result = drill(*options, rows=rows)
    assert result.exit_code != 0
    assert complaint in result.output


def test_limits_on_the_target_change_no_verdict(drill):
    plain, limited = (SENSOR.format("a") + more for more in ("", "[sensor.alarms]\nhigh = 641\nlow = 639"))
    assert drill("--json", "--tag", "x1", "--starts", "1", config=limited).stdout == (
        drill("--json", "--tag", "x1", "--starts", "1", config=plain).stdout
    )
