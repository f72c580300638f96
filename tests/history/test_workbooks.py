from datetime import date, datetime, time

import pytest

from softsensor.errors import UserError
from softsensor.history.tables import workbook
from tests.history.exports import contents, values

A, B = datetime(2022, 3, 27, 23, 59), datetime(2022, 3, 28)
EXPECTED = {"temp": {"2022-03-27T23:59:00Z": 538.125, "2022-03-28T00:00:00Z": 0.1 + 0.7}}
HEADER = ["time", "temp"]
WORKBOOKS = {
    "plain": {"Data": [HEADER, [A, 538.125], [B, 0.1 + 0.7]]},
    "offset, below a title": {
        "Data": [[], [None, "Unit 1"], [None, *HEADER], [None, A, 538.125], [None, B, 0.1 + 0.7]]
    },
    "date and clock": {
        "Data": [["date", *HEADER], [date(2022, 3, 27), time(23, 59), 538.125], [date(2022, 3, 28), time(), 0.1 + 0.7]]
    },
    "serial numbers": {"Data": [HEADER, [44647.9993055556, 538.125], [44648, 0.1 + 0.7]]},
    "text among numbers": {"Data": [HEADER, ["27.03.2022 23:59", 538.125], [B, "0,7999999999999999"]]},
    "notes first": {
        "Notes": [["Exported", A], ["Rows", 2]],
        "Empty": [],
        "Data": [HEADER, [A, 538.125], [B, 0.1 + 0.7]],
    },
    "a sheet a day": {"27": [HEADER, [A, 538.125]], "28": [HEADER, [A, 538.125], [B, 0.1 + 0.7]]},
    "a sheet a tag": {"temp": [["Timestamp", "Value"], [A, 538.125], [B, 0.1 + 0.7]]},
}


@pytest.mark.parametrize("sheets", WORKBOOKS.values(), ids=WORKBOOKS)
def test_every_workbook_gives_the_same_readings(read_sheets, sheets):
    assert contents(read_sheets(sheets)) == EXPECTED


def test_sheets_of_different_units_are_not_mixed(read_sheets):
    history = read_sheets({"U1": [HEADER, [A, 1], [B, 2]], "U2": [HEADER, [A, 3], [B, 4]]})
    assert values(history) == {"U1/temp": [1, 2], "U2/temp": [3, 4]}


def test_an_error_cell_is_reported_with_its_row_and_sheet(read_sheets):
    history = read_sheets({"Data": [[], [], HEADER, [A, "#DIV/0!"], [B, 539.5]]})
    assert values(history) == {"temp": [539.5]}
    assert "row 4 of sheet 'Data' ('#DIV/0!')" in history.warnings()[0]


def test_a_workbook_without_a_history_is_refused(read_sheets):
    with pytest.raises(UserError, match="no visible sheet has rows with a time"):
        read_sheets({"Notes": [["Nothing here"]]})


def test_a_stray_cell_far_from_the_table_is_named(read_sheets):
    with pytest.raises(UserError, match="reaches to XFD2004"):
        read_sheets({"Data": [*WORKBOOKS["plain"]["Data"], *[[]] * 2000, {"XFD": 1}]})


def test_a_workbook_too_large_for_memory_is_refused(read_sheets, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(UserError, match="save it as CSV"):
        read_sheets(WORKBOOKS["plain"])
