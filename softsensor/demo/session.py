"""Runs the demo: broker, daemon and simulated gateway, from start to clean-up."""

import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from softsensor.config.daemon import MqttConfig
from softsensor.demo.broker import embedded_broker
from softsensor.demo.child import DaemonProcess
from softsensor.demo.feed import Gateway
from softsensor.demo.story import END_ROW, LIVE_ROW, SENSOR, TOPIC, config_text, simulate_story
from softsensor.demo.transcript import Transcript
from softsensor.demo.views import View
from softsensor.payloads.topics import TOPIC_ROOT

# The watched part takes what compiling and learning have left of the minute, within these bounds.
_TOTAL_S = 55.0
_SHORTEST_LIVE_S, _LONGEST_LIVE_S = 8.0, 25.0
# Readings that may await their prediction. More would only queue in the broker, ahead of the picture.
_MOST_ROWS_AHEAD = 100
_POLL_S = 0.02
# These only end a demo that has hung.
_START_PATIENCE_S, _ANSWER_PATIENCE_S = 600.0, 120.0


def run_demo(view: View, seed: int, speed: float | None) -> Transcript:
    """`speed` is how many times faster than real time the watched part runs."""
    began_s = time.monotonic()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="softsensor-demo-")))
        url = stack.enter_context(embedded_broker())
        # The daemon starts first, so that it compiles while the simulator does.
        daemon = stack.enter_context(closing(DaemonProcess(folder, config_text(url))))
        heard = Transcript(simulate_story(seed))
        broker = MqttConfig(url, protocol="3.1.1")
        gateway = stack.enter_context(closing(Gateway(broker, TOPIC, [f"{TOPIC_ROOT}/{SENSOR}/#"])))
        gateway.connect(_ANSWER_PATIENCE_S)

        player = _Player(daemon, gateway, heard, view)
        player.wait_until(lambda: heard.online, _START_PATIENCE_S)
        player.play(until_row=LIVE_ROW, row_s=0.0)
        live_s = min(max(began_s + _TOTAL_S - time.monotonic(), _SHORTEST_LIVE_S), _LONGEST_LIVE_S)
        player.play(until_row=END_ROW, row_s=live_s / (END_ROW - LIVE_ROW) if speed is None else 60 / speed)
    return heard


class _Player:
    def __init__(self, daemon: DaemonProcess, gateway: Gateway, heard: Transcript, view: View) -> None:
        self._daemon, self._gateway, self._heard, self._view = daemon, gateway, heard, view
        self._readings = heard.run.readings()
        self._sent = 0

    def play(self, until_row: int, row_s: float) -> None:
        began_s = time.monotonic()
        for count in range(until_row - self._sent):
            while time.monotonic() < began_s + count * row_s:
                self._listen()
            self.wait_until(partial(self._has_answered, self._sent - _MOST_ROWS_AHEAD))
            self._gateway.send(next(self._readings))
            self._sent += 1
        self.wait_until(partial(self._has_answered, until_row))

    def wait_until(self, condition: Callable[[], bool], patience_s: float = _ANSWER_PATIENCE_S) -> None:
        give_up_s = time.monotonic() + patience_s
        while not condition():
            if time.monotonic() > give_up_s:
                raise self._daemon.failure(f"did not answer for {patience_s:.0f} s")
            self._listen()

    def _has_answered(self, rows: int) -> bool:
        return self._heard.rows >= rows

    def _listen(self) -> None:
        self._daemon.check_alive()
        for message in self._gateway.poll(_POLL_S):
            self._heard.hear(message.topic, message.payload)
        self._view.show(self._heard)
