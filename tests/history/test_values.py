import numpy as np
import pytest

from softsensor.errors import UserError
from softsensor.history.tables import text_file
from tests.history.exports import contents, one_column, values


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234", "1,234,567", "1,23,456.5"], [1234.5, 1234, 1234567, 123456.5]),
        (["1.234,5", "1.234", "-999,5"], [1234.5, 1234, -999.5]),
        (["1 234,5", "1\u00a0234,5", "1\u202f234", "1'234.5"], [1234.5, 1234.5, 1234, 1234.5]),
        (["1,234", "0,999"], [1.234, 0.999]),
        (["1.234", "12.5"], [1.234, 12.5]),
        (["-4,3E-04", "+2", "−3,5", "５３８"], [-4.3e-4, 2, -3.5, 538]),
        (["12.5-", "(12.5)", '="12.5"', "'12.5"], [-12.5, -12.5, 12.5, 12.5]),
        (["45,5 %", "46%"], [45.5, 46]),
        (["TRUE", "False", "On", "aus"], [1, 0, 1, 0]),
    ],
)
def test_numbers_are_read_as_their_locale_writes_them(read, cells, expected):
    assert values(read(one_column(cells))) == {"temp": expected}


def test_numbers_come_back_bit_for_bit(read):
    random = np.random.default_rng(0)
    numbers = (random.normal(size=60) * 10.0 ** random.integers(-30, 30, 60)).tolist()
    assert values(read(one_column(map(repr, numbers)))) == {"temp": numbers}


@pytest.mark.parametrize("mark", ".,")
def test_an_ambiguous_number_needs_an_option(read, mark):
    text = one_column(["999", f"1{mark}234"])
    with pytest.raises(UserError, match=rf"line 3, column 'temp': '1\{mark}234'.*--decimal-comma or --decimal-point"):
        read(text)
    assert values(read(text, decimal_comma=mark == ",")) == {"temp": [999, 1.234]}
    assert values(read(text, decimal_comma=mark != ",")) == {"temp": [999, 1234]}


def test_other_columns_settle_an_ambiguous_number(read):
    assert values(read("time;flow;temp\n2022-03-27 14:28;1.234;538,5")) == {"flow": [1234], "temp": [538.5]}
    assert values(read('time,flow,temp\n2022-03-27 14:28,"1,234",538.5')) == {"flow": [1234], "temp": [538.5]}
    assert values(read(one_column(["1.234"], ","))) == {"temp": [1.234]}


@pytest.mark.parametrize(
    "cell",
    [
        *("Bad", "I/O Timeout", "[-11059] No Good Data For Calculation", "NaN", "-inf", "1e999", "#N/A", "---", "Off"),
        *("538.5 ?", "<0.5", "1.2.3", "12 34", "1_000", "5²", "(253)", "0x1F", "1.#QNAN", "538.5 °F"),
        *("Pt Created", "Pt Created (253)", "253 Pt Created", "{'Name': 'Pt Created', 'Value': 253}"),
    ],
)
def test_a_bad_cell_is_missing_and_reported_with_its_line(read, cell):
    history = read(one_column(["538.5", cell, "", "539.5"]))
    assert values(history) == {"temp": [538.5, 539.5]}
    assert history.tags["temp"].bad == 1
    assert f"line 3 ({cell!r})" in history.warnings()[0]


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("Status", "", "Pt Created"),
        ("Status", "0", "-253"),
        ("Status", "0x00000000", "0x80320000"),
        ("IsGood", "True", "False"),
        ("Questionable", "0", "1"),
        ("Quality", "192", "0"),
        ("Quality", "216", "64"),
        ("Quality", "0", "1"),
        ("Quality", "1", "0"),
        ("Quality", "Good", "Uncertain"),
        ("Quality", "Good (non-specific)", "No Good Data"),
        ("Quality Code", "0x80", "0x4C"),
        ("QualityDetail", "192", "24"),
        ("Remark", "Good", "Bad"),
        ("Güte", "Gut", "Schlecht"),
        ("Validity", "1", "0"),
        ("Confidence", "100", "0"),
    ],
)
def test_the_code_of_a_system_state_never_becomes_a_temperature(read, column, good, bad):
    rows = [f"14:28,temp,538.5,{good}", f"14:29,temp,253,{bad}", f"14:30,temp,539.5,{good}"]
    history = read(f"Time,Tag,Value,{column}\n" + "".join(f"2022-03-27 {row}\n" for row in rows))
    assert values(history) == {"temp": [538.5, 539.5]}
    assert f"line 3 ('253 with {column} {bad}')" in history.warnings()[-1]


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("flow,Quality,temp,Quality", "192", "0"),
        ("flow,flow_q,temp,temp_q", "1", "0"),
        ("flow,flow Status,temp,temp Status", "0", "253"),
        ("flow,flow Status,temp,temp Status", "", "Pt Created"),
        ("flow [t/h],Quality (flow),temp [°C],Quality (temp)", "Good", "Bad"),
    ],
)
def test_a_quality_column_judges_its_own_tag_only(read, header, good, bad):
    rows = f"2022-03-27 14:28,60.5,{good},253,{bad}\n2022-03-27 14:29,61.5,{good},539.5,{good}\n"
    assert list(values(read(f"time,{header}\n{rows}")).values()) == [[60.5, 61.5], [539.5]]


def test_tags_that_only_sound_like_quality_stay_tags(read):
    rows = "2022-03-27 14:28,900,1,60.5,0.98,2\n2022-03-27 14:29,0,0,61.5,0.97,3\n"
    history = read("time,pump,pump_status,steam,steam_quality,Status\n" + rows)
    assert [len(series) for series in values(history).values()] == [2] * 5


def test_an_italian_export_is_read_with_its_months_commas_and_words(read):
    rows = ["31-mag-22 23.59.00;538,5", "01-giu-22 00.00.00;Non un numero reale", "01-giu-22 00.01.00;1.039,25"]
    history = read("\r\n".join(["Data e ora;Temperatura più alta", *rows]), "cp1252")
    assert contents(history) == {
        "Temperatura più alta": {"2022-05-31T23:59:00Z": 538.5, "2022-06-01T00:01:00Z": 1039.25}
    }
    assert "'Temperatura più alta' has 1 bad cell, read as missing: line 3" in history.warnings()[-1]


def test_what_comes_late_in_a_file_settles_its_beginning(read, monkeypatch):
    monkeypatch.setattr(text_file, "_BLOCK_CHARS", 200)
    rows = [f"{day:02}/01/2022 10:00;1.{day:03};" for day in range(1, 29)]
    rows[14] += '"over\ntwo lines"'
    rows[26:] = ["27/01/2022 10:00;Störung;", "28/01/2022 10:00;999,5;"]
    history = read("\n".join(["time;flow;remark", *rows]), "cp1252")
    assert next(iter(contents(history)["flow"].items())) == ("2022-01-01T10:00:00Z", 1001)
    assert len(history.tags["flow"].values) == 27
    assert "line 29 ('Störung')" in history.warnings()[1]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_needs_no_byte_order_mark(read, encoding):
    assert values(read(one_column(["1.5", "2.5"]), encoding)) == {"temp": [1.5, 2.5]}


@pytest.mark.parametrize("cells", [["566.12", "5.661.234", "5.661.235"], ["566.12", "1.5k", "1.6k"]])
def test_a_number_that_a_spreadsheet_or_dashboard_has_respelled_is_a_bad_cell(read, cells):
    history = read(one_column(cells))
    assert values(history) == {"temp": [566.12]}
    assert history.tags["temp"].bad == 2


def test_quality_columns_may_stand_before_their_tags(read):
    text = "time;Quality;a;Quality;b\n2022-03-27 14:00;Good;1;Bad;5\n2022-03-27 14:01;Bad;2;Good;6\n"
    assert values(read(text)) == {"a": [1.0], "b": [6.0]}


def test_an_ordinal_sign_for_degrees_is_not_taken_for_another_language(read):
    assert list(read(one_column([1, 2]).replace("temp", "temp ºC"), "cp1252").tags) == ["temp ºC"]


def test_whole_numbers_that_pass_a_thousand_are_not_taken_for_decimals(read):
    def tabbed(cells):
        return one_column(cells).replace(";", "\t")

    with pytest.raises(UserError, match=r"may be 1\.012 or 1012"):
        read(tabbed(["985", "997", "1.012"]))
    assert values(read(tabbed(["985", "997", "1.012"]), decimal_comma=True)) == {"temp": [985, 997, 1012]}
    assert values(read(tabbed(["1.012", "999", "1.015"]))) == {"temp": [1.012, 999, 1.015]}
    assert values(read(tabbed(["540", "541", "541.125"]))) == {"temp": [540, 541, 541.125]}
