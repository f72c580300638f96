import pytest

from softsensor.daemon.compiler import warm_up
from tests.daemon.rig import Client, ProcessDaemon, ThreadDaemon


@pytest.fixture
def connect():
    """Makes clients of a broker, and closes them after the test."""
    clients = []

    def make(broker, **options):
        clients.append(Client(broker.port, **options))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest.fixture
def client(mosquitto, connect):
    return connect(mosquitto)


def _daemon_factory(kind, folder):
    daemons = []

    def make(text, name="daemon"):
        daemons.append(kind(folder, text, name))
        return daemons[-1]

    yield make
    for daemon in daemons:
        daemon.stop()


@pytest.fixture(scope="session")
def compiled_sensor():
    warm_up()


@pytest.fixture
def thread_daemon(tmp_path, compiled_sensor, monkeypatch):
    """Makes daemons from the text of a configuration, and stops them after the test. They share one warm-up."""
    monkeypatch.setattr("softsensor.daemon.service.load_compiled_code", lambda: None)
    monkeypatch.setattr("softsensor.daemon.mqtt.client._LONGEST_RETRY_S", 0.2)
    yield from _daemon_factory(ThreadDaemon, tmp_path)


@pytest.fixture
def process_daemon(tmp_path):
    yield from _daemon_factory(ProcessDaemon, tmp_path)


@pytest.fixture
def frequent_checkpoints(monkeypatch):
    monkeypatch.setattr("softsensor.daemon.sensors.checkpointer.CHECKPOINT_TICKS", 30)
