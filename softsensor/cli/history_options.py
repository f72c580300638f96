"""The HISTORY arguments, with the options that say how to read them and which times to take."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from softsensor.cli import options
from softsensor.errors import UserError

if TYPE_CHECKING:
    from softsensor.history import History

_PARAMETERS = (
    click.option("--from", "start", metavar="TIME", help="Take readings from this time on, such as 2026-01-31T14:30."),
    click.option("--to", "end", metavar="TIME", help="Take readings before this time."),
    click.option("--skip", "skipped", metavar="START..END", multiple=True, help="Leave this spell out. Repeatable."),
    options.timezone_option,
    click.option(
        "--day-first/--month-first", default=None, help="How to read 01/02/2026. By default the files decide."
    ),
    click.option(
        "--decimal-comma/--decimal-point", default=None, help="How to read 1,234. By default the files decide."
    ),
    click.option(
        "--layout", metavar="ROLE=COLUMN,...", help="What columns are for, as in time=When,tag=Point,value=PV."
    ),
    click.option("--time-format", metavar="FORMAT", help="How times are spelled, as in '%d%m%y %H%M'."),
    click.option("--encoding", metavar="NAME", help="The code page of text that is not Unicode, such as cp1251."),
)


@dataclass(frozen=True)
class HistoryOptions:
    paths: tuple[Path, ...]
    timezone: str | None = None
    day_first: bool | None = None
    decimal_comma: bool | None = None
    layout: str | None = None
    time_format: str | None = None
    encoding: str | None = None
    start: str | None = None
    end: str | None = None
    skipped: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.paths[0].name + (f" and {len(self.paths) - 1:,} more" if self.paths[1:] else "")

    def reading_options(self) -> list[str]:
        """The words that make another command read the same files in the same way."""
        texts = {name: getattr(self, name) for name in ("timezone", "layout", "time_format", "encoding")}
        words = [word for name, text in texts.items() if text for word in ("--" + name.replace("_", "-"), text)]
        words += {True: ["--day-first"], False: ["--month-first"], None: []}[self.day_first]
        return words + {True: ["--decimal-comma"], False: ["--decimal-point"], None: []}[self.decimal_comma]

    def holds(self, path: Path) -> bool:
        """Whether a file written there would replace part of this history, or be read with it next time."""
        return any(path.resolve().is_relative_to(own.resolve()) for own in self.paths)

    def read(self, *, warn: bool = True) -> History:
        from softsensor.history import History, read_history

        self.within(History({}))  # a mistyped time is refused before a long read
        history = read_history(
            self.paths,
            self.timezone,
            self.day_first,
            self.decimal_comma,
            layout=self.layout,
            time_format=self.time_format,
            encoding=self.encoding,
        )
        for warning in history.warnings() if warn else []:
            click.echo(f"Warning: {warning}", err=True)
        return self.within(history)

    def within(self, history: History) -> History:
        """The readings in the times that the options choose."""
        start_ms, end_ms = (None if text is None else self._instant(text) for text in (self.start, self.end))
        spells = [self._spell(text) for text in self.skipped]
        return history.between(start_ms, end_ms).without(spells)

    def _instant(self, text: str) -> int:
        from softsensor.history import parse_time

        return parse_time(text, self.timezone)

    def _spell(self, text: str) -> tuple[int, int]:
        start, _, end = text.partition("..")
        if not start or not end or self._instant(start) >= self._instant(end):
            raise UserError(f"--skip {text!r} is not a spell: write a start and a later end, as 2026-01-05..2026-01-09")
        return self._instant(start), self._instant(end)


def history_options(command: Callable[..., None], required: bool = True) -> Callable[..., None]:
    """Passes the command a `HistoryOptions` as `history`."""

    @functools.wraps(command)
    def gather(**given: Any) -> None:
        history = HistoryOptions(**{field.name: given.pop(field.name) for field in fields(HistoryOptions)})
        command(history=history, **given)

    kind, metavar = click.Path(exists=True, path_type=Path), "HISTORY..." if required else "[HISTORY]..."
    argument = click.argument("paths", metavar=metavar, nargs=-1, required=required, type=kind)
    return functools.reduce(lambda inner, parameter: parameter(inner), reversed((argument, *_PARAMETERS)), gather)


optional_history_options = functools.partial(history_options, required=False)
