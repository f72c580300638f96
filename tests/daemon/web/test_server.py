import contextlib
import http.client
import json
import select
import socket
import threading
import time
from urllib.parse import quote, urlencode, urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

from softsensor.config import parse_config
from softsensor.daemon.web import api
from softsensor.daemon.web import status as status_module
from softsensor.daemon.web.server import LIMITS, MOST_CONNECTIONS, HttpServer
from softsensor.daemon.web.status import Health
from softsensor.errors import UserError
from tests.daemon.web.statuses import alarm, give_record, live_status
from tests.mosquitto import wait_for


def request(server, path, method="GET", **headers):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


def test_metrics_parse_and_carry_the_live_values(serve):
    text = request(serve(live_status(["a", "b"], [alarm("b", 0)])), "/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def value(name, **labels):
        (found,) = [each.value for each in samples if (each.name, each.labels) == (f"softsensor_{name}", labels)]
        return found

    assert (value("ready"), value("messages_total"), value("outbox_messages")) == (1, 12, 2)
    bounds = [value(f"predicted{end}", sensor="a", horizon_s="300") for end in ("_lower", "", "_upper")]
    assert (bounds, value("departure", sensor="a")) == ([568.1, 570.2, 572.3], 1.25)
    assert [value("unacknowledged_alarms", sensor=name) for name in "ab"] == [0, 1]
    assert value("no_change_rmse", sensor="a", horizon_s="300") == 4
    assert [value("active_alarms", sensor=name, kind="sensor_drift") for name in "ab"] == [0, 1]
    assert [value("unusable_tags", sensor=name) for name in "ab"] == [1, 2]
    assert value("sensor_events_total", sensor="b", event="late_readings") == 3


def test_a_lost_broker_fails_readiness_and_only_a_stall_fails_health(serve, monkeypatch):
    live = live_status()
    server = serve(live)

    def probes():
        return [request(server, path).status for path in ("/healthz", "/readyz")]

    assert probes() == [200, 200]
    live.health = Health(ready=False, problem="connection refused")
    assert probes() == [200, 503]
    live.health = Health(ready=True)
    live.heartbeat(lambda name: live.sensors[name].view)
    monkeypatch.setattr(status_module, "STALLED_AFTER_S", 0)
    assert probes() == [503, 503]


def test_a_foreign_host_name_gets_nothing_but_the_probes(serve):
    server = serve(live_status(), allowed_hosts=("Edge1.example",))
    for host in ("localhost:9570", "127.0.0.1", "[::1]:80", "edge1.example:9570"):
        assert request(server, "/api/sensors", Host=host).status == 200
    for host in ("rebound.example", "127.0.0.1.rebound.example", "localhost.rebound.example", ""):
        for path in ("/", "/metrics", "/api/sensors/reheat"):
            assert request(server, path, Host=host).status == 421
        assert request(server, "/healthz", Host=host).text == "ok\n"


def test_it_is_read_only_and_serves_only_its_own_files(serve):
    server = serve(live_status(["überhitzer"]))
    assert [request(server, "/", method).status for method in ("HEAD", "POST", "PUT", "DELETE")] == [200, 501, 501, 501]
    for path in ("/../site.py", "/%2e%2e/site.py", "/uplot/../__init__.py", "/api/sensors/other"):
        assert request(server, path).status == 404
    assert json.loads(request(server, quote("/api/sensors/überhitzer")).text)["measured"] == 566
    assert "default-src 'none'" in request(server, "/").getheader("Content-Security-Policy")


def test_an_oversized_request_is_refused_and_the_next_is_served(serve):
    server = serve(live_status())
    assert request(server, "/readyz", Cookie="x" * 20_000).status == 200
    with contextlib.suppress(ConnectionError):  # if it hangs up before the client has finished
        assert request(server, "/readyz", Cookie="x" * 40_000).status == 431
    assert request(server, "/readyz").status == 200


def test_daemons_with_default_settings_each_get_a_loopback_port(serve):
    servers = {name: serve(live_status([name]), port=None) for name in "abc"}
    for name, server in servers.items():
        assert urlsplit(server.url).hostname == "127.0.0.1"
        assert json.loads(request(server, "/api/sensors").text)["sensors"][0]["name"] == name


def test_a_taken_port_is_logged_and_is_no_error(serve, caplog):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert serve(live_status(), port=taken.getsockname()[1]).url is None
    assert "already in use" in caplog.text
    assert serve(live_status(), enabled=False).url is None


def test_idle_clients_neither_pile_up_threads_nor_lock_out_a_probe(serve):
    threads = set(threading.enumerate())
    server = serve(live_status())
    with contextlib.ExitStack() as idle:
        for _ in range(100):
            client = idle.enter_context(socket.create_connection(("127.0.0.1", urlsplit(server.url).port)))
            client.sendall(b"GET /metrics HTTP/1.1\r\nHost: local")
        assert request(server, "/healthz").status == 200
        assert len(set(threading.enumerate()) - threads) == 2 + LIMITS["threads"]
        server.stop()
        wait_for(lambda: set(threading.enumerate()) <= threads, "every thread to end")


def test_more_busy_clients_than_there_are_connections_lock_out_no_probe(serve, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(api, "detail", lambda _: released.wait() and b"{}")
    monkeypatch.setattr("softsensor.daemon.web.server._REST_S", 0)
    server = serve(live_status())
    with contextlib.ExitStack() as busy:
        busy.callback(released.set)
        for _ in range(MOST_CONNECTIONS + 50):
            client = busy.enter_context(socket.create_connection(("127.0.0.1", urlsplit(server.url).port)))
            client.sendall(b"GET /api/sensors/reheat HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert [request(server, path).status for path in ("/healthz", "/readyz")] == [200, 200]
    assert request(server, "/api/sensors").status == 200


def test_a_client_that_connects_just_as_a_silent_one_is_dropped_is_answered(monkeypatch):
    def application(_request, start_response):
        start_response("200 OK", [])
        return [b""]

    listener = socket.create_server(("127.0.0.1", 0))
    with (
        contextlib.closing(HttpServer(application, listener)) as server,
        socket.create_connection(listener.getsockname()) as silent,
    ):
        server.poll(60)
        later = time.time() + 2 * LIMITS["channel_timeout"]
        monkeypatch.setattr(time, "time", lambda: later)
        with socket.create_connection(listener.getsockname()) as client:
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            wait_for(lambda: server.poll(0) or select.select([client], [], [], 0)[0], "an answer")
            assert (client.recv(15), silent.recv(1)) == (b"HTTP/1.0 200 OK", b"")


def test_a_long_record_is_read_a_little_at_a_time(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(api, "WORK_PER_ANSWER_S", 0)
    live = live_status()
    record, server = give_record(live, tmp_path, 5000), serve(live)
    query, answers = {"start_ms": record.time_ms[0], "width_ms": 10**9, "count": 1, "horizon_ms": 0}, []
    while not answers or answers[-1]["next_ms"]:
        response = request(server, "/api/sensors/reheat/trend?" + urlencode(query))
        if response.status != 429:
            answers.append(json.loads(response.text))
            query["next_ms"] = answers[-1]["next_ms"]
    assert len(answers) > 3
    assert max(one["series"]["measured"]["high"][0] or 0 for one in answers) == record.measured.max()


@pytest.mark.parametrize("change", [{"count": 2001}, {"width_ms": 0}, {"start_ms": 10**20}, {"count": "x"}, {"y": 1}])
def test_a_trend_beyond_the_limits_is_refused_by_name(serve, change):
    query = {"start_ms": 0, "width_ms": 1, "count": 1, "horizon_ms": 0} | change
    response = request(serve(live_status()), "/api/sensors/reheat/trend?" + urlencode(query))
    assert response.status == 400 and next(iter(change)) in response.text


def test_a_damaged_record_is_named_and_the_figures_are_still_served(serve, tmp_path):
    live = live_status()
    give_record(live, tmp_path, 10)
    (tmp_path / "record.db").write_bytes(b"x" * 5000)
    server = serve(live)
    assert "record.db is damaged" in request(server, "/api/sensors/reheat/log").text
    assert request(server, "/api/sensors/reheat").status == 200


@pytest.mark.parametrize("setting", ['host = ""', "port = 70000", 'allowed_hosts = ["http://edge1:80"]'])
def test_a_bad_setting_names_its_key(setting):
    with pytest.raises(UserError, match=f"web: {setting.split()[0]}"):
        parse_config(f'[web]\n{setting}\n[[sensor]]\nname = "a"\ntarget = "t"\ninputs = ["x"]')
