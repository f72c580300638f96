"""Which of several daemons runs a sensor."""

import hashlib
import re
from dataclasses import dataclass

# Placing a sensor takes one hash for each shard.
MAX_SHARDS = 1000


@dataclass(frozen=True)
class Shard:
    index: int  # from 0, like a StatefulSet's ordinal
    count: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text.strip())
        if not match or not int(match[1]) < int(match[2]) <= MAX_SHARDS:
            raise ValueError(f"write I/N, such as 0/3, with I from 0 to N-1 and N at most {MAX_SHARDS}")
        return cls(int(match[1]), int(match[2]))

    def owns(self, sensor: str) -> bool:
        return shard_of(sensor, self.count) == self.index

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"


def shard_of(sensor: str, count: int) -> int:
    """Rendezvous hashing: a further shard takes its share from the others, and no other sensor moves.

    Stored states lie where this put them, so it must give the same answers in every release.
    """
    return max(range(count), key=lambda index: hashlib.sha256(f"{index}/{sensor}".encode()).digest())
