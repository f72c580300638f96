"""`[sensor.derived]`: tags that are computed from other tags.

sum     = product {("+" | "-") product}
product = signed {("*" | "/") signed}
signed  = ("+" | "-") signed | atom ["^" signed]
atom    = number | tag | function "(" sum {"," sum} ")" | "(" sum ")"
"""

import math
import operator
import re
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

# Far above any formula that a person can check, and small enough to cost a tick microseconds.
MAX_FORMULA_CHARACTERS = 2000
MAX_TERMS = 200  # numbers and tags, with those of the derived tags that it uses
MAX_NESTING = 20  # brackets, signs, powers and derived tags inside each other

_Expression: TypeAlias = Callable[[Sequence[float]], float]

_OF_ONE: dict[str, Callable[[float], float]] = {
    "abs": abs,
    "sqrt": math.sqrt,
    "exp": math.exp,
    "ln": math.log,
    "log10": math.log10,
}
_OF_SEVERAL: dict[str, Callable[[list[float]], float]] = {
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "median": statistics.median,
}
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": math.pow}
# A word that is not wholly a number is a tag, since plant codes such as 10LBA10CT001 start with digits.
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(?![\w.])"
    r"""|(?P<word>\w[\w.]*)|'(?P<single>[^']+)'|"(?P<double>[^"]+)"|(?P<sign>\S)"""
)
_QUOTE_IT = "put a tag whose name holds spaces or signs in quotes, as in \"'Air flow' / 2\""


class Formula(NamedTuple):
    operands: tuple[str, ...]  # none of them is derived
    expression: _Expression

    def evaluate(self, values: Sequence[float]) -> float:
        """`values` follow `operands`. NaN if one is missing, or if the result is undefined, as that of 1 / 0 is."""
        try:
            result = self.expression(values) if all(map(math.isfinite, values)) else math.nan
        except (ArithmeticError, ValueError):
            return math.nan
        return result if math.isfinite(result) else math.nan


def parse_formula(tag: str, derived: Mapping[str, str]) -> Formula:
    """The formula of `tag`, with those of the derived tags that it uses written out. Raises ValueError."""
    parser = _Parser(derived)
    try:
        expression = parser.definition(tag)
        if not parser.operands:
            raise ValueError("it uses no tag")
    except ValueError as error:
        raise ValueError(f"derived tag {parser.path[-1] if parser.path else tag!r}: {error}") from None
    return Formula(tuple(parser.operands), expression)


class _Token(NamedTuple):
    kind: str
    text: str


_END = _Token("end", "")


class _Parser:
    """Recursive descent, with a method for each rule of the grammar."""

    def __init__(self, derived: Mapping[str, str]) -> None:
        self._derived = derived
        self._tokens: list[_Token] = []  # the next one last
        self._terms = self._nesting = 0
        self.path: list[str] = []  # the derived tags being read, outermost first
        self.operands: list[str] = []

    def definition(self, tag: str) -> _Expression:
        if tag in self.path:
            raise ValueError(f"it depends on itself ({' uses '.join([*self.path, tag])}): give the result a new name")
        self.path.append(tag)
        if len(self._derived[tag]) > MAX_FORMULA_CHARACTERS:
            raise ValueError(f"a formula has at most {MAX_FORMULA_CHARACTERS} characters")
        found = [
            _Token(kind, match[kind]) for match in _TOKEN.finditer(self._derived[tag]) if (kind := match.lastgroup)
        ]
        outer, self._tokens = self._tokens, [_END, *reversed(found)]
        expression = self._sum()
        if self._tokens[-1] != _END:
            raise ValueError(f"{self._next()} stands where + - * / or ^ should: {_QUOTE_IT}")
        self._tokens = outer
        self.path.pop()
        return expression

    def _sum(self) -> _Expression:
        expression = self._product()
        while sign := self._take("+-"):
            expression = _combined(sign, expression, self._product())
        return expression

    def _product(self) -> _Expression:
        expression = self._signed()
        while sign := self._take("*/"):
            expression = _combined(sign, expression, self._signed())
        return expression

    def _signed(self) -> _Expression:
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise ValueError(f"a formula nests at most {MAX_NESTING} deep")
        if sign := self._take("+-"):
            expression = _combined(sign, lambda _: 0.0, self._signed())
        else:
            expression = self._atom()
            if self._take("^"):
                expression = _combined("^", expression, self._signed())
        self._nesting -= 1
        return expression

    def _atom(self) -> _Expression:
        if self._take("("):
            expression = self._sum()
            self._close()
            return expression
        if self._tokens[-1].kind in ("sign", "end"):
            mend = ": write a power as x ^ 2" if self._tokens[-1].text == "*" else ""
            raise ValueError(f"{self._next()} stands where a tag or a number should{mend}")
        kind, text = self._tokens.pop()
        if kind == "word" and self._take("("):
            return self._call(text)
        if kind != "number" and text in self._derived:
            return self.definition(text)
        self._terms += 1
        if self._terms > MAX_TERMS:
            raise ValueError(f"a formula has at most {MAX_TERMS} tags and numbers, with the derived tags that it uses")
        if kind == "number":
            number = float(text)
            return lambda _: number
        if text not in self.operands:
            self.operands.append(text)
        return operator.itemgetter(self.operands.index(text))

    def _call(self, name: str) -> _Expression:
        if name not in _OF_ONE and name not in _OF_SEVERAL:
            raise ValueError(f"{name!r} is none of the functions {', '.join([*_OF_ONE, *_OF_SEVERAL])}; {_QUOTE_IT}")
        arguments = [self._sum()]
        while self._take(","):
            arguments.append(self._sum())
        self._close()
        if (name in _OF_ONE) != (len(arguments) == 1):
            raise ValueError(f"{name} takes {'one value' if name in _OF_ONE else 'two or more values'}")
        if name in _OF_ONE:
            return lambda values: _OF_ONE[name](arguments[0](values))
        return lambda values: _OF_SEVERAL[name]([argument(values) for argument in arguments])

    def _close(self) -> None:
        if not self._take(")"):
            raise ValueError(f"{self._next()} stands where ) should")

    def _take(self, signs: str) -> str | None:
        kind, text = self._tokens[-1]
        return self._tokens.pop().text if kind == "sign" and text in signs else None

    def _next(self) -> str:
        return "the end" if self._tokens[-1] == _END else repr(self._tokens[-1].text)


def _combined(sign: str, left: _Expression, right: _Expression) -> _Expression:
    operation = _OPERATORS[sign]
    return lambda values: operation(left(values), right(values))
