"""Polynomials and constraints typed as text, such as `x*y + (1 - z)^2 <= 3`."""

import operator
import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from lark import Lark, Token, Tree, UnexpectedInput
from lark.exceptions import UnexpectedToken, VisitError
from lark.visitors import Transformer_NonRecursive, v_args

from momentsos.algebra import Constraint, Polynomial, Variables, as_polynomial, as_vector
from momentsos.algebra.polynomial import STRICT_INEQUALITY
from momentsos.errors import InputError
from momentsos.model.problem import Problem, Sense, maximize, minimize

_GRAMMAR = r"""
chain: sum (RELATION sum)*
?sum: product | sum "+" product -> add | sum _MINUS product -> sub
?product: signed | product _TIMES signed -> mul | product "/" signed -> truediv
?signed: power | _MINUS signed -> neg | "+" signed
?power: atom | atom _POWER signed -> pow
?atom: NUMBER -> number | NAME -> variable | NAME "(" sum ("," sum)* ")" -> call | "(" sum ")"

_POWER.2: "^" | "**"
_TIMES: "*" | "\u00d7" | "\u00b7"
_MINUS: "-" | "\u2212"
RELATION: "<=" | ">=" | "==" | "=" | "<" | ">" | "\u2264" | "\u2265"
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
NAME: /[A-Za-z_\u0391-\u03c9][A-Za-z0-9_\u0391-\u03c9]*(\[[0-9]+(,[0-9]+)*\])?/
%ignore /\s+/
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
    """Every name is a real variable. A constraint may be a chain, such as `0 <= x <= 3`."""
    texts = [objective, *constraints]
    trees = [_parse(text) for text in texts]
    tokens = (token for tree in trees for part in tree.iter_subtrees() for token in part.children)
    names = {str(token) for token in tokens if isinstance(token, Token) and token.type == "NAME"}
    builder = _Builder(Variables.named(sorted(names, key=_natural_order)))
    (goal, *rest), *chains = (_build(builder, *pair) for pair in zip(trees, texts, strict=True))
    if rest:
        raise InputError(f"{_quoted(objective)}: the objective cannot hold a comparison")
    conditions: list[Constraint] = []
    for text, chain in zip(constraints, chains, strict=True):
        if len(chain) == 1:
            raise InputError(f"{_quoted(text)}: a constraint needs <=, >= or ==")
        for relation, sides in zip(chain[1::2], pairwise(chain[::2]), strict=True):
            if str(relation) not in _RELATIONS:
                raise InputError(f"{_quoted(text)}: {STRICT_INEQUALITY}")
            conditions.append(_RELATIONS[str(relation)](*sides))
    return (minimize if sense is Sense.MINIMIZE else maximize)(goal, conditions)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="chain", parser="lalr", lexer="basic")


def _parse(text: str) -> Tree[Token]:
    try:
        return _parser().parse(text)
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            raise InputError(f"{_quoted(text)}: the expression is incomplete") from None
        position = error.pos_in_stream or 0
        hint = "; write products with *" if re.match(r"[\w(]", text[position:], re.ASCII) else ""
        raise InputError(
            f"{_quoted(text)}: unexpected {text[position]!r} at column {position + 1}{hint}"
        ) from None


def _build(builder: "_Builder", tree: Tree[Token], text: str) -> list[Polynomial | Token]:
    try:
        return builder.transform(tree)
    except VisitError as error:
        if isinstance(error.orig_exc, InputError):
            raise type(error.orig_exc)(f"{_quoted(text)}: {error.orig_exc}") from None
        raise


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def _natural_order(name: str) -> list[tuple[int, str]]:
    """Sorts x2 before x10."""
    return [(len(part) * part.isdigit(), part) for part in re.split("([0-9]+)", name)]


@v_args(inline=True)
class _Builder(Transformer_NonRecursive[Token, list[Polynomial | Token]]):
    add, sub, mul = operator.add, operator.sub, operator.mul
    truediv, neg, pow = operator.truediv, operator.neg, operator.pow

    def __init__(self, variables: Variables) -> None:
        super().__init__()
        self._vector, self._positions = as_vector(variables), variables.positions

    def chain(self, *parts: Polynomial | Token) -> list[Polynomial | Token]:
        return list(parts)

    def number(self, digits: Token) -> Polynomial:
        return as_polynomial(float(digits))

    def variable(self, name: Token) -> Polynomial:
        if name.lower() in _NOT_VARIABLES:
            raise InputError(f"numbers must be finite, not {name}")
        if name.lower() == "pi":
            raise InputError("pi would be a variable here; write its digits, or use another name")
        return self._vector[self._positions[name]]

    def call(self, name: Token, *_: Polynomial) -> Polynomial:
        raise InputError(f"not a polynomial: {name}(...); if it is a product, write {name}*(...)")
