"""The sections of a PIP or LP file, as trees."""

import math
import re
from functools import cache
from typing import Any, NamedTuple

from lark import Lark, Token, v_args

from momentsos.errors import InputError
from momentsos.formats.syntax import (
    Arithmetic,
    Node,
    Operation,
    line_of,
    parse_file,
    variable_node,
)
from momentsos.formats.text import UNSIGNED
from momentsos.model.problem import Sense

_INFINITY = 1e20
"""From this size on, a bound or a right side is infinite, as for SCIP and CPLEX."""
_LETTER = r"[\w!\x22#$%&.;?@'{}|~]"
_INDEX = r"\[[\w,.]*\]|\([\w,.]*\)"
_NAME = rf"(?![\d.]){_LETTER}(?:{_LETTER}|{_INDEX})*"
_BREAK = rf"(?!{_LETTER}|{_INDEX}|[ \t]*:)"
_SENSE = r"(?:min|max)(?:imi[sz]e|imum)?"
_SUCH_THAT = r"(?:subject\s+to|such\s+that|s\.t\.|st\.?)"
_VALUE = rf"([+-][ \t]*)?({UNSIGNED}|inf(inity)?)(?!{_LETTER})"
_GRAMMAR = rf"""
start: objective (_SUCH_THAT row*)? (bounds | kinds)* (_END | UNSUPPORTED)
objective: SENSE _LABEL? sum?
row: _LABEL? sum RELATION RIGHT_SIDE
bounds: _BOUNDS bound*
bound: VALUE RELATION NAME (RELATION VALUE)? | NAME RELATION VALUE | NAME FREE
kinds: (GENERAL | BINARY) NAME*

?sum: signed | sum "+" signed -> add | sum "-" signed -> subtract
?signed: term | "+" term | "-" term -> negate
?term: product | "[" sum "]" | "[" sum "]" "/" number -> divide
?product: number | factor | product "*"? factor -> multiply
?factor: variable | variable "^" exponent -> exponentiate
?exponent: number | "-" number -> negate
number: NUMBER
variable: NAME

SENSE.3: /{_SENSE}{_BREAK}/i
_SUCH_THAT.3: /{_SUCH_THAT}([ \t]*:|{_BREAK})/i
_BOUNDS.3: /bounds?{_BREAK}/i
GENERAL.3: /(gen(erals?)?|integers?){_BREAK}/i
BINARY.3: /bin(ary|aries)?{_BREAK}/i
_END.3: /end{_BREAK}/i
FREE.3: /free{_BREAK}/i
UNSUPPORTED.4: /(sos[12]?|semi-continuous|semis?|pwlobj|(general|lazy)[ \t]+constraints){_BREAK}/i
    | /user[ \t]+cuts{_BREAK}/i
_LABEL.2: /{_NAME}[ \t]*:/
RIGHT_SIDE: /{_VALUE}(?=[ \t]*(\n|\Z|\\))/i
VALUE.2: /{_VALUE}/i
RELATION: /[<>]=?|=[<>=]?/
NAME: /{_NAME}/
NUMBER: /{UNSIGNED}(?![0-9.,])/
%ignore /\s+/
%ignore /\\[^\n]*/
"""
_FUNCTION = re.compile(r"(exp|log|log10|log2|ln|sqrt?|abs|sign|a?(sin|cos|tan)h?)\(", re.I)
_STRAY_WORD = re.compile(
    rf"^[ \t]*(?:{_SENSE}|{_SUCH_THAT})[ \t]+({_NAME})[ \t]*\n\s*"
    rf"(?!(?:{_SUCH_THAT}|bounds?|gen\w*|integers?|bin\w*|end)(?![\w#]))(?={_NAME})",
    re.I | re.M,
)
"""A word after a heading, which would be read as a factor of the next line's first term."""
_HINTS = {
    ".*->": "indicator constraints are not supported",
    r"[+-]?\s*[0-9]+,[0-9]": "the decimal mark is a point",
    r"\(": "the format has no parentheses; multiply them out",
}


class _Range(NamedTuple):
    """What a constraint or a line of bounds allows. None leaves a variable's bound as it is."""

    body: Node
    lower: float | None
    upper: float | None


class Model(NamedTuple):
    sense: Sense
    objective: Node
    rows: list[_Range]
    bounds: list[_Range]
    integers: list[tuple[Token, bool]]
    """Names, and whether each is binary."""


def parse_model(text: str) -> Model:
    if stray := _STRAY_WORD.search(text):
        line = text.count("\n", 0, stray.start(1)) + 1
        raise InputError(f"line {line}: unexpected {stray[1]!r} after the heading")
    model: Model = parse_file(_parser(), text, "its End", _HINTS)
    return model


def _ends(relation: str, digits: str) -> tuple[float | None, float | None]:
    """The bounds that `x relation digits` sets. As in LP files, < means <=."""
    value = float("".join(digits.split()))
    if abs(value) >= _INFINITY:
        value = math.copysign(math.inf, value)
    return None if "<" in relation else value, None if ">" in relation else value


@v_args(inline=True)
class _Builder(Arithmetic):
    def start(self, objective: tuple[Sense, Node], *parts: Any) -> Model:
        model = Model(*objective, [], [], [])
        for part in parts:
            if isinstance(part, _Range):
                model.rows.append(part)
            else:
                model.bounds.extend(part[0])
                model.integers.extend(part[1])
        return model

    def variable(self, name: Token) -> Node:
        if call := _FUNCTION.match(name):
            raise InputError(f"line {name.line}: not a polynomial: {call[0]}...)")
        return variable_node(name)

    def objective(self, word: Token, body: Node | None = None) -> tuple[Sense, Node]:
        sense = Sense.MINIMIZE if word.lower().startswith("min") else Sense.MAXIMIZE
        return sense, body or Node(Operation.NUMBER, line_of(word), (), "0")

    def row(self, body: Node, relation: Token, side: Token) -> _Range:
        return _Range(body, *_ends(relation, side))

    def bounds(self, *lines: list[_Range]) -> tuple[list[_Range], list[tuple[Token, bool]]]:
        return [bound for line in lines for bound in line], []

    def bound(self, first: Token, second: Token, *rest: Token) -> list[_Range]:
        if second.type == "FREE":
            return [_Range(self.variable(first), -math.inf, math.inf)]
        if first.type == "NAME":
            return [_Range(self.variable(first), *_ends(second, rest[0]))]
        name, *further = rest
        upper, lower = _ends(second, first)
        return [_Range(self.variable(name), lower, upper)] + (
            self.bound(name, *further) if further else []
        )

    def kinds(self, word: Token, *names: Token) -> tuple[list[_Range], list[tuple[Token, bool]]]:
        return [], [(name, word.type == "BINARY") for name in names]


def _refuse_section(word: Token) -> Token:
    raise InputError(f"line {word.line}: the section {word} is not supported")


@cache
def _parser() -> Lark:
    callbacks = {"UNSUPPORTED": _refuse_section}
    return Lark(
        _GRAMMAR,
        parser="lalr",
        transformer=_Builder(),
        lexer_callbacks=callbacks,
        maybe_placeholders=False,
    )
