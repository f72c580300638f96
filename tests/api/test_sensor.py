"""`SoftSensor` gives the numbers of the commands."""

import re
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from softsensor import SoftSensor, UserError
from softsensor.events import Prediction
from softsensor.history import read_history
from tests.cli.commands import succeed
from tests.cli.test_init import table

ROWS = table(400).round(4)
HISTORY, LATER = ROWS[:300], ROWS[300:]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("api") / "sensor.toml"
    SoftSensor.commission(HISTORY, "temp", horizons=["0s", timedelta(minutes=5)]).save(path)
    return path


def stepped(sensor, rows):
    outputs = [output for time, row in rows.iterrows() for output in sensor.step(time, row)]
    return [one.value for output in outputs if isinstance(output, Prediction) for one in output.forecasts]


def test_frames_files_and_steps_give_the_numbers_of_the_commands(saved, tmp_path):
    ROWS.to_csv(tmp_path / "rows.csv")
    split, config = LATER.index[0].isoformat(), tmp_path / "sensor.toml"
    succeed("init", tmp_path / "rows.csv", "--to", split, "--target", "temp", "--horizons", "0s,5min", "--out", config)
    succeed("replay", tmp_path / "rows.csv", "--from", split, "--config", config, "--out", tmp_path / "out")
    expected = pd.read_csv(tmp_path / "out/predictions.csv")
    assert config.read_text() == saved.read_text() and expected.value.notna().all()

    sensor = SoftSensor.load(saved)
    from_pandas = sensor.replay(LATER)
    from_polars = sensor.replay(pl.read_csv(tmp_path / "rows.csv", try_parse_dates=True)[300:])
    assert isinstance(from_pandas.alarms, pd.DataFrame) and isinstance(from_polars.alarms, pl.DataFrame)
    assert list(from_pandas.predictions) == from_polars.predictions.columns == list(expected)
    assert from_pandas.predictions.time[0] == from_polars.predictions["time"][0] == pd.Timestamp(expected.time[0])
    for values in (from_pandas.predictions.value, from_polars.predictions["value"], stepped(sensor, LATER)):
        assert list(values) == pytest.approx(list(expected.value), rel=1e-14)


def test_a_file_that_needs_options_joins_a_frame(saved, tmp_path):
    LATER[:50].to_csv(tmp_path / "us.csv", date_format="%m/%d/%Y %H:%M")
    sensor, first = SoftSensor.load(saved), read_history(tmp_path / "us.csv", day_first=False)
    assert sensor.replay([first, LATER[50:]]).predictions.equals(sensor.replay(LATER).predictions)


def test_what_steps_have_learned_is_saved(saved, tmp_path):
    sensor = SoftSensor.load(saved)
    stepped(sensor, LATER[:60])
    sensor.save(tmp_path / "later.toml")
    assert stepped(SoftSensor.load(tmp_path / "later.toml"), LATER[60:]) == pytest.approx(stepped(sensor, LATER[60:]))


def test_saving_over_a_file_needs_force_and_keeps_its_settings(saved, tmp_path):
    path = tmp_path / "sensor.toml"
    SoftSensor.load(saved).save(path)
    path.write_text(path.read_text().replace("# high =", "high =").replace("unit1", "unit7"))
    candidate = SoftSensor.load(saved).retrain(ROWS, exclude="o2")
    with pytest.raises(UserError, match="force=True"):
        candidate.save(path)
    candidate.save(path, force=True)
    config = SoftSensor.load(path).config
    assert "o2" not in config.all_tags and config.alarms.high < np.inf and "unit7" in path.read_text()
    assert "o2" in SoftSensor.load(tmp_path / "sensor.earlier-1.toml").config.all_tags


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda sensor: sensor.replay(LATER.drop(columns="load")), "no tag 'load'"),
        (lambda sensor: sensor.replay(LATER, label_delay=5), "is not a duration"),
        (lambda sensor: sensor.step("noon", {"load": 1}), "is not a time"),
        (lambda sensor: sensor.step("2026-01-06", {"load": "high"}), "give a number"),
        (lambda sensor: sensor.step("2026-01-06", {"Load": 1}), "none of the sensor's tags"),
        (lambda sensor: sensor.retrain(LATER, skip=("2026-01-05", "2026-01-06")), "a list of spells"),
        (lambda sensor: sensor.retrain(LATER, skip=[("2026-01-06", "2026-01-05")]), "a later end"),
        (lambda sensor: sensor.commission(LATER, ["temp", "o2"]), "one tag's name"),
        (lambda sensor: sensor.save(Path(sensor.config.commissioned).parent, force=True), "cannot read"),
    ],
)
def test_a_mistake_is_named(saved, call, complaint):
    with pytest.raises(UserError, match=complaint):
        call(SoftSensor.load(saved))


def test_the_documented_examples_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    table(250).rename(columns={"temp": "rh_temp"}).to_csv("unit.csv")
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["forecast"].value == names["forecasts"].value.iloc[-1]
