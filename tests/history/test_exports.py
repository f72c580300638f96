"""Files of one export explain each other."""

import pytest

from softsensor.history import read_history
from softsensor.history.layout import finder
from tests.history.exports import contents, values


@pytest.fixture
def read_days(tmp_path):
    """Saves a file a day, each from its header and the rows without their time."""

    def save_and_read(*days):
        for day, (header, *rows) in enumerate(days, start=1):
            lines = [f"time,{header}", *(f"2022-03-0{day} 14:0{minute},{row}" for minute, row in enumerate(rows)), ""]
            (tmp_path / f"{day}.csv").write_text("\n".join(lines))
        return read_history(tmp_path)

    return save_and_read


@pytest.mark.parametrize("bad_day_first", [False, True])
@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("tag,value,quality", "temp,538,192", "temp,0,0"),
        ("tag,value,status", "temp,538,OK", "temp,0,Error"),
        ("temp,temp Status", "538,Good", "0,Failed"),
        ("temp,temp Quality", "538,192", "0,24"),
    ],
)
def test_a_day_that_is_bad_throughout_gives_no_readings(read_days, header, good, bad, bad_day_first):
    days = [(header, good, good), (header, bad, bad)]
    history = read_days(*(days[::-1] if bad_day_first else days))
    assert values(history) == {"temp": [538, 538]}
    assert history.tags["temp"].bad == 2


def test_a_day_with_one_tag_keeps_its_name(read_days):
    history = read_days(("tag,min,max", "a,1,2", "b,3,4"), ("tag,min,max", "a,5,6"))
    assert values(history) == {"a min": [1, 5], "a max": [2, 6], "b min": [3], "b max": [4]}


def test_two_sides_do_not_meet_under_a_bare_name(read_days):
    assert values(read_days(("T", "1"), ("T (A)", "2"), ("T (B)", "3"))) == {"T": [1, 2], "T (B)": [3]}


@pytest.mark.parametrize("limit", ["_ROWS_SETTLING_A_LAYOUT", "_WIDE_TABLES_SETTLING_A_LAYOUT"])
def test_a_settled_layout_gives_what_looking_at_every_file_does(read_days, monkeypatch, limit):
    days = [*[("a,b", "1,2", "3,4")] * 4, ("b,a", "5,6"), *[("a,a Status", "1,0")] * 3, ("a,a Status", "9,Bad")]
    expected = contents(read_days(*days))
    monkeypatch.setattr(finder, limit, 1)
    assert contents(read_days(*days)) == expected


def test_values_of_one_time_in_several_files_are_named_after_the_files(tmp_path):
    for name, value in (("TE101.PV", 538), ("FT200.PV", 60)):
        (tmp_path / f"{name}.csv").write_text(f"Timestamp,Value\n2022-03-27 14:28,{value}\n2022-03-27 14:29,{value}\n")
    assert values(read_history(tmp_path)) == {"FT200.PV": [60, 60], "TE101.PV": [538, 538]}


def test_values_of_successive_days_stay_one_tag(read_days):
    assert values(read_days(("Value", "1", "2"), ("Value", "3", "4"))) == {"Value": [1, 2, 3, 4]}


def test_a_declared_code_page_leaves_unicode_files_alone(tmp_path):
    for day, encoding in enumerate(("cp1251", "utf-8", "utf-16"), start=1):
        (tmp_path / f"{day}.csv").write_text(f"time,Расход\n2022-03-0{day} 14:28,{day}\n", encoding)
    assert values(read_history(tmp_path, encoding="cp1251")) == {"Расход": [1, 2, 3]}
