"""Puts the daemon together, runs it, and takes it apart."""

import gc
import logging
import os
import signal
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from msgspec.structs import replace

from softsensor.config import Config
from softsensor.daemon.clock import Waker
from softsensor.daemon.compiler import load_compiled_code
from softsensor.daemon.control.handler import CommandHandler
from softsensor.daemon.control.server import ControlServer
from softsensor.daemon.counters import Counters
from softsensor.daemon.intake.batcher import Batcher
from softsensor.daemon.intake.intake import REMEMBERED_RECEIPTS, Intake
from softsensor.daemon.intake.router import Router
from softsensor.daemon.intake.sources import Sources, SourceStore
from softsensor.daemon.loop import Loop
from softsensor.daemon.memory import map_large_buffers, release_freed_memory
from softsensor.daemon.mqtt.auth import check_credentials
from softsensor.daemon.mqtt.session import Session, Subscriptions
from softsensor.daemon.reporter import Reporter, StatusMessages
from softsensor.daemon.sensors.fleet import Fleet, sensors_of
from softsensor.daemon.sensors.timers import Timers
from softsensor.daemon.shards import Shard
from softsensor.daemon.systemd import Systemd
from softsensor.daemon.web import WebServer
from softsensor.daemon.web.status import LiveStatus
from softsensor.errors import UserError
from softsensor.events import Output
from softsensor.payloads.decoding import COUNTERS as DECODER_COUNTERS
from softsensor.payloads.optional import OptionalNotices
from softsensor.storage.database import Database, explained_failures
from softsensor.storage.folder import StateFolder

log = logging.getLogger(__name__)


class Service:
    def __init__(self, config: Config, state: Path, shard: Shard | None = None) -> None:
        if not config.sources:
            raise UserError("the configuration has no source of readings: add a [[source]] table with its topic")
        check_credentials(config.mqtt)
        self._config = config
        self._folder = StateFolder(state)
        self._shard = shard
        self._sensors = sensors_of(shard, config)
        self._published_sensors = [sensor for sensor in self._sensors if sensor.shadow_of is None]
        self._systemd = Systemd()
        self._counters = Counters()
        self._stopping = False
        self._waker = Waker()

    def run(self, owns_process: bool = False) -> None:
        """Returns after `stop`. If it owns the process, SIGTERM and SIGINT stop it."""
        if owns_process:
            # While it starts, ending at once is as safe as any kill. As a container's first process it must ask to.
            signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
        with (
            closing(self._waker),
            self._folder.locked(),
            explained_failures(self._folder.journal),
            ExitStack() as stack,
        ):
            # The probes answer while we compile.
            live = LiveStatus(self._sensors)
            web = WebServer(self._config.web, live)
            web.start()
            stack.callback(web.stop)
            if self._sensors:
                load_compiled_code()
            loop = self._assemble(stack, live, web.url)
            if owns_process:
                self._settle_in()
            self._systemd.ready()
            while not self._stopping:
                loop.turn()
            self._systemd.stopping()
            loop.finish()
        log.info("stopped")

    def stop(self) -> None:
        """Safe from any thread and from a signal handler."""
        self._stopping = True
        self._waker.wake()

    def _settle_in(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stop())
        # numba's many objects never die, and scanning them would pause the stream.
        gc.freeze()
        map_large_buffers()
        release_freed_memory()

    def _assemble(self, stack: ExitStack, live: LiveStatus, page: str | None) -> Loop:
        config, counters, client_id = self._config, self._counters, self._client_id()
        database = stack.enter_context(closing(Database(self._folder.journal)))
        fleet = Fleet(config, self._folder, database, self._shard, counters)
        fleet.start()

        commands = CommandHandler(fleet, self._folder.command_log, config.mqtt.allow_commands)
        views = [view for runner in fleet.runners.values() if not runner.is_behind and (view := runner.view())]
        router = Router(self._sensors, {view.name: view.time_ms for view in views}, counters)
        batcher = Batcher(fleet.next_tick_ms)
        sources = Sources(config.sources, router.tags)
        store = SourceStore(database, sources)
        intake = Intake(sources, store, router, batcher, commands, counters)
        intake.expect_repeats(fleet.journal.latest_receipts(REMEMBERED_RECEIPTS))
        intake.withdraw_values()

        stale = store.replace_subscriptions([*sources.subscriptions, *commands.topics])
        subscriptions = Subscriptions(sources.subscriptions, commands.topics, stale)
        session = Session(config.mqtt, client_id, subscriptions, fleet.outbox, counters)
        stack.callback(session.abandon)

        def totals() -> dict[str, int]:
            of_decoders = dict.fromkeys(DECODER_COUNTERS, 0) | sources.counters
            return {**counters.counts, "dropped_outputs": fleet.outbox.dropped, **of_decoders}

        status = StatusMessages(client_id, self._shard, page, fleet.runners)
        notices = OptionalNotices(config.outputs, self._published_sensors, client_id)
        forward = self._open_sparkplug(stack, client_id)
        reporter = Reporter(fleet, session, status, notices, live, self._systemd, totals, forward)
        control = stack.enter_context(closing(ControlServer(self._folder.control_socket, self._waker.wake)))
        timers = Timers(fleet.runners, config.daemon.silence)
        return Loop(session, intake, batcher, fleet, timers, control, commands, reporter, self._waker)

    def _client_id(self) -> str:
        configured = self._config.mqtt.client_id
        return self._folder.client_id() if configured is None else self._for_shard(configured)

    def _for_shard(self, name: str) -> str:
        return name if self._shard is None else f"{name}-{self._shard.index}"

    def _open_sparkplug(self, stack: ExitStack, client_id: str) -> Callable[[Output], None]:
        if self._config.sparkplug is None or not self._published_sensors:
            return lambda _: None
        from softsensor.daemon.mqtt.sparkplug import SparkplugOutput  # protobuf costs start-up time and memory

        node = replace(self._config.sparkplug, node=self._for_shard(self._config.sparkplug.node))
        config = replace(self._config, sensors=tuple(self._published_sensors), sparkplug=node)
        return stack.enter_context(closing(SparkplugOutput(config, client_id))).publish
