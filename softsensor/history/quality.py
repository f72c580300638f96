"""Quality columns. The same code means good to one historian and bad to another, so a column is judged whole."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from enum import Enum, auto

from softsensor.history import words

_OPC_GOOD = range(192, 220)
_SIEMENS_GOOD = range(128, 220)
_WONDERWARE_INITIAL_VALUE = 133
_FULL_CONFIDENCE = 100
_GOOD_SOMEWHERE = (0, 1, 3, _FULL_CONFIDENCE, 128, 192)
_MAX_DISTINCT_CODES = 30  # a historian uses a handful; more are measurements
_PI_CODES = range(193, 321)
_PI_STATES = ("ptcreated", "iotimeout", "shutdown", "nodata", "commfail", "scanoff", "configure", "calcfailed")


class Marks(Enum):
    """What a column's name says about its cells."""

    QUALITY = auto()
    STATUS = auto()
    GOOD_WHEN_TRUE = auto()
    GOOD_WHEN_FALSE = auto()


_NAMES = {
    Marks.QUALITY: words.QUALITY,
    Marks.STATUS: words.STATUS,
    Marks.GOOD_WHEN_TRUE: words.GOOD_WHEN_TRUE,
    Marks.GOOD_WHEN_FALSE: words.GOOD_WHEN_FALSE,
}


def marks_named(folded_name: str) -> Marks | None:
    return next((marks for marks, names in _NAMES.items() if folded_name in names), None)


def speak_of_quality(cells: Sequence[str]) -> bool:
    """Whether these distinct cells can only be quality marks, whatever their column is called."""
    folded = [words.fold(cell) for cell in cells]
    worded = any(cell.startswith(("good", "bad", "uncertain", *_PI_STATES)) for cell in folded)
    return worded or ("192" in cells and are_codes(cells))


def are_verdicts(cells: Sequence[str]) -> bool:
    """Whether these distinct cells are "Good" and other words, as no tag's would be."""
    return "good" in map(words.fold, cells) and not any(re.fullmatch(r"[-+\d.,eE]+", cell) for cell in cells)


def are_codes(cells: Sequence[str]) -> bool:
    """Whether these distinct cells may be quality marks, unlike a steam quality of 0.98 or a coal's of 5200."""
    known = words.GOOD | words.TRUE | words.FALSE
    return (
        len(cells) <= _MAX_DISTINCT_CODES
        and not any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", cell) for cell in cells)
        and (not any(cells) or any(code_of(cell) in _GOOD_SOMEWHERE or words.fold(cell) in known for cell in cells))
    )


def are_other_words(cells: Sequence[str]) -> bool:
    """Whether these are words, such as "Raw" or "Running", that are not about quality."""
    known = words.TRUE | words.FALSE
    return not speak_of_quality(cells) and all(
        code_of(cell) is None and words.fold(cell) not in known for cell in cells
    )


def are_failure_codes(cells: Sequence[str]) -> bool:
    """Whether these include one of PI's system states, or a bad OPC UA status."""
    return any(code < 0 or code in _PI_CODES or code >= 2**30 for code in filter(None, map(code_of, cells)))


def code_of(cell: str) -> int | None:
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,8}|16#[0-9a-fA-F]{1,8}", cell):
        return int(cell.removeprefix("16#"), 16)
    if re.fullmatch(r"-?\d{1,10}(?:[.,]\d+)?(?:[eE]\+?0?\d)?", cell):
        number = float(cell.replace(",", "."))
        return int(number) if number.is_integer() else None
    return None


def good_marks(marks: Marks, counts: Counter[str]) -> set[str]:
    """Which of a column's distinct cells mean good, given how often each comes. An empty cell objects to nothing."""
    codes = {cell: code for cell in counts if (code := code_of(cell)) is not None}
    is_good_code = _scheme(marks, {code: counts[cell] for cell, code in codes.items()})
    affirmative = words.FALSE if marks is Marks.GOOD_WHEN_FALSE else words.TRUE
    return {
        cell for cell in counts if (is_good_code(codes[cell]) if cell in codes else _is_good_word(cell, affirmative))
    }


def _is_good_word(cell: str, affirmative: frozenset[str]) -> bool:
    word = words.fold(cell)
    if word.startswith("goodnodata"):
        return False
    first_word = words.fold(re.split(r"[\s(,:_-]", cell)[0])
    return not cell or word.lstrip("0123456789").startswith("good") or first_word in words.GOOD or word in affirmative


def _scheme(marks: Marks, counts: dict[int, int]) -> Callable[[int], bool]:
    if marks is Marks.GOOD_WHEN_FALSE:
        return lambda code: code == 0
    if marks is Marks.GOOD_WHEN_TRUE:
        return lambda code: code in (1, -1)
    if any(_opc_byte(code) in _OPC_GOOD for code in counts) or 128 in counts:
        return lambda code: _opc_byte(code) in _SIEMENS_GOOD
    if marks is Marks.QUALITY and _FULL_CONFIDENCE in counts:
        return lambda code: code == _FULL_CONFIDENCE
    if _WONDERWARE_INITIAL_VALUE in counts:
        return lambda code: code in (0, _WONDERWARE_INITIAL_VALUE)
    # Left are Wonderware, OPC UA and PI, where 0 is good, and flags where 1 or 3 is: most readings are good.
    commonest = max((0, 1, 3), key=lambda code: counts.get(code, 0))
    return lambda code: code == commonest


def _opc_byte(code: int) -> int:
    """OPC DA's quality, which HDA extends above the sixteenth bit."""
    return code & 0xFFFF if 0 <= code < 2**30 else 0


def named_after(folded_name: str) -> list[tuple[str, Marks]]:
    """The tags whose quality a column such as "TE101.Quality" or "Q_TE101" may hold."""
    return [
        (stem, marks)
        for marks, names in _NAMES.items()
        for word in sorted(names)
        for stem in (folded_name.removesuffix(word), folded_name.removeprefix(word))
        if stem and stem != folded_name
    ]
