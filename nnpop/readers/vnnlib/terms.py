"""Linear terms, in exact arithmetic."""

import math
import re
import sys
from decimal import Decimal
from fractions import Fraction

from nnpop.readers.vnnlib.syntax import Form
from nnpop.readers.vnnlib.variables import Declarations, Variable

Term = dict[Variable | None, Fraction]
"""Nonzero coefficients, with the constant under None."""
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_MOST_DIGITS, _LEAST_EXPONENT, _MOST_BITS = 1000, -1000, 20_000


def literal(token: Form | str, parent: Form) -> Decimal | None:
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


def in_range(value: Fraction, form: Form) -> Fraction:
    """Refuse a result that no double is near, or that would make later arithmetic slow."""
    if abs(value) > sys.float_info.max:
        raise form.error("this arithmetic gives a number too large for double precision")
    if value.denominator.bit_length() > _MOST_BITS:
        raise form.error("this arithmetic gives too many digits; write its result as one number")
    return value


def read_term(item: Form | str, parent: Form, declared: Declarations) -> Term:
    if isinstance(item, Form):
        return _arithmetic(item, declared)
    if variable := declared.find(item):
        return {variable: Fraction(1)}
    if (value := literal(item, parent)) is not None:
        return {None: Fraction(value)} if value else {}
    if "[" in item:
        raise parent.error(f"{item[:30]!r} is VNN-LIB 2.0 syntax; only 1.0 is read")
    raise parent.error(f"{item[:30]!r} is neither a declared variable nor a number such as -0.5")


def difference(left: Term, right: Term, form: Form) -> Term:
    return _sum([left, _negated(right)], form)


def _arithmetic(form: Form, declared: Declarations) -> Term:
    if (operator := form.operator) not in ("+", "-", "*", "/"):
        raise form.error(f"{operator[:30]!r} is not supported in a term; use +, -, * or /")
    if not form.operands:
        raise form.error(f"{operator!r} needs an operand")
    if operator == "/" and len(form.operands) < 2:
        raise form.error("'/' needs two operands")
    first, *others = (read_term(item, form, declared) for item in form.operands)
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
            totals[key] = in_range(totals[key] + value, form) if key in totals else value
    return {key: total for key, total in totals.items() if total}


def _product(left: Term, right: Term, form: Form) -> Term:
    constant, term = (right, left) if any(left) else (left, right)
    if any(constant):
        names = " and ".join(str(next(filter(None, factor))) for factor in (left, right))
        raise form.error(f"the product of {names} is not linear")
    if not constant:
        return {}
    return {key: in_range(constant[None] * value, form) for key, value in term.items()}
