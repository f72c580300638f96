"""A daemon's sensors and storage without a broker."""

from softsensor.config import parse_config
from softsensor.daemon.counters import Counters
from softsensor.daemon.sensors.fleet import Fleet
from softsensor.storage.database import Database
from softsensor.storage.folder import StateFolder
from tests.daemon.rig import config_text


class Workbench:
    """Starts like a daemon on a state folder. `delivered` are the messages that a broker would have got."""

    def __init__(self, path, text=None, shard=None):
        self.folder = StateFolder(path)
        self.folder.sensors.mkdir(parents=True, exist_ok=True)
        self.database = Database(self.folder.journal)
        self.counters = Counters()
        self.fleet = Fleet(
            parse_config(text or config_text(), path.parent), self.folder, self.database, shard, self.counters
        )
        self.fleet.start()
        self.delivered = []

    def process(self, inputs, per_batch=10, deliver=True):
        """Gives the inputs to every sensor, in the daemon's order of work."""
        for first in range(0, len(inputs), per_batch):
            batch = {name: list(inputs[first : first + per_batch]) for name in self.fleet.runners}
            self.fleet.feed(self.fleet.store(batch), batch)
            if deliver:
                self.deliver()
            self.maintain()
        if deliver:
            self.deliver()
        return self

    def maintain(self):
        self.fleet.plan_maintenance()
        while self.fleet.has_maintenance:
            self.fleet.maintain_step()
        return self

    def deliver(self):
        while self.fleet.outbox:
            serial, message = next(self.fleet.outbox.front())
            self.delivered.append((message.topic, message.payload))
            self.fleet.outbox.remove(serial)
        return self.delivered

    def checkpoint_files(self, sensor="reheat"):
        return sorted((self.folder.sensors / sensor).glob("*.state"))

    def crash(self):
        self.database.close()
        return self

    def stop(self):
        self.fleet.close()
        return self.crash()


def without_repeats(*message_lists):
    return list(dict.fromkeys(message for messages in message_lists for message in messages))
