"""Counts what goes wrong, and logs it without letting a flood of it fill the disk."""

import logging
import math
import time
from collections import Counter

log = logging.getLogger(__name__)

# All stand at zero from the start: Prometheus sees no increase in a counter that first appears above zero.
COUNTERS = (
    *("messages", "bad_messages", "retained", "redelivered", "unmapped", "gaps", "refused_commands"),
    *("published", "abridged_outputs", "refused_publishes"),
    *("disconnections", "lost_sessions", "failed_checkpoints"),
)
# A fault that lasts then logs 1,440 lines a day.
_QUIET_S = 60.0


class Counters:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter(dict.fromkeys(COUNTERS, 0))
        self._logged_at: dict[str, float] = {}

    def count(self, name: str, complaint: str, *details: object) -> None:
        self.counts[name] += 1
        self.warn(name, f"{complaint} (%s: %d)", *details, name, self.counts[name])

    def warn(self, name: str, complaint: str, *details: object) -> None:
        """At most once a minute for each name."""
        now = time.monotonic()
        if now - self._logged_at.get(name, -math.inf) >= _QUIET_S:
            self._logged_at[name] = now
            log.warning(complaint, *details)
