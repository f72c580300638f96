import time

import pytest

from softsensor.daemon.web.status import Feed, LiveStatus, feed_of
from tests.daemon.web.statuses import (
    live_status,
    minutes_ago,
    notice_of_silence,
    sensor_config,
    started_status,
    view,
)


@pytest.mark.parametrize(("minutes", "feed"), [(0, Feed.LIVE), (180, Feed.BEHIND), (-120, Feed.AHEAD)])
def test_predictions_are_live_only_if_their_stamps_are_near_the_clock(minutes, feed):
    assert feed_of(live_status(ended_minutes_ago=minutes).sensors["reheat"])[0] is feed


@pytest.mark.parametrize(
    ("minutes", "at_first", "later"),
    [(None, Feed.WAITING, Feed.ABSENT), (0, Feed.WAITING, Feed.STALE), (18, Feed.STALE, Feed.STALE)],
)
def test_a_start_with_a_dead_feed_never_looks_live(minutes, at_first, later):
    last_ms = None if minutes is None else minutes_ago(minutes)
    noticed, unnoticed = (started_status(last_ms=last_ms).sensors["reheat"] for _ in range(2))
    assert feed_of(noticed)[0] is at_first
    noticed.add(notice_of_silence("reheat", last_ms or minutes_ago(0)))
    unnoticed.started_at_s = time.monotonic() - 600
    assert (feed_of(noticed)[0], feed_of(unnoticed)[0], noticed.predictions) == (later, later, 0)


def test_only_running_sensors_that_changed_are_asked_for_their_view():
    live, asked = LiveStatus(map(sensor_config, "abc")), []
    live.record("a", [])
    live.record("b", [])
    live.fail("b", "it broke")
    for _ in range(5):
        live.heartbeat(lambda name: asked.append(name) or view(name, 0))
    assert asked == ["a"]
