"""The same six readings, laid out as different historians and people lay them out."""

import pytest

from softsensor.errors import UserError
from tests.history.exports import contents, values

A, B, C = "2022-03-27 14:28", "2022-03-27 14:29", "2022-03-27 14:30"
STAMPS = ("2022-03-27T14:28:00Z", "2022-03-27T14:29:00Z", "2022-03-27T14:30:00Z")
EXPECTED = {
    "flow": dict(zip(STAMPS, (60.5, 61.5, 62.5), strict=True)),
    "temp": dict(zip(STAMPS, (538.5, 539.5, 540.5), strict=True)),
}
ROWS = f"{A},60.5,538.5\n{B},61.5,539.5\n{C},62.5,540.5\n"
CLEAN = "time,flow,temp\n" + ROWS
READINGS = [(tag, stamp[:-1], value) for tag, series in EXPECTED.items() for stamp, value in series.items()]


def wide(header, row):
    """`row` is a template of `stamp`, `day`, `clock`, `minute`, `flow` and `temp`."""
    return header + "".join(
        "\n" + row.format(stamp=stamp, day=stamp[:10], clock=stamp[11:], minute=28 + i, flow=60.5 + i, temp=538.5 + i)
        for i, stamp in enumerate((A, B, C))
    )


def long(header, row):
    return header + "".join("\n" + row.format(tag=tag, stamp=stamp, value=value) for tag, stamp, value in READINGS)


LAYOUTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": wide("date time flow temp", "  {stamp}   {flow}  {temp} "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": wide('"time","flow","temp"', '"{stamp}","{flow}","{temp}"').replace(".", ","),
    "space before quotes": wide('"time", "flow", "temp"', '"{stamp}", "{flow}", "{temp}"'),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Unit 1, trend export\n\n" + CLEAN,
    "title with a stray quote": 'Reheater 12" line\n' + CLEAN,
    "export details": f"Start:,{A}\nEnd:,{C}\nRows:,3\n{A},3\n{CLEAN}",
    "time as the title": f"{C}\n{CLEAN}",
    "groups above names": ",Boiler,\n" + CLEAN,
    "descriptions and units": "Tag,flow,temp\nDescription,Steam flow,Hot reheat\nUnit,t/h,°C\n" + ROWS,
    "descriptions above names": ",Steam flow,Hot reheat\n" + CLEAN,
    "ranges below names": "time,flow,temp\nLow,0,0\nHigh,100,600\n" + ROWS,
    "numbered columns above names": "Time,1,2\n,flow,temp\n" + ROWS,
    "rule below names": "time,flow,temp\n----,----,----\n" + ROWS + "\n(3 rows affected)\n",
    "unnamed time": ",flow,temp\n" + ROWS,
    "empty rows": f"\n\ntime,flow,temp\n\n{A},60.5,538.5\n,,\n   \n{B},61.5,539.5\n{C},62.5,540.5\n,,\n\x1a",
    "empty columns around": wide(",time,flow,temp,", ",{stamp},{flow},{temp},"),
    "footer": CLEAN + "Total,184.5,1618.5\nPrinted 2022-03-28 08:00\n",
    "repeated header": f"time,flow,temp\n{A},60.5,538.5\n{B},61.5,539.5\ntime,flow,temp\n{C},62.5,540.5\n",
    "overlapping exports": CLEAN + CLEAN,
    "newest first": f"time,flow,temp\n{C},62.5,540.5\n{B},61.5,539.5\n{A},60.5,538.5\n",
    "shuffled": f"time,flow,temp\n{B},61.5,539.5\n{C},62.5,540.5\n{A},60.5,538.5\n",
    "time last": wide("temp,flow,time", "{temp},{flow},{stamp}"),
    "time in the middle": wide("temp,time,flow", "{temp},{stamp},{flow}"),
    "date and clock": wide("Date,Time,flow,temp", "{day},{clock},{flow},{temp}"),
    "clock and date": wide("temp,flow,Time,Date", "{temp},{flow},{clock},{day}"),
    "midnight date and clock": wide("Date,Time,flow,temp", "{day} 00:00:00,{clock},{flow},{temp}"),
    "clock on day zero": wide("Date,Time,flow,temp", "{day},1899-12-30 {clock}:00,{flow},{temp}"),
    "clock without colons": wide("Date,Time,flow,temp", "20220327,14{minute}00,{flow},{temp}"),
    "PM in a column": wide("Date,Time,,flow,temp", "{day},2:{minute},PM,{flow},{temp}"),
    "offset in a column": wide("Time,Offset,flow,temp", "{day} 16:{minute},+02:00,{flow},{temp}"),
    "list of tags above": "Tag,Description,Unit\nflow,Steam,t/h\ntemp,Reheat,°C\n" + CLEAN,
    "units after an empty row": "time,flow,temp\n\n,t/h,°C\n" + ROWS,
    "unnamed qualities": wide("time,flow,,temp,", "{stamp},{flow},Good,{temp},Good"),
    "date written once": "Date,Time,flow,temp\n2022-03-27,14:28,60.5,538.5\n,14:29,61.5,539.5\n,14:30,62.5,540.5",
    "calendar columns": wide("Year,Month,Day,Hour,Minute,flow,temp", "2022,3,27,14,{minute},{flow},{temp}"),
    "local and UTC": wide("Local,Time (UTC),flow,temp", "{day} 16:{minute},{stamp},{flow},{temp}"),
    "interval start and end": wide("Start,End,flow,temp", "{day} 13:{minute},{stamp},{flow},{temp}"),
    "a date that stamps nothing": wide("time,flow,serviced,temp", "{stamp},{flow},2021-05-17,{temp}"),
    "pairs": wide("time,flow,time,temp", "{stamp},{flow},{stamp},{temp}"),
    "pairs under their tags": wide("flow,,temp,\nTimestamp,Value,Timestamp,Value", "{stamp},{flow},{stamp},{temp}"),
    "pairs named over the time": wide("flow,,,temp,", "{stamp},{flow},,{stamp},{temp}"),
    "WinCC trend pairs": wide("flow Time;flow ValueY;temp Time;temp ValueY", "{stamp};{flow};{stamp};{temp}"),
    "quality after each tag": wide("time,flow,Quality,temp,Quality", "{stamp},{flow},192,{temp},192"),
    "quality named after tags": wide("time,flow,temp,flow.Quality,temp_status", "{stamp},{flow},{temp},Good,Good"),
    "value and status under tags": wide(",flow,,temp,\ntime,Value,Status,Value,Status", "{stamp},{flow},OK,{temp},OK"),
    "one quality for the row": wide("time,flow,temp,Quality", "{stamp},{flow},{temp},Good"),
    "long": long("tag,time,value", "{tag},{stamp},{value}"),
    "long reversed": long("Quality,Value,TagName,DateTime", "192,{value},{tag},{stamp}"),
    "long with export details": long(f"From,{A}\nTo,{C}\ntag,time,value", "{tag},{stamp},{value}"),
    "long with unknown names": long("Quand;Quoi;Combien", "{stamp};{tag};{value}"),
    "long without a header": long("", "{stamp},{tag},{value}"),
    "long with descriptions": long("Description,Tag,Time,Value,Units", '"Steam, hot",{tag},{stamp},{value},x'),
    "long with a status that is no quality": long("Tag,Time,Value,Status", "{tag},{stamp},{value},Archived"),
    "long with one name in capitals": long("tag,time,value", "{tag},{stamp},{value}").replace("flow", "FLOW", 1),
    "PI": long("Tag,Timestamp,Value,Good,Questionable,Substituted", "{tag},{stamp},{value},True,False,False"),
    "Wonderware": long(
        "DateTime,TagName,Value,vValue,Quality,QualityDetail,OPCQuality,StartDateTime",
        "{stamp}.0000000,{tag},{value},{value},0,192,192,{stamp}.0000000",
    ),
    "Ignition": long("tagpath,intvalue,floatvalue,dataintegrity,t_stamp", "{tag},NULL,{value},192,{stamp}"),
    "Honeywell PHD": long("TagName,TimeStamp,Value,Confidence", "{tag},{stamp},{value},100"),
    "WinCC": long('"VarName";"TimeString";"VarValue";"Validity"', '"{tag}";"{stamp}";{value};1')
    + f'\n"$RT_OFF$";"{C}";0;2\n"$RT_COUNT$";7;;',
    "FactoryTalk": long(";Date,Time,Millitm,Tagname,Value,Status,Marker", "{stamp},0,{tag}   ,{value}, ,B").replace(
        "27T", "27,"
    ),
    "InfluxDB": long(
        "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,double,string,string\n"
        ",result,table,_start,_time,_value,_field,_measurement",
        ",,0,2022-03-27T00:00:00Z,{stamp}Z,{value},{tag},boiler",
    ),
}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_gives_the_same_readings(read, text):
    history = read(text)
    assert contents(history) == EXPECTED
    assert not any(series.bad for series in history.tags.values())


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        *((f"utf-{kind}", "Wärme °C,再热 č 🔥") for kind in ("8", "8-sig", "16", "16-le", "16-be", "32")),
        ("cp1252", "Kühlwasser [m³/h],Dampf [°C]"),
        ("cp1252", "flow [m³/h],temp [°C]"),
        ("cp1252", "Débit,Température vapeur"),
        ("cp1252", "NOx mg/Nm³ ±,Conductivity µS/cm"),
        ("cp1252", "Densità,Velocità"),
        ("gbk", "主蒸汽流量,再热蒸汽温度"),
        ("cp1250", "Przepływ pary,Ciśnienie"),
        ("cp1251", "Расход пара,Температура"),
        ("cp1253", "Παροχή ατμού,Θερμοκρασία"),
        ("cp1254", "Buhar sıcaklığı,Basınç"),
        ("cp932", "蒸気流量,再熱蒸気温度"),
        ("cp949", "증기 유량,재열 증기 온도"),
        ("cp950", "主蒸汽流量,再熱蒸汽溫度"),
    ],
)
@pytest.mark.parametrize("repeats", [1, 1000])
def test_names_survive_their_encoding(read, encoding, names, repeats):
    assert list(read(f"time,{names}\n{ROWS * repeats}".encode(encoding)).tags) == names.split(",")


def test_a_rarer_code_page_is_asked_for_and_then_read(read):
    content = f"time,Расход пара,Температура °C\n{ROWS}".encode("cp866")
    assert "pass --encoding" in read(content).warnings()[0]
    assert list(read(content, encoding="cp866").tags) == ["Расход пара", "Температура °C"]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
@pytest.mark.parametrize("shift", range(3))
def test_the_encoding_is_found_when_every_row_has_such_a_name(read, encoding, shift):
    rows = "".join(f"{1648391280 + second},再热蒸汽温度,{second}\n" for second in range(1000))
    assert list(read("时间,测点,数值" + " " * 7 * shift + "\n" + rows, encoding).tags) == ["再热蒸汽温度"]


@pytest.mark.parametrize(
    "text",
    [
        "time,flow,temp\n,t/h,°C\n" + ROWS,
        "time,flow,temp\n[UTC],[t/h],[°C]\n" + ROWS,
        "time,flow [t/h],temp (°C)\n" + ROWS,
        wide("time,flow,temp", "{stamp},{flow} t/h,{temp}°C"),
        long("tag,time,value,unit", "{tag},{stamp},{value},<{tag}>").replace("<flow>", "t/h").replace("<temp>", "°C"),
    ],
)
def test_units_are_found_wherever_they_are_written(read, text):
    history = read(text)
    assert [history.tags[history.find(name)].unit for name in EXPECTED] == ["t/h", "°C"]
    assert list(contents(history).values()) == list(EXPECTED.values())


def test_each_pair_keeps_its_own_times(read):
    history = read(f"time,flow,time,lab\n{A},60.5,{C},1.5\n{B},61.5,,\n{C},62.5,,\n")
    assert contents(history) == {"flow": EXPECTED["flow"], "lab": {STAMPS[2]: 1.5}}


def test_repeated_names_are_told_apart(read):
    assert list(read(",Side A,Side B\ntime,temp,temp\n" + ROWS).tags) == ["Side A temp", "Side B temp"]
    assert list(read("time,temp,temp\n" + ROWS).tags) == ["temp", "temp #2"]


def test_a_name_that_is_guarded_against_spreadsheets_reads_back(read):
    assert list(read("time,'-dP,'B' side\n" + ROWS).tags) == ["-dP", "'B' side"]


def test_a_file_without_a_header_loses_no_row(read):
    assert list(contents(read(ROWS)).items()) == [("column 2", EXPECTED["flow"]), ("column 3", EXPECTED["temp"])]


def test_a_separator_inside_tag_names_is_not_the_files(read):
    history = read(long("time,tag,value", "{stamp},ns=2;s={tag},{value}"))
    assert list(history.tags) == ["ns=2;s=flow", "ns=2;s=temp"]


def test_rows_for_several_units_become_tags_of_each(read):
    history = read(f"time,plant,flow,temp\n{A},U1,1,2\n{A},U2,3,4\n{B},U1,5,6\n{B},U2,7,8\n")
    assert values(history) == {"U1 flow": [1, 5], "U1 temp": [2, 6], "U2 flow": [3, 7], "U2 temp": [4, 8]}


@pytest.mark.parametrize("header", ["time,Name,PV,SP", "time,mode,value,limit"])
def test_a_column_of_words_does_not_make_a_wide_table_long(read, header):
    history = read(f"{header}\n{A},AUTO,1,2\n{B},MAN,3,4\n")
    assert list(values(history).values()) == [[], [1, 3], [2, 4]]


def test_a_tag_may_be_named_by_several_columns_or_by_a_number(read):
    rows = f"{A},U1,temp,1\n{A},U2,temp,2\n{A},U1,flow,3\n{B},U1,temp,4\n{B},U2,temp,5\n"
    assert values(read("time,device,parameter,value\n" + rows)) == {
        "U1 temp": [1, 4],
        "U2 temp": [2, 5],
        "U1 flow": [3],
    }
    assert values(read(f"time,id,value\n{A},7,1\n{A},8,2\n{B},7,3\n{B},8,4\n")) == {"7": [1, 3], "8": [2, 4]}


def test_a_reading_that_looks_like_a_serial_date_stays_a_tag(read):
    assert values(read(f"time,run time\n{A},45000\n{B},45001\n")) == {"run time": [45000, 45001]}


def test_a_column_of_remarks_is_a_tag_without_readings(read):
    history = read(f'time,temp,remark\n{A},538.5,"two\nlines, quoted"\n{B},Bad,\n{C},540.5,\n')
    assert values(history) == {"temp": [538.5, 540.5], "remark": []}
    assert history.tags["temp"].bad_examples[0].line == 4


def test_the_later_of_two_readings_at_one_time_is_kept_and_reported(read):
    history = read(CLEAN + f"{C},62.5,541.5\n")
    assert values(history)["temp"] == [538.5, 539.5, 541.5]
    assert "line 5" in history.warnings()[0]


@pytest.mark.parametrize("row", [f"{B},61,5,539.5", f"{B},539.5"], ids=["long", "short"])
def test_a_row_whose_cells_have_slid_gives_no_readings(read, row):
    history = read(f"time,flow,temp\n{A},60.5,538.5\n{row}\n{C},62.5,540.5\n")
    assert values(history) == {"flow": [60.5, 62.5], "temp": [538.5, 540.5]}
    assert "line 3" in history.warnings()[-1]


def test_empty_last_cells_may_be_left_out(read):
    assert values(read(f"time,flow,lab\n{A},60.5\n{B},61.5,7\n{C},62.5\n")) == {"flow": [60.5, 61.5, 62.5], "lab": [7]}


@pytest.mark.parametrize("line", [2, 3, 4])
def test_a_row_with_a_damaged_time_is_reported(read, line):
    history = read(CLEAN.replace((A, B, C)[line - 2], "#####"))
    assert [len(series) for series in values(history).values()] == [2, 2]
    assert f"line {line}" in history.warnings()[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("time,flow,temp\n", "no rows with a time"),
        ("flow,temp\n60.5,538.5\n61.5,539.5\n", "no rows with a time"),
        ("pa_flow,temp\n47202.9,538.5\n47203.1,539.5\n", "no rows with a time"),
        (wide("time,flow,temp", "{clock},{flow},{temp}"), "no rows with a time"),
        (wide("time,flow,temp", "{stamp},Bad,Bad"), "no good reading.*line 2"),
        (CLEAN.replace(".", ","), "line 2 has more values than the header"),
        (CLEAN + "time,temp,flow\n2022-03-27 14:31,541.5,63.5\n", "line 5 begins another table"),
        (f"Tag: flow\nTime,Value\n{A},1\n\nTag: temp\nTime,Value\n{B},2\n", "line 6 begins another table"),
        (f"Tag,Time,Value,Tag,Time,Value\nflow,{A},1,temp,{B},2\n", "several sets of tag and value"),
        (CLEAN.replace("60.5", '"60.5'), "line 2 opens a quote"),
        ("time,temp\n" + "".join(f"{A},{value}\n" for value in range(30)), "same time.*line 2 and line 3"),
        (CLEAN + "," * 30_000, "limit is 20,000"),
        (CLEAN + "x" * 2**21, "line 5 is longer than the limit"),
        (b"\x1f\x8b\x08\x00", "cannot be unpacked"),
        (b"PK\x03\x04 cut short", "cannot be unpacked"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "neither text nor a workbook"),
    ],
    ids=lambda value: repr(value[:40]),
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)
