"""Polynomials and constraints typed as text, such as `x*y + (1 - z)^2 <= 3`."""

import operator
import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from lark import Lark, Token

from momentsos.algebra import Constraint, Polynomial, Variables
from momentsos.errors import STRICT_INEQUALITY, InputError
from momentsos.formats.evaluation import evaluate
from momentsos.formats.syntax import (
    ARITHMETIC,
    Arithmetic,
    Node,
    UnexpectedTextError,
    parse,
    variables_in,
)
from momentsos.model.problem import Problem, Sense, maximize, minimize

_GRAMMAR = rf"""
start: sum (RELATION sum)*
?power: atom | atom _POWER signed -> exponentiate
{ARITHMETIC}
_POWER.2: "^" | "**"
_TIMES: "*" | "\u00d7" | "\u00b7"
_MINUS: "-" | "\u2212"
_OPEN: "("
_CLOSE: ")"
RELATION: "<=" | ">=" | "==" | "=" | "<" | ">" | "\u2264" | "\u2265"
NAME: /[A-Za-z_\u0391-\u03c9][A-Za-z0-9_\u0391-\u03c9]*(\[[0-9]+(,[0-9]+)*\])?/
"""
_RELATIONS = {
    "<=": operator.le,
    "\u2264": operator.le,
    ">=": operator.ge,
    "\u2265": operator.ge,
    "==": operator.eq,
    "=": operator.eq,
}
_NOT_VARIABLES = {"nan", "inf", "infinity"}


def parse_problem(sense: Sense, objective: str, constraints: Sequence[str]) -> Problem:
    """The problem in real variables that these texts state. `0 <= x <= 3` is two constraints."""
    (goal, comparisons), *chains = (_parse(text) for text in [objective, *constraints])
    if comparisons:
        raise InputError(f"{_quoted(objective)}: the objective cannot hold a comparison")
    roots = [*goal, *(side for sides, _ in chains for side in sides)]
    names = {node.text for node in variables_in(roots)}
    variables = Variables.named(sorted(names, key=_natural_order))
    conditions: list[Constraint] = []
    for text, (sides, relations) in zip(constraints, chains, strict=True):
        if not relations:
            raise InputError(f"{_quoted(text)}: a constraint needs <=, >= or ==")
        if not set(relations) <= set(_RELATIONS):
            raise InputError(f"{_quoted(text)}: {STRICT_INEQUALITY}")
        pairs = zip(relations, pairwise(_build(sides, variables, text)), strict=True)
        conditions += [_RELATIONS[relation](*pair) for relation, pair in pairs]
    state = minimize if sense is Sense.MINIMIZE else maximize
    return state(_build(goal, variables, objective)[0], conditions)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=Arithmetic())


def _parse(text: str) -> tuple[list[Node], list[Token]]:
    """The sides of a chain, and the relations between them."""
    try:
        parts = parse(_parser(), text).children
    except UnexpectedTextError as error:
        position = error.position
        if position == len(text):
            raise InputError(f"{_quoted(text)}: the expression is incomplete") from None
        hint = "; write products with *" if re.match(r"[\w(]", text[position:], re.ASCII) else ""
        raise InputError(
            f"{_quoted(text)}: unexpected {text[position]!r} at column {position + 1}{hint}"
        ) from None
    return parts[::2], parts[1::2]


def _build(sides: list[Node], variables: Variables, text: str) -> Polynomial:
    for name in (node.text for node in variables_in(sides)):
        if name.lower() in _NOT_VARIABLES:
            raise InputError(f"{_quoted(text)}: numbers must be finite, not {name}")
        if name.lower() == "pi":
            raise InputError(
                f"{_quoted(text)}: pi would be a variable here; "
                "write its digits, or use another name"
            )
    return evaluate(sides, variables, variables.positions, lambda _: _quoted(text))


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def _natural_order(name: str) -> list[tuple[int, str]]:
    """Sorts x2 before x10."""
    return [(len(part) if part.isdigit() else 0, part) for part in re.split("([0-9]+)", name)]
