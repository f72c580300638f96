import pytest

from softsensor.config.web import WebConfig
from softsensor.daemon.web import WebServer


@pytest.fixture
def serve():
    """Starts a server for a live status, on a free port unless told otherwise."""
    servers = []

    def start(live, **settings):
        servers.append(WebServer(WebConfig(**{"port": 0} | settings), live))
        servers[-1].start()
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
