"""From the commands of a VNN-LIB file to formulas, in exact arithmetic.

Assertions hold formulas, and comparisons hold linear terms. A `not` is pushed down to those.
"""

from __future__ import annotations

import math
import re
import sys
from decimal import Decimal
from fractions import Fraction
from itertools import combinations, pairwise

from momentsos.files.text import FilePath, reading
from nnpop.model.properties import Property
from nnpop.readers.vnnlib.declarations import Declarations
from nnpop.readers.vnnlib.forms import Form, commands
from nnpop.readers.vnnlib.normal_form import Bound, Formula, Junction, Row, Variable, all_of, any_of
from nnpop.readers.vnnlib.regions import regions_of
from nnpop.readers.vnnlib.ties import merged_numbers

_WITHOUT_EFFECT = "set-logic", "check-sat", "get-model"
_VERSION = re.compile(r"<?[12](\.[0-9]+)*>?")
_ORDERS = {"<=": (True, False), "<": (True, True), ">=": (False, False), ">": (False, True)}
"""Whether the first operand is the lesser, and whether the two must differ."""
_EQUAL = "=", "=="
_UNEQUAL = "!=", "distinct"
_MOST_DISTINCT = 100
Term = dict[Variable | None, Fraction]
"""Nonzero coefficients, with the constant under None."""
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_MOST_DIGITS = 1000
_LEAST_EXPONENT = -1000
_MOST_BITS = 20_000
"""Past these, exact arithmetic on one number would be slow."""


def read_property(path: FilePath) -> Property:
    """Read a file in VNN-LIB 1.0 or 2.0, whose assertions together describe the unsafe set."""
    declared = Declarations()
    assertions: list[tuple[Formula, int]] = []
    with reading(path) as file:
        for command in commands(file):
            if (name := command.operator) == "assert":
                assertions.append((_assertion(command, declared), command.line))
            elif name == "declare-const":
                declared.add_constant(command)
            elif name == "declare-network":
                declared.add_network(command)
            elif name == "vnnlib-version":
                _require_version(command)
            elif name not in _WITHOUT_EFFECT or any(isinstance(x, Form) for x in command.items):
                raise command.error(
                    f"expected declare-const, declare-network or assert, not this {name[:30]!r}"
                )
        return _property_of(assertions, declared)


def _property_of(assertions: list[tuple[Formula, int]], declared: Declarations) -> Property:
    inputs = declared.count("X")
    outputs = declared.count("Y")
    numbers = merged_numbers((formula for formula, _ in assertions), inputs)
    copies = None if numbers is None else tuple(numbers.tolist())
    if copies is not None:
        inputs = max(copies) + 1
        assertions = [(_merged(part, copies, Form(line, [])), line) for part, line in assertions]

    def described(number: int) -> tuple[str, int]:
        return declared.described(Variable("X", copies.index(number) if copies else number))

    regions = regions_of(assertions, inputs, outputs, described)
    return Property(inputs, outputs, regions, tuple(declared.interfaces), copies)


def _merged(formula: Formula, copies: tuple[int, ...], form: Form) -> Formula:
    """With each input under its new number."""
    if isinstance(formula, Bound):
        return formula._replace(number=copies[formula.number])
    if isinstance(formula, Junction):
        parts = [_merged(part, copies, form) for part in formula.parts]
        return _joined(parts, form, is_and=formula.is_and)
    terms: list[Term] = [
        {Variable("X", copies[each.number]) if each.letter == "X" else each: weight}
        for each, weight in formula.weights
    ]
    total = _sum([*terms, {None: formula.offset}], form)
    return _below(total, {}, form, is_strict=formula.is_strict)


def _require_version(command: Form) -> None:
    match command.operands:
        case [str(version)] if _VERSION.fullmatch(version):
            return
    raise command.error("only the versions <1.0> and <2.x> of VNN-LIB are read")


def _assertion(command: Form, declared: Declarations) -> Formula:
    if len(command.operands) != 1:
        raise command.error("assert takes one formula; check the parentheses")
    return _read_formula(command.operands[0], command, declared, False)


def _read_formula(
    item: Form | str, parent: Form, declared: Declarations, is_negated: bool
) -> Formula:
    if isinstance(item, str):
        raise parent.error(f"expected a comparison in parentheses, not {item[:30]!r}")
    operator = item.operator
    operands = item.operands
    if operator in _ORDERS or operator in _EQUAL or operator in _UNEQUAL:
        if len(operands) < 2:
            raise item.error(f"{operator!r} needs two operands")
        compare = _ordering if operator in _ORDERS else _equality
        return compare(item, operator, declared, is_negated)
    if operator in ("and", "or"):
        parts = [_read_formula(part, item, declared, is_negated) for part in operands]
        return _joined(parts, item, is_and=(operator == "and") != is_negated)
    if operator == "not":
        if len(operands) != 1:
            raise item.error("'not' takes one formula; check the parentheses")
        return _read_formula(operands[0], item, declared, not is_negated)
    if operator == "=>":
        if len(operands) < 2:
            raise item.error("'=>' needs two operands")
        parts = [_read_formula(part, item, declared, not is_negated) for part in operands[:-1]]
        parts.append(_read_formula(operands[-1], item, declared, is_negated))
        return _joined(parts, item, is_and=is_negated)
    if operator == "assert":
        raise parent.error(f"a ')' is missing before the assert on line {item.line}")
    raise item.error(
        f"{operator[:30]!r} is not supported; use and, or, not, =>, <=, <, >=, >, = or !="
    )


def _joined(parts: list[Formula], form: Form, *, is_and: bool) -> Formula:
    return all_of(parts, form.line) if is_and else any_of(parts, form.line)


def _ordering(form: Form, operator: str, declared: Declarations, is_negated: bool) -> Formula:
    is_rising, is_strict = _ORDERS[operator]
    if is_negated:
        is_rising = not is_rising
        is_strict = not is_strict
    # Nearly all of a large file is plain bounds, which need no arithmetic.
    if len(items := form.items) == 3:
        variable = declared.find(items[1], form)
        value = _literal(items[2], form)
        if variable and variable.letter == "X" and value is not None:
            return Bound(variable.number, is_rising, value, is_strict)
    terms = [_read_term(operand, form, declared) for operand in form.operands]
    pairs = pairwise(terms if is_rising else terms[::-1])
    parts = [_below(*pair, form, is_strict=is_strict) for pair in pairs]
    return _joined(parts, form, is_and=not is_negated)


def _equality(form: Form, operator: str, declared: Declarations, is_negated: bool) -> Formula:
    """Two terms are equal if each is at most the other, and differ if one is below the other."""
    terms = [_read_term(operand, form, declared) for operand in form.operands]
    if operator in _UNEQUAL and len(terms) > _MOST_DISTINCT:
        raise form.error(f"{operator!r} has more than the limit of {_MOST_DISTINCT} operands")
    pairs = pairwise(terms) if operator in _EQUAL else combinations(terms, 2)
    differ = (operator in _UNEQUAL) != is_negated
    parts = []
    for pair in pairs:
        sides = [_below(*order, form, is_strict=differ) for order in (pair, pair[::-1])]
        parts.append(_joined(sides, form, is_and=not differ))
    return _joined(parts, form, is_and=not is_negated)


def _below(lesser: Term, greater: Term, form: Form, *, is_strict: bool) -> Formula:
    term = _sum([lesser, _negated(greater)], form)
    constant = term.get(None, Fraction(0))
    variables = sorted(filter(None, term))
    if not variables:
        return _joined([], form, is_and=constant < 0 if is_strict else constant <= 0)
    first = variables[0]
    if len(variables) > 1 or first.letter == "Y":
        return Row(tuple((each, term[each]) for each in variables), constant, is_strict)
    return Bound(first.number, term[first] > 0, _in_range(-constant / term[first], form), is_strict)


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
    if variable := declared.find(item, parent):
        return {variable: Fraction(1)}
    if (value := _literal(item, parent)) is not None:
        return {None: Fraction(value)} if value else {}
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
        first = _product(
            first, factor if operator == "*" else _inverse(factor, form), form, declared
        )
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


def _product(left: Term, right: Term, form: Form, declared: Declarations) -> Term:
    constant, term = (right, left) if any(left) else (left, right)
    if any(constant):
        names = " and ".join(
            declared.described(next(filter(None, each)))[0] for each in (left, right)
        )
        raise form.error(f"the product of {names} is not linear")
    if not constant:
        return {}
    return {key: _in_range(constant[None] * value, form) for key, value in term.items()}
