"""Damage and habits of real loggers and dashboards, and the declarations that replace a guess."""

import zipfile
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsensor.errors import UserError
from softsensor.history import read_history
from tests.history.exports import contents, one_column, one_tag, times, values

A, B, C = "2022-03-27 14:28", "2022-03-27 14:29", "2022-03-27 14:30"
CLEAN = f"time,flow,temp\n{A},60.5,538.25\n{B},61.5,539.25\n{C},62.5,540.25\n"


@pytest.mark.parametrize("lost", range(2, len(f"{C},62.5,540.25\n")))
@pytest.mark.parametrize("power_cut", [False, True])
def test_wherever_a_log_is_cut_no_wrong_reading_is_left(read, lost, power_cut):
    resumed = "\0" * 301 + "\n2022-03-27 15:00,62.5,540.25\n" if power_cut else ""
    earlier = "".join(f"\n2022-03-27 13:{minute:02},60.5,537.25" for minute in range(30))
    read_back = values(read(CLEAN.replace("temp", "temp" + earlier)[:-lost] + resumed))
    assert read_back["temp"][30:] == [538.25, 539.25, 540.25][: 2 + power_cut]
    assert set(read_back["flow"]) <= {60.5, 61.5, 62.5}


@pytest.mark.parametrize(
    "cells",
    [
        ["100.5", "101.5", "98.5"],
        ["538.2", "539.1", "540"],
        ["538.25", "539.12", "540.1"],
        [*["101"] * 40, "99"],
        [*["125"] * 40, "0"],
        [*["538.5", "539"] * 20, "540"],
    ],
)
def test_a_whole_last_line_needs_no_line_end(read, cells):
    assert values(read(one_column(cells).rstrip())) == {"temp": [*map(float, cells)]}


@pytest.mark.parametrize("last", ["5", "54", "540."])
def test_a_few_rows_show_that_a_number_has_lost_its_digits(read, last):
    assert values(read(one_column(["538.25", "539.25", last]).rstrip())) == {"temp": [538.25, 539.25]}


def test_a_span_of_time_is_not_taken_for_a_zone(read):
    with pytest.raises(UserError, match="seems to be a span of time"):
        read("time,temp\n" + "".join(f"2022-03-27 0{hour}:00-0{hour + 1}:00,538\n" for hour in range(6)))


@pytest.mark.parametrize("hours", [range(18, 30), range(1, 25), range(29, 17, -1)])
def test_the_date_of_a_shift_is_not_taken_for_that_of_its_small_hours(read, hours):
    with pytest.raises(UserError, match="across midnight"):
        read("date,time,temp\n" + "".join(f"2022-03-21,{hour % 24:02}:00,{hour}\n" for hour in hours))


@pytest.mark.parametrize("hours", [range(24), range(23, -1, -1)])
def test_a_day_that_was_exported_twice_is_read_once(read, hours):
    day = "".join(f"2022-03-21,{hour:02}:00,{hour}\n" for hour in hours)
    assert values(read("date,time,temp\n" + 2 * day)) == {"temp": [*range(24)]}


def test_an_empty_cell_between_spaces_moves_no_reading_to_its_neighbour(read):
    rows = "".join(f"2022-03-27T14:0{i}  {'    ' if i % 2 else '60.5'}  538.5\n" for i in range(8))
    assert set(values(read("time flow temp\n" + rows))["flow"]) == {60.5}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("count", [1, 3, 999])
def test_a_run_of_nul_bytes_changes_neither_names_nor_rows(read, encoding, count):
    text = CLEAN.replace("temp", "Rücklauf °C")
    assert contents(read(text.replace(B, "\0" * count + B), encoding)) == contents(read(text))


@pytest.mark.parametrize("cells", [["4.5E+30", "4.7E+30"], ["1.250,5", "1.251,5"], ["12.30 kW", "12.45 kW"]])
def test_numbers_beside_dates_are_not_their_clock(read, cells):
    history = read(f"Date;total\n2022-03-27;{cells[0]}\n2022-03-28;{cells[1]}\n")
    assert times(history, "total") == ["2022-03-27T00:00:00Z", "2022-03-28T00:00:00Z"]


@pytest.mark.parametrize("header", ["entity_id,state,last_changed", "Wer,Wieviel,Wann"])
@pytest.mark.parametrize("by_tag", [False, True])
def test_tags_whose_times_never_coincide_are_not_merged(read, header, by_tag):
    rows = [f"{tag},{base + i},2022-03-27 14:0{i}:{base}" for i in range(4) for tag, base in (("a", 10), ("b", 30))]
    history = read("\n".join([header, *(sorted(rows) if by_tag else rows), ""]))
    assert values(history) == {"a": [10, 11, 12, 13], "b": [30, 31, 32, 33]}


def test_a_mode_beside_one_number_names_no_tags(read):
    rows = "".join(f"2022-03-27 14:0{i},{'AUTO' if i // 3 % 2 else 'MAN'},{i}\n" for i in range(9))
    assert values(read("time,mode,temp\n" + rows))["temp"] == list(range(9))


def test_one_field_of_two_measurements_is_two_tags(read):
    rows = [
        f",{name},temp,{base + i},2022-03-27T14:0{i}:{base}Z" for name, base in (("x", 10), ("y", 30)) for i in (0, 1)
    ]
    history = read(
        "\n".join(["#datatype,string,string,double,dateTime", ",_measurement,_field,_value,_time", *rows, ""])
    )
    assert values(history) == {"x temp": [10, 11], "y temp": [30, 31]}


def test_the_sides_of_a_boiler_are_not_units(read):
    assert [one.unit for one in read(CLEAN.replace("flow,temp", "T (A),T (B)")).tags.values()] == ["", ""]
    assert [one.unit for one in read(CLEAN.replace("flow,temp", "Fan (A),Fan (V)")).tags.values()] == ["A", "V"]


def test_a_dashboards_prefixes_are_brought_to_one_unit(read):
    history = read(one_column(["2.5 kPa", "900 Pa", "3.5 kPa", "1.01 MPa", "4 kPa", "5 bar", "1,200 Pa"]))
    assert values(history) == {"temp": [2.5, 0.9, 3.5, 1010, 4]}
    assert (history.tags["temp"].unit, history.tags["temp"].bad) == ("kPa", 2)


def test_a_long_table_does_not_mix_units(read):
    history = read(f"time,tag,value,unit\n{A},temp,540,°C\n{B},temp,1004,°F\n{C},temp,541,degC\n")
    assert values(history) == {"temp": [540, 541], "temp [°F]": [1004]}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("temp\n", "temp\n" + ",,\n" * 5000),
        "".join(f'"{line}"\n' for line in CLEAN.splitlines()),
        "".join(f'"""{line}"";;\n'.replace(",", '"",', 1).replace('"";;', '";;') for line in CLEAN.splitlines()),
        "LabVIEW Measurement\t\nDate\t2020/01/01\n***End_of_Header***\n\nDate\t2022/03/27\nTime\t14:27:59,5\nX0\t10\n"
        "X_Value\tflow\ttemp\n10,5\t60,5\t538,25\n70,5\t61,5\t539,25\n130,5\t62,5\t540,25\n",
    ],
    ids=["thousands of empty rows", "rows in quotes", "quoted cells in quoted rows", "LabVIEW"],
)
def test_ordinary_exports_give_the_clean_files_readings(read, text):
    assert contents(read(text)) == contents(read(CLEAN))


@pytest.mark.parametrize("clocks", [["12:58", "12:59", "01:00", "01:01"], ["01:00", "12:00", "11:00", "10:00"]])
def test_a_twelve_hour_clock_without_am_or_pm_is_refused(read, clocks):
    with pytest.raises(UserError, match="12-hour clock"):
        read(one_tag(f"2022-03-27 {clock}" for clock in clocks))


def test_an_export_that_ignores_summer_time_is_told_its_own_offset(read):
    with pytest.raises(UserError, match="--timezone -06:00"):
        read(one_tag(["2022-03-13 02:30"]), timezone="America/Chicago")


def test_a_small_workbook_that_unpacks_hugely_is_refused(read_sheets, tmp_path):
    read_sheets({"Data": [["time", "temp"], [datetime(2022, 3, 27), 1.5]]})
    with zipfile.ZipFile(tmp_path / "export.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b"<c><v>1</v></c>" * 2_500_000)
    with pytest.raises(UserError, match="unpacks to over its limit"):
        read_history(tmp_path / "export.xlsx")


def test_a_declared_layout_replaces_the_guess(read):
    text = f"Report\n\nWhen,Point,Raw,Eng. value,Flag\n{A},7,1,60.5,192\n{B},8,2,538.5,192\n{C},7,3,0,0\n"
    assert len(read(text).tags) > 2
    history = read(text, layout="time=when, tag=Point, value=Eng. value, quality=Flag")
    assert values(history) == {"7": [60.5], "8": [538.5]}
    assert "not read as tags: 'Raw'" in history.warnings()[0]


def test_a_declared_time_column_makes_a_table_wide(read):
    text = "Day,Clock,Tag,Value\n2022-03-27,14:28,5,1\n2022-03-27,14:29,6,2\n"
    assert values(read(text, layout="time=Day,time=Clock")) == {"Tag": [5, 6], "Value": [1, 2]}


@pytest.mark.parametrize(
    ("stamp", "time_format"),
    [
        ("270322 1428", "%d%m%y %H%M"),
        ("2022-086/14:28:00.0", "%Y-%j/%H:%M:%S.%f"),
        ("22x03x27x1528+0100", "%yx%mx%dx%H%M%z"),
    ],
)
def test_a_declared_time_format_is_the_way_out(read, stamp, time_format):
    with pytest.raises(UserError, match=r"--layout.*--time-format"):
        read(one_tag([stamp]))
    assert times(read(one_tag([stamp]), time_format=time_format)) == ["2022-03-27T14:28:00Z"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layout": "long"}, "is not a layout"),
        ({"layout": "time=When"}, "fits no table; the first has time, flow, temp"),
        ({"layout": "time=flow"}, "pass --time-format"),
        ({"time_format": "%d.%m.%Y"}, "fits no table"),
        ({"time_format": "%H"}, "is not a format"),
        ({"time_format": "%Q"}, "--time-format '%Q'"),
        ({"encoding": "klingon"}, "is not known"),
    ],
)
def test_a_declaration_that_does_not_fit_is_refused(read, options, message):
    with pytest.raises(UserError, match=message):
        read(CLEAN, **options)


COLUMNS = {
    "numbers": lambda row: f"{530.5 + row}",
    "huge numbers": lambda row: f"4.{row}E+30",
    "small decimals": lambda row: f"1{row}.30",
    "serial numbers": lambda row: f"{45000 + row}",
    "dates": lambda row: f"2022-03-{13 + row}",
    "one date": lambda row: "2021-05-17",
    "times": lambda row: f"2022-03-27 14:0{row}",
    "a word, then numbers": lambda row: str(row or "AUTO"),
    "words": lambda row: ("AUTO", "MAN")[row // 4],
    "late numbers": lambda row: "7" * (row == 5),
}


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=5), st.booleans())
def test_every_column_becomes_a_tag_or_stamps_one_or_is_reported(tmp_path_factory, kinds, long):
    columns = {"time": COLUMNS["times"], **({"tag": lambda row: "ab"[row % 2], "value": str} if long else {})}
    columns |= (
        {"first": COLUMNS["numbers"]}
        | {f"col{position}": COLUMNS[kind] for position, kind in enumerate(kinds)}
        | {"last": COLUMNS["numbers"]}
    )
    path = tmp_path_factory.mktemp("columns") / "export.csv"
    rows = [",".join(cell(row) for cell in columns.values()) for row in range(6)]
    path.write_text("\n".join([",".join(columns), *rows, ""]))
    history = read_history(path)
    said = " ".join([*history.tags, *history.warnings()])
    stamps = {stamp for series in contents(history).values() for stamp in series}
    for name, cell in columns.items():
        stamps_readings = any(stamp.startswith(cell(5).replace(" ", "T")) for stamp in stamps)
        stamps_readings |= not all(contents(history).values())  # a column of words has none to show its times
        assert name in said or name in ("tag", "value") or (cell(5).startswith("202") and stamps_readings)
