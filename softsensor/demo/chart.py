"""A line chart for the terminal. Each character is a Braille cell of two by four dots."""

from collections.abc import Sequence

import numpy as np
from rich.text import Text

from softsensor.state import Flags, Floats

_BLANK_CELL = 0x2800
_DOT_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])
_LABEL_WIDTH = 6
_SMALLEST_RANGE = 10.0  # so that a quiet hour's noise does not fill the chart


def draw_chart(lines: Sequence[tuple[Floats, str]], width: int, height: int) -> Text:
    """`lines` are values of equal length with their styles. Where lines share a cell, the last one colours it."""
    columns = max(width - _LABEL_WIDTH, 1)
    known = np.concatenate([values[np.isfinite(values)] for values, _ in lines])
    if not len(known):
        return Text("\n" * (height - 1))
    padding = max(_SMALLEST_RANGE - np.ptp(known), 0) / 2
    low, high = np.floor(known.min() - padding), np.ceil(known.max() + padding)

    cells, styles = np.zeros((height, columns), dtype=int), np.full((height, columns), "", dtype=object)
    for values, style in lines:
        dots = _dots((high - values) / (high - low), 2 * columns, 4 * height)
        own = (dots.reshape(height, 4, columns, 2) * _DOT_BITS[:, None, :]).sum(axis=(1, 3))
        cells[own > 0], styles[own > 0] = own[own > 0], style

    text = Text(no_wrap=True, overflow="crop")
    for row in range(height):
        level = high - (high - low) * (4 * row + 1.5) / (4 * height - 1)
        text.append(f"{level:4.0f} ┤" if row % 3 == 0 else "     │", style="dim")
        for cell, style in zip(cells[row], styles[row], strict=True):
            text.append(chr(_BLANK_CELL + cell) if cell else " ", style=style or None)
        text.append("\n" if row < height - 1 else "")
    return text


def _dots(depths: Floats, width: int, height: int) -> Flags:
    """A connected line through depths from 0, the top, to 1. NaN leaves a gap."""
    rows = np.rint(np.interp(np.linspace(0, len(depths) - 1, width), np.arange(len(depths)), depths) * (height - 1))
    before = np.concatenate([rows[:1], rows[:-1]])
    # Each column reaches to just short of its neighbour, so a steep line stays whole and a gentle one thin.
    towards = before - np.sign(before - rows)
    grid = np.arange(height)[:, None]
    return np.asarray((grid >= np.fmin(rows, towards)) & (grid <= np.fmax(rows, towards)))
