"""The boundary of stored state: what is derived is used only by the version and the settings that made it."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from softsensor.config import SensorConfig
from softsensor.model.forecaster import Forecaster
from softsensor.sensor.learner import Learner
from softsensor.state import State, StateMismatch
from softsensor.watch.watch import Watch


class StateSection(NamedTuple):
    name: str
    version: int
    shape: State  # the settings that it depends on

    def pack(self, state: State) -> State:
        return {self.name: {"version": self.version, "shape": self.shape, "state": state}}

    def unpack(self, stored: State, restore: Callable[[State], None]) -> str | None:
        """Restores a part, or says why not. The part must then be discarded."""
        section = stored.get(self.name)
        if section is None:
            return "none was stored"
        if section["version"] != self.version:
            return "another release stored it"
        if changed := [
            key for key in self.shape | section["shape"] if self.shape.get(key) != section["shape"].get(key)
        ]:
            return f"{', '.join(changed)} changed"
        try:
            restore(section["state"])
        except (StateMismatch, KeyError) as error:
            return f"it is incomplete ({error})"
        return None


class Sections(NamedTuple):
    model: StateSection
    rollback: StateSection
    watch: StateSection

    @classmethod
    def of(cls, config: SensorConfig) -> "Sections":
        def shape(settings: State, tags: tuple[str, ...]) -> State:
            # A formula may use any other, so all of them count once one does.
            derived = {"derived": config.derived} if config.derived.keys() & set(tags) else {}
            plain: State = msgspec.json.decode(msgspec.json.encode(settings | derived, enc_hook=int))
            return plain

        of_model = shape(Forecaster.shape(config), (config.target, *config.inputs))
        return cls(
            StateSection("model", Forecaster.VERSION, of_model),
            StateSection("rollback", Learner.VERSION, of_model),
            StateSection("watch", Watch.VERSION, shape(Watch.shape(config), config.all_tags)),
        )


def with_model(running: State, commissioned: State, keep_watch: bool) -> State:
    """A running sensor's state with a commissioned model, which has yet to learn the ticks after its history."""
    taken = {"model", "rollback", "history_ms", *([] if keep_watch else ["watch"])}
    state = {key: value for key, value in running.items() if key not in taken}
    state |= {key: value for key, value in commissioned.items() if key in taken}
    if not keep_watch:
        baseline = {"baseline": commissioned["facts"]["baseline"]}
        state["facts"] = (running if "facts" in running else commissioned)["facts"] | baseline
    return state | {"learned_through_ms": commissioned["history_ms"][1]}
