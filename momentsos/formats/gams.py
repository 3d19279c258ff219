"""Scalar GAMS models, such as those of MINLPLib and those that GAMS Convert writes."""

import re
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from lark import Token

from momentsos.algebra import Variables
from momentsos.errors import InputError, TooLargeError
from momentsos.files.text import FilePath, read_text, reading
from momentsos.formats.evaluation import evaluate
from momentsos.formats.gams_syntax import statements
from momentsos.formats.rows import declared, ranged_problem
from momentsos.formats.syntax import (
    Node,
    Operation,
    collector_paused,
    difference_node,
    variable_node,
    variables_in,
)
from momentsos.model.problem import Problem, Sense
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.literals import as_typed
from momentsos.rigorous.traced import exact_values

_DEFAULT_BOUNDS = {
    "free": (-np.inf, np.inf),
    "positive": (0, np.inf),
    "nonnegative": (0, np.inf),
    "negative": (-np.inf, 0),
    "binary": (0, 1),
    "integer": (0, np.inf),
}
_RELATIONS = {"=e=": (0, 0), "=g=": (0, np.inf), "=l=": (-np.inf, 0)}
_SIDES = {"lo": [0], "up": [1], "fx": [0, 1]}
_SOLVER_HINTS = {"l", "m", "scale", "prior", "stage"}
_RELAXED_TYPES = {"rmip", "rmiqcp", "rminlp"}
_MODEL_TYPES = {"lp", "qcp", "nlp", "dnlp", "mip", "miqcp", "minlp", *_RELAXED_TYPES}
_MODERATE = re.compile(r"[0-9.]{1,99}([eE][+-]?[0-9]{1,2})?")
_Side = tuple[str, int]
"""A variable's key, and 0 for its lower bound or 1 for its upper."""


class _Row(NamedTuple):
    body: Node
    lower: float
    upper: float


def read_gams(path: FilePath) -> Problem:
    with reading(path) as file, collector_paused():
        (*body, solve), settings = statements(read_text(file))
        model = _Model()
        for statement in body:
            getattr(model, statement.data)(*statement.children)
        return model.solved(settings, *solve.children)


def _refusal(word: Token | Node, message: str) -> InputError:
    return InputError(f"line {word.line}: {message}")


class _Model:
    """What the statements say, with a method for each kind. Keys are names in lower case."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._kinds: dict[str, str] = {}
        self._bounds: dict[_Side, Node | float] = {}
        self._equations: dict[str, _Row | None] = {}
        self._models: dict[str, list[str]] = {}

    def variables(self, *entries: Token) -> None:
        kind = entries[0].lower() if entries[0].type == "KIND" else None
        if kind is not None and kind not in _DEFAULT_BOUNDS:
            raise _refusal(entries[0], f"{entries[0]} variables are not supported")
        for entry in entries[kind is not None :]:
            name = entry.split()[0]
            self._names.setdefault(name.lower(), name)
            if kind is not None and self._kinds.setdefault(name.lower(), kind) != kind:
                raise _refusal(entry, f"{name} is already declared {self._kinds[name.lower()]}")

    def equations(self, *entries: Token) -> None:
        for entry in entries:
            self._equations.setdefault(entry.split()[0].lower(), None)

    def definition(self, name: Token, left: Node, relation: Token, right: Node) -> None:
        if name.lower() not in self._equations:
            raise _refusal(name, f"the equation {name} is not declared")
        if self._equations[name.lower()] is not None:
            raise _refusal(name, f"the equation {name} is defined twice")
        if relation.lower() not in _RELATIONS:
            raise _refusal(relation, f"{relation} is not supported; use =E=, =L= or =G=")
        body = difference_node(left, right)
        self._equations[name.lower()] = _Row(body, *_RELATIONS[relation.lower()])

    def assignment(self, name: Token, attribute: Token, value: Node | Token) -> None:
        key, suffix = name.lower(), attribute.lower()
        if not any(key in known for known in (self._names, self._equations, self._models)):
            raise _refusal(name, f"{name} is not declared")
        if key in self._names and suffix in _SIDES:
            bound = value if isinstance(value, Node) else float("".join(value.split()))
            self._bounds |= {(key, side): bound for side in _SIDES[suffix]}
        elif suffix == "prior" and isinstance(value, Token):
            raise _refusal(name, f"{name}.prior = inf is not supported; declare {name} continuous")
        elif key not in self._models and suffix not in _SOLVER_HINTS:
            raise _refusal(name, f"{name}.{attribute} is not supported")

    def model(self, entry: Token, *members: Token) -> None:
        listed: list[str] = []
        for member in members:
            if member.lower() != "all" and member.lower() not in self._equations:
                raise _refusal(member, f"the equation {member} is not declared")
            listed += self._equations if member.lower() == "all" else [member.lower()]
        self._models[entry.split()[0].lower()] = list(dict.fromkeys(listed))

    def option(self, *settings: Any) -> None:
        for name, *value in (setting.children for setting in settings):
            if name.lower() in ("clear", "kill") or (name.lower() == "intvarup" and value != ["0"]):
                raise _refusal(name, f"the option {name} changes the model, and is not supported")

    def display(self, *_: Token) -> None:
        """Output is no part of the problem."""

    def solved(self, settings: dict[str, str], name: Any, *words: Any) -> Problem:
        parts = {word.type: word for word in words}
        written = parts["WORD"].lower()
        kind = settings.get(written.strip("%"), written.strip("%")) if "%" in written else written
        if kind not in _MODEL_TYPES:
            raise _refusal(name, f"models of type {parts['WORD']} are not supported")
        if name.lower() not in self._models:
            raise _refusal(name, f"the model {name} is not declared")
        rows = list(self._rows_of(name))
        variables = self._variables(is_relaxed=kind in _RELAXED_TYPES)
        roots = [variable_node(parts["NAME"]), *(row.body for row in rows)]
        sense = Sense.MINIMIZE if parts["SENSE"].lower().startswith("min") else Sense.MAXIMIZE
        lower, upper = np.array([row[1:] for row in rows], dtype=float).reshape(-1, 2).T
        polynomials = evaluate(roots, variables, self._positions(roots))
        return ranged_problem(sense, polynomials, Enclosure.exact(lower), Enclosure.exact(upper))

    def _rows_of(self, model: Token) -> Iterator[_Row]:
        for key in self._models[model.lower()]:
            if (row := self._equations[key]) is None:
                raise _refusal(model, f"the equation {key} is declared but not defined")
            yield row

    def _positions(self, roots: list[Node]) -> dict[str, int]:
        """The variable that each spelling stands for."""
        numbers = {key: i for i, key in enumerate(self._names)}
        positions: dict[str, int] = {}
        for node in variables_in(roots):
            if node.text in positions:
                continue
            if node.text.lower() not in numbers:
                raise _refusal(node, f"{node.text} is not a declared variable")
            positions[node.text] = numbers[node.text.lower()]
        return positions

    def _variables(self, is_relaxed: bool) -> Variables:
        given = _worked_out(self._bounds)
        kinds = [self._kinds.get(key, "free") for key in self._names]
        lower, upper = (
            as_typed(
                [
                    given.get((key, side), _DEFAULT_BOUNDS[kind][side])
                    for key, kind in zip(self._names, kinds, strict=True)
                ],
                "bounds",
                allow_infinite=True,
            )
            for side in (0, 1)
        )
        names = list(self._names.values())
        too_wide = np.isin(kinds, ["binary"]) & ((lower.mid < 0) | (upper.mid > 1))
        if too_wide.any():
            raise InputError(f"the binary {names[too_wide.argmax()]} has a bound outside 0 to 1")
        is_integer = np.isin(kinds, ["binary", "integer"]) & (not is_relaxed)
        return declared(names, lower, upper, is_integer)


def _worked_out(bounds: dict[_Side, Node | float]) -> dict[_Side, Decimal | Fraction | float]:
    """The exact value of each bound, so that 0.1*30 lets an integer be 3."""
    values: dict[_Side, Decimal | Fraction | float] = {}
    formulas: dict[_Side, Node] = {}
    for side, bound in bounds.items():
        if not isinstance(bound, Node):
            values[side] = bound
        elif (literal := _literal(bound)) is not None:
            values[side] = literal
        else:
            formulas[side] = bound
    if not formulas:
        return values
    nodes = list(formulas.values())
    for node in variables_in(nodes):
        raise _refusal(node, f"a bound must be a constant, and {node.text} is not")
    terms = evaluate(nodes, Variables.named([]), {}).flat.terms
    fractions = exact_values(terms.coefficients.sum_by(terms.owners, len(nodes)))
    if fractions is None:
        raise TooLargeError("the formulas of the bounds are past the limit of exact arithmetic")
    return values | dict(zip(formulas, fractions, strict=True))


def _literal(node: Node) -> Decimal | None:
    """The value of a plain number, whose exponent is too short to overflow a double."""
    is_negative = node.operation is Operation.NEGATION
    number = node.operands[0] if is_negative else node
    if number.operation is not Operation.NUMBER or not _MODERATE.fullmatch(number.text):
        return None
    return Decimal(f"-{number.text}" if is_negative else number.text)
