from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from softsensor.errors import UserError
from softsensor.history import read_history
from tests.history.exports import one_tag, times, values

SPELLINGS = """
2022-03-27T14:28:00Z | 2022-03-27 14:28:00.000 | 2022-03-27T16:28:00+02:00 | 2022-03-27 09:28:00 -0500
2022-03-27 16:28:00+02 | 2022-03-27 14:28:00 UTC | 2022-03-27 19:58 GMT+5:30 | 2022-03-27 16:28:00 CEST
2022-03-27T16:28:00+02:00[Europe/Berlin] | 2022/3/27 14:28 | 2022.03.27. 14:28 | 27.03.2022 14:28:00,000
27.03.22 14:28 | 27/03/2022 14:28 | 27-03-2022 14:28:00:000 | 3/27/2022 2:28:00 PM | 03/27/22 02:28 p.m.
3/27/2022, 2:28\u202fPM | 27/03/2022 2:28:00 p. m. | 27-Mar-22 14:28:00 | 27-MAR-2022 02:28:00.000000 PM
27MAR2022:14:28:00 | March 27, 2022 2:28 PM | Sunday, March 27th, 2022 at 2:28 PM | Sun Mar 27 10:28:00 EDT 2022
14:28:00 27/03/2022 | 27. März 2022 14:28 | 27-Mrz-22 14:28 | dim. 27 mars 2022 14h28 | 27 de marzo de 2022 14:28
27 марта 2022 г. 14:28 | 27 marca 2022 14:28 | 27.3.2022 14.28.00 | 27.3.2022 14.28 | 2022-03-27-14.28.00.000000
2022-03-27_14-28-00 | 2022年3月27日 14:28 | 2022年03月27日 14时28分00秒 | 2022/3/27 下午 02:28:00
2022. 3. 27. 오후 2:28
20220327142800 | 202203271428 | 20220327T142800Z | 20220327 14:28 | 1648391280 | 1648391280.0 | 1648391280000
1648391280000000 | 1648391280000000000 | 44647.6027777778 | 44647,60278 | 44647602777,7778 | 132928648800000000
"""
BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize("stamp", [stamp for line in SPELLINGS.strip().splitlines() for stamp in line.split(" | ")])
def test_every_spelling_is_the_same_instant(read, stamp):
    assert times(read(one_tag([stamp]))) == ["2022-03-27T14:28:00Z"]


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        (["1/13/2022 12:05 AM", "1/13/2022 12:05 PM"], ["2022-01-13T00:05:00Z", "2022-01-13T12:05:00Z"]),
        (["2022-01-13 23:00", "2022-01-13 24:00"], ["2022-01-13T23:00:00Z", "2022-01-14T00:00:00Z"]),
        (["13/01/2022 23:59", "14/01/2022"], ["2022-01-13T23:59:00Z", "2022-01-14T00:00:00Z"]),
        (["2022-01-13", "2022-01-14"], ["2022-01-13T00:00:00Z", "2022-01-14T00:00:00Z"]),
        (["2022-01-13 10:00:00.25"], ["2022-01-13T10:00:00.250Z"]),
        (["01/02/2022 10:00", "13/02/2022 10:00"], ["2022-02-01T10:00:00Z", "2022-02-13T10:00:00Z"]),
        (["01/02/2022 10:00", "01/13/2022 10:00"], ["2022-01-02T10:00:00Z", "2022-01-13T10:00:00Z"]),
        (["01.02.2022 10:00"], ["2022-02-01T10:00:00Z"]),
        (["02/02/2022 10:00"], ["2022-02-02T10:00:00Z"]),
        (["22/03/27 10:00", "22/03/28 10:00"], ["2022-03-27T10:00:00Z", "2022-03-28T10:00:00Z"]),
        (["31/12/21 10:00", "01/01/22 10:00"], ["2021-12-31T10:00:00Z", "2022-01-01T10:00:00Z"]),
        (
            ["2022-02-28 10:00", "2022-02-30 10:00", "2022-02-28 11:00"],
            ["2022-02-28T10:00:00Z", "2022-02-28T11:00:00Z"],
        ),
    ],
)
def test_dates_are_read_as_the_whole_file_shows(read, stamps, expected):
    assert times(read(one_tag(stamps))) == expected


def test_an_ambiguous_date_needs_an_option(read):
    text = one_tag(["01/02/2022 10:00"])
    with pytest.raises(UserError, match=r"line 2 \('01/02/2022 10:00'\).*--day-first or --month-first"):
        read(text)
    assert times(read(text, day_first=True)) == ["2022-02-01T10:00:00Z"]
    assert times(read(text, day_first=False)) == ["2022-01-02T10:00:00Z"]


@pytest.mark.parametrize(
    ("stamps", "options", "message"),
    [
        (["13/01/2022 10:00", "01/14/2022 10:00"], {}, "line 2.*day first.*line 3.*month first"),
        (["13/01/2022 10:00"], {"day_first": False}, "line 2.*--month-first"),
        (["2022-01-13 10:00 CST"], {}, "line 2.*several zones.*--timezone"),
        (["2022-03-27 02:30"], {"timezone": "Europe/Berlin"}, "line 2.*skipped in Europe/Berlin"),
        (["2022-03-27 02:30"], {"timezone": "berlin"}, "such as Europe/Berlin"),
        (["1.64839E+12", "1.64839E+12"], {}, "no rows with a time"),
        (["2022-01-13 10:00"] * 20 + ["13 Xyz 2022 10:00"] * 15, {}, "15 rows lack a readable time.*line 22"),
    ],
)
def test_times_that_cannot_be_trusted_are_refused(read, stamps, options, message):
    with pytest.raises(UserError, match=message):
        read(one_tag(stamps), **options)


@pytest.mark.parametrize(
    ("header", "stamp", "timezone"),
    [
        ("time", "2022-01-13 18:00", "Asia/Shanghai"),
        ("time", "2022-01-13 18:00", "UTC+8"),
        ("time", "2022-01-13 04:30", "-05:30"),
        ("time", "2022-01-13 04:00 CST", "America/Chicago"),
        ("time", "2022-01-13T10:00Z", "Asia/Shanghai"),
        ("time", "1642068000", "Asia/Shanghai"),
        ("time", "44574.75", "Asia/Shanghai"),
        ("TimestampUTC", "2022-01-13 10:00", "Asia/Shanghai"),
        ("Time (UTC+01:00)", "2022-01-13 11:00", "UTC"),
    ],
)
def test_the_zone_applies_only_to_times_that_state_none(read, header, stamp, timezone):
    assert times(read(one_tag([stamp], f"{header};temp"), timezone=timezone)) == ["2022-01-13T10:00:00Z"]


def test_separate_milliseconds_and_day_fractions_join_the_time(read):
    assert times(read(one_tag(["2022-01-13;10:00:00;50"], "Date;Time;Millitm;temp"))) == ["2022-01-13T10:00:00.050Z"]
    assert times(read(one_tag(["44574;0.416666667"], "Date;Time;temp"))) == ["2022-01-13T10:00:00Z"]


def instants_around(night, step_minutes, count=12):
    return [night + timedelta(minutes=step_minutes * step) for step in range(-count, count)]


@pytest.mark.parametrize(
    ("title", "clock"),
    [
        ("Time zone:;Europe/Berlin", "12:00"),
        ("Boiler 3, times in UTC+8", "18:00"),
        ("Time zone: UTC\nSite: Europe/Berlin", "10:00"),
        ("Time zone: UTC;Site: Europe/Berlin", "10:00"),
        ("Site: America/Chicago\nAll times in UTC", "10:00"),
        ("Exported 2022-08-01 09:00:00 Eastern Standard Time", "10:00"),
        ("Time zone: Etc/GMT+5", "05:00"),
        ("Time zone: CET (Europe/Berlin)", "12:00"),
        ("Time zone: (UTC+01:00) Europe/Berlin", "12:00"),
        ("时区：UTC+8", "18:00"),
        ("Time zone: (UTC) Coordinated Universal Time\nUTC offset: +00:00", "10:00"),
        ("Export time (UTC+2): 2022-08-01", "10:00"),
        ("Asset: US/Houston/Boiler2", "10:00"),
        ("Description;Batch Standard Time", "10:00"),
        ("Description;Residence time;MST", "10:00"),
        ("Zeitzone: GMT-05:00", "05:00"),
        ("TZ=+05:30", "15:30"),
        ("UTC offset;-5", "05:00"),
        ("Start time: -12 h, offset +1000", "10:00"),
        ("Server Timezone W. Europe Standard Time", "12:00"),
        ("Exported 2022-08-01 09:00 UTC+2", "10:00"),
        ("WEST boiler, MST and others", "10:00"),
        ("All times in UTC", "10:00"),
    ],
)
def test_a_title_may_name_the_zone(read, title, clock):
    assert times(read(f"{title}\n\n" + one_tag([f"2022-07-13 {clock}"]))) == ["2022-07-13T10:00:00Z"]


@pytest.mark.parametrize(
    "top",
    [
        "Times are in CET\ntime",
        "Time zone: (UTC+01:00) Amsterdam, Berlin\ntime",
        "Time zone: Mitteleuropa Summer Time\ntime",
        "Time zone: Europe/Berlin\nAll times in UTC\ntime",
        "Time zone: +5.5\ntime",
        "Time (CET)",
    ],
)
def test_a_zone_that_is_left_open_is_asked_for(read, top):
    with pytest.raises(UserError, match=r"names the zone.*--timezone"):
        read(text := one_tag(["2022-07-13 12:00"], f"{top};temp"))
    assert times(read(text, timezone="Europe/Berlin")) == ["2022-07-13T10:00:00Z"]
    assert times(read(text.replace("12:00", "12:00+02:00"))) == ["2022-07-13T10:00:00Z"]


@pytest.mark.parametrize(
    ("title", "clock", "warning"),
    [
        ("Time zone: Asia/Tokyo", "19:00", "read in 'Asia/Tokyo'"),
        ("Site: Asia/Tokyo", "10:00", "read in UTC: the file mentions 'Asia/Tokyo'"),
        ("Boiler 3 (UTC+8)", "10:00", "read in UTC: the file mentions 'UTC+8'"),
    ],
)
def test_a_warning_says_what_became_of_a_titles_zone(read, title, clock, warning):
    history = read(f"{title}\n" + one_tag([f"2022-07-13 {clock}"]))
    assert times(history) == ["2022-07-13T10:00:00Z"]
    assert warning in history.warnings()[0]


def test_a_tag_in_a_second_header_row_is_no_zone(read):
    assert times(read(one_tag(["2022-07-13 10:00"], "Tag;temp\nTime;MST"))) == ["2022-07-13T10:00:00Z"]


def test_a_zone_that_only_some_files_state_is_asked_for(tmp_path):
    def joined(title, laboratory, **options):
        (tmp_path / "dcs.csv").write_text(f"{title}\n" + one_tag(["2022-07-13 18:00"]))
        (tmp_path / "lab.csv").write_text(laboratory)
        tags = read_history([tmp_path], **options).tags
        return tags["ash"].time_ms[0] - tags["temp"].time_ms[0]

    untitled = one_tag(["2022-07-13 18:00"], "time;ash")
    with pytest.raises(UserError, match=r"dcs.csv names the zone 'Asia/Shanghai', but .*lab.csv names none"):
        joined("TZ: Asia/Shanghai", untitled)
    assert joined("TZ: Asia/Shanghai", untitled, timezone="Asia/Shanghai") == 0
    assert joined("TZ: Asia/Shanghai", untitled.replace("18:00", "10:00Z")) == 0
    assert joined("TZ: Asia/Shanghai", "TZ: UTC\n" + untitled.replace("18:00", "10:00")) == 0
    assert joined("TZ: UTC", untitled) == 0


def test_the_users_zone_overrules_a_title_and_says_so(read):
    history = read("Time zone: Asia/Tokyo\n" + one_tag(["2022-07-13 10:00"]), timezone="UTC")
    assert times(history) == ["2022-07-13T10:00:00Z"]
    assert "'Asia/Tokyo'" in history.warnings()[0]


def local(instant, zone=BERLIN):
    return f"{instant.astimezone(zone):%Y-%m-%d %H:%M}"


SPRING, AUTUMN = datetime(2022, 3, 27, 1, tzinfo=UTC), datetime(2022, 10, 30, 1, tzinfo=UTC)


@pytest.mark.parametrize("step_minutes", [7, 10, 30, 60])
@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("shape", ["wide", "long by time", "long by tag"])
def test_no_row_is_lost_or_moved_across_both_clock_changes(read, step_minutes, newest_first, shape):
    instants = instants_around(SPRING, step_minutes) + instants_around(AUTUMN, step_minutes)
    if shape == "wide":
        header, rows = "time,a,b", [f"{local(instant)},{i},{i}" for i, instant in enumerate(instants)]
    else:
        header = "time,tag,value"
        rows = [f"{local(instant)},{tag},{i}" for i, instant in enumerate(instants) for tag in "ab"]
        rows = rows[::2] + rows[1::2] if shape == "long by tag" else rows
    history = read("\n".join([header, *(rows[::-1] if newest_first else rows)]), timezone="Europe/Berlin")
    for series in (history.tags["a"], history.tags["b"]):
        assert series.time_ms.tolist() == [instant.timestamp() * 1000 for instant in instants]
        assert series.values.tolist() == list(range(len(instants)))
    assert not history.warnings()


def test_a_half_hour_change_is_crossed_too(read):
    instants = instants_around(datetime(2022, 4, 2, 15, tzinfo=UTC), 10)
    text = one_tag(local(instant, ZoneInfo("Australia/Lord_Howe")) for instant in instants)
    assert times(read(text, timezone="Australia/Lord_Howe")) == [f"{instant:%FT%TZ}" for instant in instants]


def test_a_sparse_tag_in_the_repeated_hour_follows_the_rows_around_it(read):
    rows = ["02:10,a,1", "02:50,a,2", "02:10,a,3", "02:20,lab,4", "03:00,a,5"]
    history = read("time,tag,value\n" + "".join(f"2022-10-30 {row}\n" for row in rows), timezone="Europe/Berlin")
    assert times(history, "lab") == ["2022-10-30T01:20:00Z"]


def test_rows_sorted_by_local_time_are_all_kept_with_a_warning(read):
    history = read(one_tag(sorted(map(local, instants_around(AUTUMN, 10)))), timezone="Europe/Berlin")
    assert len(values(history)["temp"]) == 24
    assert "an hour out" in history.warnings()[0]


def test_a_repeated_hour_without_a_zone_asks_for_one(read):
    with pytest.raises(UserError, match=r"line 14 goes back.*--timezone"):
        read(one_tag(map(local, instants_around(AUTUMN, 10))))


def test_a_workbook_whose_spreadsheet_swapped_day_and_month_is_refused(read_sheets):
    stamps = [datetime(2026, 11, 3, 10), datetime(2026, 12, 3, 10), "13/03/2026 10:00", "14/03/2026 10:00"]
    with pytest.raises(UserError, match="seems to mean 2026-03-11"):
        read_sheets({"data": [("time", "temp"), *((stamp, 530.5) for stamp in stamps)]})


def test_two_spellings_that_meet_on_the_thirteenth_are_read(read):
    history = read(one_tag(["2026-03-11 10:00", "2026-03-12 10:00", "13/03/2026 10:00"]))
    assert times(history) == [f"2026-03-{day}T10:00:00Z" for day in (11, 12, 13)]
