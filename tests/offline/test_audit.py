import json

import numpy as np
import pytest
from click.testing import CliRunner

from softsensor.cli.main import main
from softsensor.history import History, Series
from softsensor.offline.audit import Spells, audit, likely_sentinels
from softsensor.times import MINUTE_MS

NOISE = np.round(540 + np.random.default_rng(0).normal(size=200), 2)


def series(minutes, values):
    return Series(np.asarray(minutes) * MINUTE_MS, np.asarray(values, np.float64))


def test_gaps_and_flat_spells_are_found_with_their_times():
    minutes = np.delete(np.arange(260), np.arange(20, 80))
    values = NOISE.copy()
    values[100:141] = 540.0
    tags = audit(History({"temp": series(minutes, values), "stops": series(minutes[:10], NOISE[:10])})).tags
    assert tags["temp"].period_ms == MINUTE_MS
    assert tags["temp"].gaps == Spells(1, 61 * MINUTE_MS, 61 * MINUTE_MS, 19 * MINUTE_MS)
    assert tags["temp"].flat == Spells(1, 40 * MINUTE_MS, 40 * MINUTE_MS, 160 * MINUTE_MS)
    assert tags["stops"].gaps.longest_ms == 250 * MINUTE_MS


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([*NOISE, -9999, 888.8, 888.8], {-9999: 1, 888.8: 2}),
        ([*NOISE, 1372, 1372, 3.4e38], {1372: 2, 3.4e38: 1}),
        ([*NOISE, -99], {-99: 1}),
        ([-999.9] * 5, {-999.9: 5}),
        ([*NOISE, 0, 0, 0, 560], {}),
        (range(900, 1000), {}),
        ([0, 0, 100, 100], {}),
    ],
)
def test_sentinels_are_told_from_real_extremes(values, expected):
    assert likely_sentinels(np.array(values, np.float64)) == expected


@pytest.fixture
def inspect(tmp_path):
    def run(text, *options):
        (tmp_path / "export.csv").write_text(text, encoding="utf-8")
        return CliRunner().invoke(main, ["inspect", str(tmp_path / "export.csv"), *options])

    return run


EXPORT = "time;[red]t\x1b[2J;spare\n;°C;\n01/02/2026 10:00;538,5;\n01/02/2026 10:01;Bad;\n01/02/2026 10:02;-9999;\n"


def test_inspect_prints_json(inspect):
    found = json.loads(inspect(EXPORT, "--json", "--day-first", "--timezone", "Europe/Berlin").stdout)
    assert (found["start"], found["end"]) == ("2026-02-01T09:00:00Z", "2026-02-01T09:02:00Z")
    temp, spare = found["tags"].values()
    assert [temp[key] for key in ("unit", "good", "bad", "min", "max", "period_s")] == ["°C", 2, 1, -9999, 538.5, 120]
    assert temp["bad_cells"] == [{"line": 4, "sheet": None, "text": "Bad", "file": None}]
    assert (spare["good"], spare["max"]) == (0, None)


def test_inspect_prints_names_as_text_and_points_out_trouble(inspect):
    output = inspect(EXPORT, "--month-first").stdout
    assert "[red]t" in output
    assert "\x1b" not in output
    assert "line 4 ('Bad')" in output
    assert "is -9999 in 1 reading" in output


def test_inspect_refuses_an_ambiguous_file_without_a_traceback(inspect):
    result = inspect(EXPORT)
    assert result.exit_code == 1
    assert "export.csv: line 3 ('01/02/2026 10:00') may be on" in result.stderr
