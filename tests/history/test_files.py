"""Several files, folders, archives, Parquet and frames give what one clean file gives."""

import gzip
import io
import json
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

from softsensor.cli.inspect import inspect
from softsensor.errors import UserError
from softsensor.history import from_frame, read_history
from softsensor.history.tables import files
from tests.history.exports import contents, values

TIMES = pd.date_range("2026-02-11", periods=12, freq="6h")
FRAME = pd.DataFrame({"time": TIMES, "flow": 1.125 + np.arange(12), "temp": 538 + np.arange(12) / 7})
EXPECTED = {tag: dict(zip(TIMES.strftime("%FT%TZ"), FRAME[tag], strict=True)) for tag in ("flow", "temp")}


def csv(frame, **options):
    return frame.to_csv(index=False, **options).encode()


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def in_polars(frame):
    return pl.DataFrame({name: frame[name].to_numpy() for name in frame})


def parquet(frame):
    in_polars(frame).write_parquet(stream := io.BytesIO())
    return stream.getvalue()


def workbook(frame):
    frame.to_excel(stream := io.BytesIO(), index=False)
    return stream.getvalue()


@pytest.fixture
def read_folder(tmp_path):
    def save_and_read(members, **options):
        for name, content in members.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content)
        return read_history(tmp_path, **options)

    return save_and_read


def days(spelling):
    return {f"{day}.csv": csv(FRAME[4 * day : 4 * day + 4], date_format=spelling) for day in range(3)}


FOLDERS = {
    "overlapping, out of order": {"a.csv": csv(FRAME[5:]), "b.csv": csv(FRAME[:7].iloc[:, ::-1], sep=";")},
    "a file a tag": {"flow.csv": csv(FRAME[["time", "flow"]]), "lab/temp.csv": csv(FRAME[["time", "temp"]])},
    "wide, then long": {"a.csv": csv(FRAME[:6]), "b.csv": csv(FRAME[6:].melt("time"))},
    "rows in turn": {"a.csv": csv(FRAME[::2]), "b.csv": csv(FRAME[1::2])},
    "the 13th explains the other days": days("%d/%m/%Y %H:%M"),
    "the days show where the year stands": days("%y/%m/%d %H:%M"),
    "gzip": {"a.csv.gz": gzip.compress(csv(FRAME))},
    "zip of several kinds": {
        "a.zip": zipped({"1.gz": gzip.compress(csv(FRAME[:6])), "2/b": parquet(FRAME[6:]), "__MACOSX/._b": b"\0\5"})
    },
    "zipped workbook": {"a.zip": zipped({"a.xlsx": workbook(FRAME[["time", "flow"]])}), "b": csv(FRAME)},
    "Parquet": {"a.parquet": parquet(FRAME), ".DS_Store": b"\0\0\0\1", "~$a.xlsx": b"lock"},
}


@pytest.mark.parametrize("members", FOLDERS.values(), ids=FOLDERS)
def test_every_folder_gives_the_same_readings(read_folder, members):
    history = read_folder(members)
    assert contents(history) == EXPECTED
    assert not history.warnings()


FRAMES = {
    "a time column": FRAME,
    "a time index": FRAME.set_index("time"),
    "an unnamed index in a zone": FRAME.set_index(TIMES.tz_localize("UTC").tz_convert("Asia/Tokyo"))[["flow", "temp"]],
    "rows picked from another": FRAME.set_index(np.arange(12) * 3),
    "times as text": FRAME.assign(time=TIMES.astype(str)),
    "nullable columns": FRAME.convert_dtypes(),
    "long, with two index levels": FRAME.melt("time").set_index(["variable", "time"]),
    "polars": in_polars(FRAME),
    "lazy polars, in a zone": in_polars(FRAME).lazy().with_columns(pl.col("time").dt.convert_time_zone("Asia/Tokyo")),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_every_frame_gives_the_same_readings(frame):
    assert contents(from_frame(frame)) == EXPECTED


def test_nan_in_a_frame_is_no_reading_and_text_is_a_bad_cell():
    history = from_frame(FRAME[:3].assign(flow=[1, np.nan, 3], temp=[1.5, None, "Bad"]), "+01:00")
    assert values(history) == {"flow": [1, 3], "temp": [1.5]}
    assert next(iter(contents(history)["temp"])) == "2026-02-10T23:00:00Z"
    assert history.warnings() == ["'temp' has 1 bad cell, read as missing: row 3 ('Bad')"]


@pytest.mark.parametrize(
    ("frame", "message"), [(FRAME[["flow"]], "time index"), (FRAME[:0], "no rows"), ([1], "this is a list")]
)
def test_what_is_no_frame_of_readings_is_refused(frame, message):
    with pytest.raises(UserError, match=message):
        from_frame(frame)


def test_a_conflict_is_reported_and_the_later_file_wins(read_folder):
    history = read_folder({"a.csv": csv(FRAME), "b.csv": csv(FRAME[1:2].assign(flow=7.5))})
    assert values(history)["flow"][:3] == [1.125, 7.5, 3.125]
    (warning,) = history.warnings()
    assert all(part in warning for part in ("1 reading of 'flow'", "2026-02-11T06:00", "2.125 in", "b.csv"))


@pytest.mark.parametrize(("shift", "message"), [("0s", "different values at the same time"), ("1s", "another signal")])
def test_two_plants_are_not_mixed_under_one_name(read_folder, shift, message):
    with pytest.raises(UserError, match=rf"{message}.*a\.csv.*b\.csv"):
        read_folder({"a.csv": csv(FRAME), "b.csv": csv(FRAME.assign(time=TIMES + pd.Timedelta(shift), flow=300))})


def test_a_tag_follows_its_spelling_and_prefix_but_not_another_unit(read_folder):
    history = read_folder(
        {
            "a.csv": b"time,Spray Flow,power,temp\n,t/h,kW,degC\n2026-02-11 10:00,1,900,540\n",
            "b.csv": b"time,spray_flow,power,temp\n,t/h,MW,degF\n2026-02-12 10:00,2,1.5,1004\n",
        }
    )
    assert values(history) == {"Spray Flow": [1, 2], "power": [900, 1500], "temp": [540], "temp [degF]": [1004]}
    assert len(history.warnings()) == 2


def test_another_kind_of_file_does_not_settle_an_ambiguous_date(read_folder):
    with pytest.raises(UserError, match=r"lab\.csv: line 2.*may be on.*--day-first"):
        read_folder({**days("%d/%m/%Y %H:%M"), "lab.csv": b"time,ash\n02/12/2026 10:00,4.5\n"})


def test_warnings_name_their_file(read_folder):
    members = {
        "a.csv": csv(FRAME),
        "b.csv": b"time,temp\n2026-03-01 10:00,Bad\n2026-03-02,1\n",
        "c.txt": b"Notes",
        "d.txt": b"More",
    }
    left_out, bad = read_folder(members).warnings()
    assert "c.txt and 1 more: left out" in left_out
    assert "line 2 of" in bad and "b.csv" in bad


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(bytes(20_000)), "over the limit"),
        (zipped({"a": bytes(6000), "b": bytes(6000)}), "over the limit"),
        (gzip.compress(gzip.compress(gzip.compress(csv(FRAME)))), "2 deep"),
        (gzip.compress(csv(FRAME))[:-20], "cannot be unpacked"),
        (parquet(FRAME)[:-20], "not a readable table"),
        (b"7z\xbc\xaf\x27\x1c", "only gzip and zip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_or_huge_file_is_refused_even_among_good_ones(read_folder, monkeypatch, content, message):
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(UserError, match=f"packed.*{message}"):
        read_folder({"good.csv": csv(FRAME), "packed": content})


def test_commands_take_several_files_a_range_and_spells_in_local_time(tmp_path):
    for name, content in days("%FT%TZ").items():
        (tmp_path / name).write_bytes(content)
    chosen = ["--from", "2026-02-11T07:00", "--to", "2026-02-13T13:00", "--timezone", "Europe/Berlin"]
    spells = ["--skip", "2026-02-12..2026-02-12T12:00", "--skip", "2026-02-12T06:00..2026-02-12T19:00"]
    found = json.loads(CliRunner().invoke(inspect, [*map(str, tmp_path.iterdir()), "--json", *chosen, *spells]).stdout)
    assert (found["start"], found["end"]) == ("2026-02-11T06:00:00Z", "2026-02-13T06:00:00Z")
    assert found["tags"]["flow"]["good"] == 6


def test_a_range_without_readings_says_what_the_history_covers():
    with pytest.raises(UserError, match="runs from 2026-02-11T00:00:00Z to 2026-02-13T18:00:00Z"):
        from_frame(FRAME).between(end_ms=0)
