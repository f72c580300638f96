"""Figures and names as a plant engineer reads them."""

import math

from softsensor.events import AlarmKind
from softsensor.times import SECOND_MS, format_duration, format_time

KIND_NAMES = {
    AlarmKind.SENSOR_FAULT: "sensor fault",
    AlarmKind.SENSOR_DRIFT: "sensor drift",
    AlarmKind.PROCESS_DRIFT: "process drift",
    AlarmKind.UNFAMILIAR_OPERATION: "unfamiliar operation",
    AlarmKind.EXCURSION: "excursion",
}
GUESS_NAMES = {"no_change": "“no change”", "mean": "the target’s mean", "own_past": "the target’s own past"}
_NO_FIGURE = "–"


def figure(value: float | None, unit: str = "", sign: str = "") -> str:
    """Three significant digits, without an exponent wherever that is legible."""
    if value is None or not math.isfinite(value):
        return _NO_FIGURE
    magnitude = math.floor(math.log10(abs(value))) if value else 2
    style = f",.{max(0, 2 - magnitude)}f" if -5 < magnitude < 9 else ".2e"
    return f"{value:{sign}{style}}".replace("-", "−") + (f"\N{NO-BREAK SPACE}{unit}" if unit else "")


def percent(share: float | None) -> str:
    """Never rounded to all or nothing."""
    if share is None:
        return _NO_FIGURE
    if 0 < share < 0.01 or 0.99 < share < 1:
        return f"{min(max(share, 0.001), 0.999):.1%}"
    return f"{share:.0%}"


def horizon_name(horizon_s: float) -> str:
    if not horizon_s:
        return "now"
    duration = format_duration(round(horizon_s * SECOND_MS))
    unit = duration.lstrip("0123456789")
    return f"{duration.removesuffix(unit)}\N{NO-BREAK SPACE}{unit} ahead"


def moment(time_ms: int) -> str:
    return format_time(time_ms)[: len("2026-01-31T14:30")].replace("T", " ")


def with_and(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
