"""From the text of a VNN-LIB file to formulas, in exact arithmetic.

The text is split into S-expressions. Commands hold formulas, and comparisons hold linear terms.
"""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from momentsos import InputError, TooLargeError
from momentsos.files.text import FilePath, complaint, content_lines, reading
from nnpop.model.properties import Property
from nnpop.readers.vnnlib.normal_form import (
    Bound,
    Formula,
    Row,
    Variable,
    all_of,
    any_of,
    property_of,
)

_WITHOUT_EFFECT = "set-logic", "check-sat", "get-model"
_VERSION_2 = "vnnlib-version", "declare-network", "declare-input", "declare-output"
MAX_DEPTH = 100
_NAME = re.compile("([XY])_(0|[1-9][0-9]{0,8})")
Term = dict[Variable | None, Fraction]
"""Nonzero coefficients, with the constant under None."""
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_MOST_DIGITS = 1000
_LEAST_EXPONENT = -1000
_MOST_BITS = 20_000
"""Past these, exact arithmetic on one number would be slow."""


def read_property(path: FilePath) -> Property:
    """Read a VNN-LIB 1.0 file, whose assertions together describe the unsafe set."""
    declared = Declarations()
    assertions: list[tuple[Formula, int]] = []
    with reading(path) as file:
        for command in _commands(file):
            if (name := command.operator) == "assert":
                assertions.append((_assertion(command, declared), command.line))
            elif name == "declare-const":
                declared.add(command)
            elif name in _VERSION_2:
                raise command.error(f"{name!r} is VNN-LIB 2.0 syntax; only 1.0 is read")
            elif name not in _WITHOUT_EFFECT or any(isinstance(x, Form) for x in command.items):
                raise command.error(f"expected declare-const or assert, not this {name[:30]!r}")
        return property_of(assertions, declared.count("X"), declared.count("Y"), declared.lines)


def _assertion(command: Form, declared: Declarations) -> Formula:
    if len(command.operands) != 1:
        raise command.error("assert takes one formula; check the parentheses")
    return _read_formula(command.operands[0], command, declared)


class Form(NamedTuple):
    """What a pair of parentheses holds."""

    line: int
    items: list[Form | str]

    @property
    def operator(self) -> str:
        """The first item, in lower case."""
        if not self.items or not isinstance(first := self.items[0], str):
            raise self.error("expected an operator after '('")
        return first.lower()

    @property
    def operands(self) -> list[Form | str]:
        """The items after the operator."""
        return self.items[1:]

    def error(self, message: str) -> InputError:
        """An error to raise, which names the form's line."""
        return InputError(f"line {self.line}: {message}")


def _commands(file: Path) -> Iterator[Form]:
    """The outermost forms."""
    unclosed: list[Form] = []
    for line in content_lines(file, (";",), ""):
        number, text = line
        for token in text.replace("(", " ( ").replace(")", " ) ").split():
            if token == "(":
                unclosed.append(Form(number, []))
                if len(unclosed) > MAX_DEPTH:
                    raise TooLargeError(f"line {number}: nesting is past the limit of {MAX_DEPTH}")
            elif not unclosed:
                raise complaint(line, f"{token[:30]!r} is outside any command or ';' comment")
            elif token != ")":
                unclosed[-1].items.append(token)
            elif len(unclosed) == 1:
                yield unclosed.pop()
            else:
                closed = unclosed.pop()
                unclosed[-1].items.append(closed)
    if unclosed:
        raise unclosed[0].error("a '(' of the command that begins here is never closed")


class Declarations:
    """The variables that are declared so far, and their lines."""

    def __init__(self) -> None:
        self._variables: dict[str, Variable] = {}
        self.lines: dict[Variable, int] = {}

    def add(self, command: Form) -> None:
        """Take in a `declare-const` command."""
        match command.operands:
            case [str(name), str(sort)]:
                if not (parts := _NAME.fullmatch(name.upper())):
                    raise command.error(f"a name must be as X_0 or Y_0, not {name[:30]!r}")
                if sort.lower() != "real":
                    raise command.error(f"{name} must be Real, not {sort[:30]!r}")
                if (variable := Variable(parts[1], int(parts[2]))) in self.lines:
                    raise command.error(f"{name} is declared on line {self.lines[variable]} too")
                self._variables[parts[0]] = variable
                self.lines[variable] = command.line
            case _:
                raise command.error("expected (declare-const NAME Real)")

    def find(self, token: Form | str) -> Variable | None:
        """The variable that a token names, if any."""
        return self._variables.get(token.upper()) if isinstance(token, str) else None

    def count(self, letter: str) -> int:
        """How many inputs "X" or outputs "Y" there are. Their numbers must have no gap."""
        numbers = sorted(each.number for each in self.lines if each.letter == letter)
        if not numbers:
            raise InputError(f"{letter}_0 is not declared; a property needs inputs and outputs")
        for expected, number in enumerate(numbers):
            if number != expected:
                later = Variable(letter, number)
                raise InputError(
                    f"line {self.lines[later]}: {later} is declared, but {letter}_{expected} is not"
                )
        return len(numbers)


def _read_formula(item: Form | str, parent: Form, declared: Declarations) -> Formula:
    if isinstance(item, str):
        raise parent.error(f"expected a comparison in parentheses, not {item[:30]!r}")
    operator = item.operator
    if operator in ("<=", ">=", "="):
        return _comparison(item, operator, declared)
    if operator in ("and", "or"):
        parts = [_read_formula(part, item, declared) for part in item.operands]
        return all_of(parts, item.line) if operator == "and" else any_of(parts, item.line)
    if operator in ("<", ">"):
        raise item.error(
            f"the strict {operator!r} is not supported; write '{operator}=', for which `unsat` "
            "also answers the strict property"
        )
    if operator == "assert":
        raise parent.error(f"a ')' is missing before the assert on line {item.line}")
    raise item.error(f"{operator[:30]!r} is not supported; use and, or, <=, >= or =")


def _comparison(form: Form, operator: str, declared: Declarations) -> Formula:
    operands = form.operands
    if len(operands) < 2:
        raise form.error(f"{operator!r} needs two operands")
    # Nearly all of a large file is plain bounds, which need no arithmetic.
    variable = declared.find(operands[0])
    value = _literal(operands[1], form)
    is_plain = len(operands) == 2 and operator != "="
    if is_plain and variable and variable.letter == "X" and value is not None:
        return Bound(variable.number, operator == "<=", value)
    terms = [_read_term(operand, form, declared) for operand in operands]
    chains = {"<=": [terms], ">=": [terms[::-1]], "=": [terms, terms[::-1]]}[operator]
    pairs = (pair for chain in chains for pair in pairwise(chain))
    differences = (_sum([lesser, _negated(greater)], form) for lesser, greater in pairs)
    return all_of((_at_most_zero(difference, form) for difference in differences), form.line)


def _at_most_zero(term: Term, form: Form) -> Formula:
    constant = term.get(None, Fraction(0))
    variables = sorted(filter(None, term))
    if not variables:
        return all_of([], form.line) if constant <= 0 else any_of([], form.line)
    first = variables[0]
    last = variables[-1]
    if first.letter == "Y":
        return Row(tuple((each.number, term[each]) for each in variables), constant)
    if last.letter == "Y":
        raise form.error(f"a comparison mixes the input {first} with the output {last}")
    if first != last:
        raise form.error(f"a comparison couples the inputs {first} and {last}; only boxes are read")
    value = _in_range(-constant / term[first], form)
    return Bound(first.number, term[first] > 0, value)


def _literal(token: Form | str, parent: Form) -> Decimal | None:
    """The number that a token is, if any."""
    if not isinstance(token, str) or not _NUMBER.fullmatch(token):
        return None
    if len(token) > _MOST_DIGITS:
        raise parent.error(f"a number has more than the limit of {_MOST_DIGITS:,} digits")
    if math.isinf(double := float(token)):
        raise parent.error(f"{token[:30]} is too large for double precision")
    if double:
        return Decimal(token)
    digits, _, exponent = token.lower().partition("e")
    if not Decimal(digits):
        return Decimal(0)
    if int(exponent or 0) < _LEAST_EXPONENT:
        raise parent.error(f"{token[:30]} is too small for double precision")
    return Decimal(token)


def _in_range(value: Fraction, form: Form) -> Fraction:
    """Refuse a result that no double is near, or that would make later arithmetic slow."""
    if abs(value) > sys.float_info.max:
        raise form.error("this arithmetic gives a number too large for double precision")
    if value.denominator.bit_length() > _MOST_BITS:
        raise form.error("this arithmetic gives too many digits; write its result as one number")
    return value


def _read_term(item: Form | str, parent: Form, declared: Declarations) -> Term:
    if isinstance(item, Form):
        return _arithmetic(item, declared)
    if variable := declared.find(item):
        return {variable: Fraction(1)}
    if (value := _literal(item, parent)) is not None:
        return {None: Fraction(value)} if value else {}
    if "[" in item:
        raise parent.error(f"{item[:30]!r} is VNN-LIB 2.0 syntax; only 1.0 is read")
    raise parent.error(f"{item[:30]!r} is neither a declared variable nor a number such as -0.5")


def _arithmetic(form: Form, declared: Declarations) -> Term:
    if (operator := form.operator) not in ("+", "-", "*", "/"):
        raise form.error(f"{operator[:30]!r} is not supported in a term; use +, -, * or /")
    if not form.operands:
        raise form.error(f"{operator!r} needs an operand")
    if operator == "/" and len(form.operands) < 2:
        raise form.error("'/' needs two operands")
    first, *others = (_read_term(item, form, declared) for item in form.operands)
    if operator == "+":
        return _sum([first, *others], form)
    if operator == "-":
        return _sum([first, *map(_negated, others)], form) if others else _negated(first)
    for factor in others:
        first = _product(first, factor if operator == "*" else _inverse(factor, form), form)
    return first


def _inverse(term: Term, form: Form) -> Term:
    if any(term) or not term:
        raise form.error("a divisor must be a number other than 0")
    return {None: 1 / term[None]}


def _negated(term: Term) -> Term:
    return {key: -value for key, value in term.items()}


def _sum(terms: list[Term], form: Form) -> Term:
    totals: Term = {}
    for term in terms:
        for key, value in term.items():
            totals[key] = _in_range(totals[key] + value, form) if key in totals else value
    return {key: total for key, total in totals.items() if total}


def _product(left: Term, right: Term, form: Form) -> Term:
    constant, term = (right, left) if any(left) else (left, right)
    if any(constant):
        names = " and ".join(str(next(filter(None, factor))) for factor in (left, right))
        raise form.error(f"the product of {names} is not linear")
    if not constant:
        return {}
    return {key: _in_range(constant[None] * value, form) for key, value in term.items()}
