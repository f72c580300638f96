import re
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from softsensor.daemon.web import api
from softsensor.daemon.web.status import Health
from softsensor.events import AlarmKind, AlarmState
from softsensor.times import MINUTE_MS
from tests.browser.looking import (
    LAPTOP,
    PHONE,
    TABLET,
    boxes,
    broken_words,
    cut_off,
    drag,
    in_both_browsers,
    pixels,
    read_out,
    shown,
    text,
    texts,
    wait_for_text,
)
from tests.daemon.web.statuses import (
    HOSTILE_TAG,
    alarm,
    give_record,
    live_status,
    minutes_ago,
    notice_of_silence,
    prediction,
    started_status,
)
from tests.mosquitto import wait_for

LONG_TAG = "UNIT2.BOILER/reheater_outlet_steam_temperature_side_a"


def local(time_ms):
    return datetime.fromtimestamp(time_ms / 1000, UTC).replace(tzinfo=None) + timedelta(hours=5.5)


@in_both_browsers
def test_a_sensor_shows_its_forecast_with_the_reasons_and_its_alarm_as_text(page, serve):
    page.goto(serve(live_status(alarms=[alarm("reheat", minutes_ago(3))])).url)
    wait_for_text(page, "#pulse", "Live")
    assert "In 5 min 570.2°C 90%: 568.1 to 572.3" in text(page, "#figures").replace(" °C", "°C")
    assert "from baseline" in text(page, ".figure") and text(page, "#clock").endswith("UTC+5:30")
    assert texts(page, ".part .number") == ["+0.5", "+5.0", "−1.3", "+4.2"]
    assert re.fullmatch("Its own past <img .* All the rest Predicted change", text(page, ".part > :first-child"))
    for words in ("<img src=x", "It <b>moved</b> (since 2026-01-05 15:30)", "Size5.25", "control acknowledge"):
        assert words in text(page, ".alarm")
    assert page.evaluate("() => [...document.querySelectorAll('.facts')].every((x) => x.scrollWidth <= x.clientWidth)")
    assert "load Stale 480.0 MW 107 min" in text(page, "#tags") and "75% less" in text(page, "#scores")
    assert texts(page, "img, .alarm b") == []


@in_both_browsers
def test_weeks_of_the_record_can_be_read_and_the_log_leads_into_them(page, serve, tmp_path, monkeypatch):
    monkeypatch.setattr(api, "WORK_PER_ANSWER_S", 0.005)
    live = live_status()
    raised_ms = live.sensors["reheat"].view.time_ms - 15_000 * MINUTE_MS
    events = [
        replace(alarm("reheat", raised_ms + minutes * MINUTE_MS, AlarmState(state), "load", what=what), evidence={})
        for minutes, state, what in ((0, "raised", "By 2"), (60, "raised", "By 9"), (5000, "cleared", "By 1"))
    ]
    record = give_record(live, tmp_path, 21 * 1440, events)
    page.goto(serve(live).url)
    wait_for(lambda: pixels(page, "predicted") and pixels(page, "beside", plot="beside"), "the trend")
    assert shown(page)[1] == local(record.time_ms[-1] + 5 * MINUTE_MS)

    def rows(times):
        first, last = ((one - local(record.time_ms[0])) // timedelta(minutes=1) for one in times)
        return slice(first, last + 1)

    page.click("[title='Show all']")
    wait_for(lambda: shown(page)[0] == local(record.time_ms[0]), "the whole record")
    for share in (0.05, 0.5, 0.95):
        times, values = read_out(page, share)
        assert values["measured"] == [record.measured[rows(times)].min(), record.measured[rows(times)].max()]
    drag(page, 0.1, 0.2)
    wait_for(lambda: timedelta(days=2) < shown(page)[1] - shown(page)[0] < timedelta(days=2.2), "a tenth of it")

    assert f"{local(raised_ms):%F %R} Sensor drift: load, for 3.5 d By 2" in text(page, "#log")
    assert f"Raised again {local(raised_ms + 60 * MINUTE_MS):%F %R}: By 9" in text(page, "#log")
    page.click("#log button")
    wait_for(lambda: shown(page)[0] == local(raised_ms - 45 * MINUTE_MS), "the alarm's beginning")
    assert pixels(page, "sensor_drift", 0.3, 1) > 0 == pixels(page, "sensor_drift", 0, 0.15)
    times, values = read_out(page)
    row = rows(times).start
    assert values["beside"] == [record.departure[row]]
    assert values["predicted"] == pytest.approx([record.published[row - 5, 1, 0]])
    page.evaluate("() => { beside.value = 'load'; beside.dispatchEvent(new Event('change')); }")
    wait_for(lambda: read_out(page)[1]["beside"] == [record.readings[row, 1]], "the load beside the target")


def test_the_chart_follows_new_ticks_until_it_is_moved(page, serve, tmp_path):
    live = live_status(ended_minutes_ago=2)
    give_record(live, tmp_path, 600, [alarm("reheat", minutes_ago(60))])
    page.goto(serve(live).url)
    end, last_ms = shown(page)[1], live.sensors["reheat"].latest.time_ms
    link = page.query_selector("#log button")
    live.record("reheat", [prediction("reheat", last_ms + MINUTE_MS), alarm("reheat", last_ms)])
    wait_for(lambda: shown(page)[1] == end + timedelta(minutes=1), "the next tick")
    assert link.evaluate("(link) => link.isConnected"), "reading the log again takes no link from under the pointer"
    page.click("[title=Earlier]")
    wait_for(lambda: shown(page)[1] < end, "an earlier view")
    earlier = shown(page)
    live.record("reheat", [prediction("reheat", last_ms + 2 * MINUTE_MS, 599.0)])
    wait_for_text(page, "#figures", "599.0")
    assert shown(page) == earlier


@in_both_browsers
def test_four_alarms_can_be_read_on_a_laptop_and_come_first_on_a_phone(page, serve):
    what = "has moved by +5.25 °C from what the inputs imply; cannot tell a drifting instrument from a changed plant"
    states = (AlarmState.SHELVED, AlarmState.ACKNOWLEDGED, AlarmState.RAISED, AlarmState.RAISED)
    alarms = [
        alarm("reheat", minutes_ago(age), state, tag, AlarmKind.PROCESS_DRIFT, f"{tag} {what}")
        for age, (state, tag) in enumerate(zip(states, ("load", "o2", "spray_flow", LONG_TAG), strict=True))
    ]
    live = live_status(alarms=alarms)
    tags = live.sensors["reheat"].view.tags
    tags[2] = replace(tags[2], name=LONG_TAG)
    page.set_viewport_size(LAPTOP)
    page.goto(serve(live).url)
    shown(page)
    assert texts(page, ".alarm .chip") == ["New", "New", "Acknowledged", "Shelved"]
    assert all(box["bottom"] <= LAPTOP["height"] for box in boxes(page, ".alarm > p, .area"))

    page.click(".alarm summary")
    live.record("reheat", [prediction("reheat", minutes_ago(0), 599.0)])
    wait_for_text(page, "#figures", "599.0")
    assert len(texts(page, "details[open]")) == 1, "what was unfolded stays so"
    for size in (TABLET, PHONE):
        page.set_viewport_size(size)
        wait_for(lambda: boxes(page, "canvas")[0]["right"] < size["width"], "the chart to shrink")  # noqa: B023
        assert boxes(page, "#alarms")[0]["bottom"] < boxes(page, "#trend")[0]["top"]
        assert cut_off(page) == broken_words(page, "h3 bdi, .tag bdi, .reading") == []


def test_it_says_when_its_figures_are_not_current(page, serve):
    live = live_status(ended_minutes_ago=180)
    server = serve(live)
    banner, pulse, status = page.get_by_role("alert"), page.locator("#pulse"), live.sensors["reheat"]
    page.clock.install()
    page.goto(server.url)

    def then(locator, words):
        page.clock.fast_forward(1000)
        expect(locator).to_contain_text(words)

    then(pulse, "3 h behind the clock")
    live.record("reheat", [prediction("reheat", minutes_ago(-121))])
    then(banner, "stamped 2 h in the future")
    status.predicted_at_s = time.monotonic() - 600
    then(banner, "No new data for 10 min")
    expect(page.locator(".reading").first).to_have_css("text-decoration-line", "line-through")
    live.fail("reheat", "its state is damaged")
    then(banner, "This sensor has stopped: its state is damaged")
    live.health = Health(ready=False, problem="the connection was lost")
    then(banner, "not ready: the connection was lost")

    port = urlsplit(server.url).port
    server.stop()
    page.clock.fast_forward(6000)
    then(banner, "The daemon has not answered")
    restarted = started_status()
    serve(restarted, port=port)
    then(pulse, "Waiting for readings")
    expect(banner).to_be_hidden()
    restarted.record("reheat", [notice_of_silence("reheat", minutes_ago(0))])
    then(banner, "No reading has ever arrived")


def test_after_a_restart_with_a_dead_feed_old_readings_are_called_old(page, serve, tmp_path):
    live = started_status(last_ms=minutes_ago(18))
    give_record(live, tmp_path, 100)
    vars(live.sensors["reheat"].loaded).update(kept=["facts"], rebuilt={"model": "inputs changed"}, relearning=0.4)
    page.goto(serve(live).url)
    wait_for_text(page, "#banner", "No new data for 1")
    assert re.match(r"temp Old 566.0 °C 1[89] min", text(page, ".tag"))
    assert "40% done. Its model had to be learned again: inputs changed." in text(page, "#relearning")
    assert "started from its checkpoint, and kept its record" in text(page, "#origin")
    wait_for(lambda: pixels(page, "measured"), "the trend from before the restart")


def test_a_record_that_cannot_be_read_is_named_beside_live_figures(page, serve, tmp_path):
    live = live_status()
    give_record(live, tmp_path, 600)
    page.goto(serve(live).url)
    before = shown(page)
    (tmp_path / "record.db").write_bytes(b"x" * 5000)
    page.click("[title=Earlier]")
    wait_for_text(page, "#trouble", "record.db is damaged")
    assert (text(page, "#pulse"), shown(page)) == ("Live", before)


def test_among_200_sensors_new_alarms_come_first_and_no_false_reading_stands_alone(page, serve):
    alarms = [
        alarm("unit1", 0, AlarmState.SHELVED),
        alarm("unit2", 0, AlarmState.ACKNOWLEDGED),
        alarm("unit150", 0, tag="temp"),
    ]
    live = live_status([f"unit{index}" for index in range(200)], alarms)
    live.sensors["unit0"].config = replace(live.sensors["unit0"].config, shadow_of="unit1")
    page.goto(serve(live).url)
    expect(page.locator(".tile")).to_have_count(200)
    assert [" ".join(tile.replace("°C", "").split()) for tile in texts(page, ".tile")[:4]] == [
        "unit150 565.5 estimate; reading 566.0 distrusted 1 new alarm",
        "unit2 566.0 1 acknowledged alarm",
        "unit1 566.0 1 shelved alarm",
        "unit0 shadow of unit1 566.0 Good",
    ]
    expect(page.locator("#subtitle")).to_have_text("200 sensors, 2 in need of attention")
    page.get_by_role("searchbox").fill("UNIT77")
    page.locator(".tile").click()
    expect(page.locator("h1")).to_have_text("unit77")
    expect(page.locator("#beside option")).to_have_count(3)
    assert page.locator("#beside option").last.get_attribute("value") == HOSTILE_TAG
    page.get_by_role("link", name="All 200 sensors").click()
    expect(page.locator(".tile")).to_be_visible()
