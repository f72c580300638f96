"""`[[sensor]]`: one target, its inputs and their timing."""

import difflib
import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec.structs import asdict

from softsensor.config.alarms import AlarmConfig
from softsensor.config.derived import Formula, parse_formula
from softsensor.config.model import ModelConfig
from softsensor.config.values import Duration, FilePath, Section
from softsensor.errors import UserError
from softsensor.times import DAY_MS, MINUTE_MS, format_duration

# The watch relates every tag to every other, so its work grows with the square of this.
MAX_TAGS = 256
MAX_HORIZONS = 16  # each has models of its own, and adds to every tick's time
# A sample waits for its label for a whole horizon, and a tick for its readings for the whole lateness.
MAX_WAIT_TICKS = 2000
MAX_PERIOD_MS = 31 * DAY_MS  # a monthly laboratory value
MAX_RECORD_MS = 3650 * DAY_MS  # so that a slip of the unit is caught

# A name is a topic level and a folder, so it holds nothing that either would interpret.
_NAME = re.compile(r"[^\W_][\w.-]{0,63}")


class Bounds(Section, frozen=True):
    min: float = -math.inf
    max: float = math.inf

    def __post_init__(self) -> None:
        if not self.min < self.max:
            raise ValueError(f"min ({self.min}) must be below max ({self.max})")


class TagConfig(Bounds, frozen=True):
    """`[sensor.tags.NAME]`. A reading outside `min` to `max` is a sensor fault."""

    unit: str = ""
    max_age: Duration | None = None  # by default it follows the tag's own rate
    may_be_flat: bool = False


class SensorConfig(Section, frozen=True):
    name: str
    target: str
    inputs: tuple[str, ...]
    period: Duration = Duration(MINUTE_MS)
    horizons: tuple[Duration, ...] = (Duration(0),)
    lateness: Duration | None = None  # one period by default
    watched: tuple[str, ...] = ()  # tags that the watch covers although the model does not use them
    redundant: tuple[tuple[str, ...], ...] = ()  # groups of instruments on one measuring point
    operating: dict[str, Bounds] = {}  # the unit is running while each of these tags is within its bounds
    commissioned: FilePath | None = None  # the model file that `init` wrote
    shadow_of: str | None = None  # the sensor that this one is tried beside; a shadow's alarms are not published
    record: Duration = Duration(30 * DAY_MS)  # how much of the record is kept in full
    label_wait: Duration = Duration(3 * DAY_MS)  # how late a target reading may come and still be learned
    derived: dict[str, str] = {}  # a formula for each tag that is computed from others
    tags: dict[str, TagConfig] = {}
    model: ModelConfig = ModelConfig()
    alarms: AlarmConfig = AlarmConfig()

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise ValueError(
                f"name {self.name!r} must start with a letter or digit and hold at most 64 letters, digits, _ . or -"
            )
        self._check_derived()
        self._check_tags()
        self._check_timing()

    @property
    def all_tags(self) -> tuple[str, ...]:
        """The target, then the inputs, then every other tag of a tick. Some may be derived."""
        twins = [tag for group in self.redundant for tag in group]
        return tuple(dict.fromkeys([self.target, *self.inputs, *self.watched, *twins, *self.operating]))

    @property
    def formulas(self) -> dict[str, Formula]:
        """Those of `all_tags` that are derived. Each call parses them."""
        return {tag: parse_formula(tag, self.derived) for tag in self.all_tags if tag in self.derived}

    @property
    def source_tags(self) -> tuple[str, ...]:
        """What is read from the plant or a file: `all_tags`, with its operands in place of each derived tag."""
        return self.sources_of(self.all_tags)

    def sources_of(self, tags: Iterable[str]) -> tuple[str, ...]:
        operands = {tag: formula.operands for tag, formula in self.formulas.items()}
        return tuple(dict.fromkeys(source for tag in tags for source in operands.get(tag, [tag])))

    @property
    def lateness_ms(self) -> int:
        return self.period if self.lateness is None else self.lateness

    def tag(self, name: str) -> TagConfig:
        return self.tags.get(name, _DEFAULT_TAG)

    def edited(self, **changes: Any) -> "SensorConfig":
        """With these settings. What `tags` says of a tag that is no longer read is dropped."""
        settings = asdict(self) | changes
        described = settings.pop("tags")
        try:
            bare = SensorConfig(**settings)
            read = {*bare.all_tags, *bare.source_tags}
            return SensorConfig(**settings, tags={tag: one for tag, one in described.items() if tag in read})
        except ValueError as error:
            raise UserError(f"sensor {self.name!r}: {error}") from error

    def _check_derived(self) -> None:
        if len(self.derived) > MAX_TAGS:
            raise ValueError(f"derived holds at most {MAX_TAGS} tags, not {len(self.derived)}")
        for tag in self.derived:
            if self.target in parse_formula(tag, self.derived).operands and tag in self.inputs:
                raise ValueError(
                    f"the input {tag!r} is derived from the target {self.target!r}, so it gives the answer away: "
                    "move it to watched"
                )

    def _check_tags(self) -> None:
        if not self.inputs:
            raise ValueError("inputs is empty: list at least one tag")
        if self.target in self.inputs:
            raise ValueError(f"inputs lists the target {self.target!r}: remove it, its past is used anyway")
        if repeated := [tag for tag, count in Counter(self.inputs).items() if count > 1]:
            raise ValueError(f"inputs lists {repeated[0]!r} twice: remove one")
        if not all(self.all_tags):
            raise ValueError("a tag's name is empty: name it or remove it")
        if (count := max(len(self.all_tags), len(self.source_tags))) > MAX_TAGS:
            raise ValueError(f"a sensor reads at most {MAX_TAGS} tags, not {count}: shorten inputs")
        if any(len(set(group)) < 2 for group in self.redundant):
            raise ValueError('each group in redundant needs two or more tags, such as [["temp_a", "temp_b"]]')
        if unread := sorted(set(self.tags) - {*self.all_tags, *self.source_tags}):
            raise ValueError(f"tags describes {self._not_read(unread[0])}")
        if unread := sorted(self.alarms.tags - set(self.all_tags)):
            raise ValueError(f"alarms has a limit for {self._not_read(unread[0])}")

    def _not_read(self, tag: str) -> str:
        known = {name.casefold(): name for name in self.all_tags}
        close = difflib.get_close_matches(tag.casefold(), known, n=1)
        mend = f"did you mean {known[close[0]]!r}?" if close else "remove it, or list it in watched"
        return f"{tag!r}, which the sensor does not read: {mend}"

    def _check_timing(self) -> None:
        if not 0 < self.period <= MAX_PERIOD_MS:
            raise ValueError(f"period must be above 0s and at most {format_duration(MAX_PERIOD_MS)}")
        if not 0 < len(set(self.horizons)) == len(self.horizons) <= MAX_HORIZONS:
            raise ValueError(f'horizons must list 1 to {MAX_HORIZONS} different durations, such as ["0s", "5min"]')
        for horizon in self.horizons:
            if horizon % self.period:
                raise ValueError(
                    f"horizons has {format_duration(horizon)}: make it a multiple of the period, "
                    f"{format_duration(self.period)}"
                )
        if max(*self.horizons, self.lateness_ms) > MAX_WAIT_TICKS * self.period:
            raise ValueError(f"horizons and lateness reach at most {MAX_WAIT_TICKS} periods: lengthen the period")
        if not 0 < self.record <= MAX_RECORD_MS:
            raise ValueError(f"record must be above 0s and at most {format_duration(MAX_RECORD_MS)}")
        if self.label_wait > self.record:
            raise ValueError(
                f"label_wait ({format_duration(self.label_wait)}) reaches past the record "
                f"({format_duration(self.record)}): shorten it, or lengthen record"
            )


_DEFAULT_TAG = TagConfig()
