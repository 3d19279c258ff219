"""Conversion from and to SymPy. Imported on demand, because SymPy loads slowly."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from operator import add, mul
from typing import Any

import numpy as np
import sympy

from momentsos.algebra.declaration import as_vector
from momentsos.algebra.monomials import PAD
from momentsos.algebra.polynomial import STRICT_INEQUALITY, Constraint, Polynomial, stack
from momentsos.algebra.table import Variables
from momentsos.algebra.terms import Terms
from momentsos.errors import InputError
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.literals import as_typed


def from_sympy(expression: Any) -> Polynomial:
    """Convert an expression, a `Poly`, a matrix or an array, keeping products as written."""
    if isinstance(expression, sympy.Poly):
        expression = expression.as_expr()
    if isinstance(expression, sympy.MatrixBase | sympy.NDimArray):
        entries = sympy.flatten(expression.tolist())
        return stack(map(from_sympy, entries)).reshape(tuple(map(int, expression.shape)))
    if not isinstance(expression, sympy.Expr):
        raise InputError(f"not a polynomial: {expression}")
    symbols = sorted(expression.atoms(sympy.Symbol), key=lambda s: (len(str(s)), str(s)))
    try:
        return _convert(expression, dict(zip(symbols, as_vector(_table(symbols)), strict=True)))
    except RecursionError:
        raise InputError("the SymPy expression is nested too deeply") from None


def constraint_from_sympy(relation: Any) -> Constraint:
    if relation in (sympy.true, sympy.false):
        return from_sympy(sympy.Integer(0 if relation else -1)) >= 0
    if isinstance(relation, sympy.StrictLessThan | sympy.StrictGreaterThan):
        raise InputError(f"{relation}: {STRICT_INEQUALITY}")
    if isinstance(relation, sympy.LessThan | sympy.GreaterThan):
        return from_sympy(relation.gts) >= from_sympy(relation.lts)
    if isinstance(relation, sympy.Eq):
        return from_sympy(relation.lhs) == from_sympy(relation.rhs)
    raise InputError(f"{relation} is not a constraint; use <=, >= or sympy.Eq")


def _table(symbols: list[Any]) -> Variables:
    """Sign assumptions become bounds, since SymPy may already have simplified with them."""
    for symbol in symbols:
        if symbol.is_integer or symbol.is_real is False:
            raise InputError(f"the symbol {symbol} must be a real variable, with a sign at most")
    if len(set(map(str, symbols))) < len(symbols) or any(symbol.is_Dummy for symbol in symbols):
        raise InputError("a name identifies a variable: use symbols with distinct names, no Dummy")
    return replace(
        Variables.named([str(symbol) for symbol in symbols]),
        lower=np.array([0.0 if symbol.is_nonnegative else -np.inf for symbol in symbols]),
        upper=np.array([0.0 if symbol.is_nonpositive else np.inf for symbol in symbols]),
    )


def _convert(node: Any, symbols: dict[Any, Polynomial]) -> Polynomial:
    if node in symbols:
        return symbols[node]
    if node.is_Add or node.is_Mul:
        return reduce(add if node.is_Add else mul, (_convert(arg, symbols) for arg in node.args))
    if (
        node.is_Pow
        and node.exp.is_number
        and node.exp.is_extended_nonnegative
        and node.exp % 1 == 0
    ):
        return _convert(node.base, symbols) ** int(node.exp)
    if node.is_number:
        return Polynomial.constant(_number(node))
    raise InputError(f"not a polynomial: {node}")


def _number(node: Any) -> Enclosure:
    if not node.is_real or not math.isfinite(float(node)):
        raise InputError(f"coefficients must be finite real numbers, but one is {node}")
    if node.is_Float:
        return as_typed(node, "coefficients")
    if node.is_Rational:
        return as_typed(Fraction(node.p, node.q), "coefficients")
    try:
        value = float(node.evalf(30, strict=True))
    except sympy.PrecisionExhausted:
        raise InputError(f"the constant {node} cannot be evaluated accurately") from None
    return Enclosure(np.array(value), np.spacing(np.array(abs(value))))


def to_sympy(polynomial: Polynomial) -> Any:
    flat = polynomial.flat
    symbols = [sympy.Symbol(name) for name in flat.variables.names]
    entries = _expressions(flat.terms, symbols + _expressions(flat.forms, symbols))
    return sympy.Array(entries, polynomial.shape) if polynomial.shape else entries[0]


def _expressions(terms: Terms, symbols: list[Any]) -> list[Any]:
    summands: list[list[Any]] = [[] for _ in range(terms.size)]
    for owner, row, value in zip(
        terms.owners, terms.monomials, terms.coefficients.mid.tolist(), strict=True
    ):
        number = sympy.Integer(int(value)) if value.is_integer() else sympy.Float(value)
        summands[owner].append(sympy.Mul(number, *(symbols[s] for s in row if s != PAD)))
    return [sympy.Add(*parts) for parts in summands]
