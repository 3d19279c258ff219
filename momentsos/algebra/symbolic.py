"""Conversion from and to SymPy. Imported on demand, because SymPy loads slowly."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from operator import add, mul
from typing import Any

import numpy as np
import sympy

from momentsos.algebra.factored import Factored
from momentsos.algebra.monomials import PAD
from momentsos.algebra.table import NO_VARIABLES, Variables
from momentsos.algebra.terms import Terms
from momentsos.errors import STRICT_INEQUALITY, InputError
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.literals import as_typed

Leaf = Callable[[Factored], Any]
"""Turns one variable or one constant into an object that has +, * and **."""


def from_sympy(expression: Any, leaf: Leaf) -> Any:
    """Rebuild an expression or a `Poly` from such leaves, keeping products as written.

    A matrix or an array gives its entries, unconverted, as nested lists.
    """
    if isinstance(expression, sympy.Poly):
        expression = expression.as_expr()
    if isinstance(expression, sympy.MatrixBase | sympy.NDimArray):
        return expression.tolist()
    if not isinstance(expression, sympy.Expr):
        raise InputError(f"not a polynomial: {expression}")
    symbols = sorted(expression.atoms(sympy.Symbol), key=lambda s: (len(str(s)), str(s)))
    table = _table(symbols)
    variables = {
        symbol: leaf(Factored(table, Terms.symbols(np.array([number]))))
        for number, symbol in enumerate(symbols)
    }
    try:
        return _convert(expression, variables, leaf)
    except RecursionError:
        raise InputError("the SymPy expression is nested too deeply") from None


def sides(relation: Any) -> tuple[Any, Any, str]:
    """The greater side of a relation, the lesser, and how it was written: <=, >= or ==."""
    if relation in (sympy.true, sympy.false):
        return sympy.Integer(0 if relation else -1), 0, ">="
    if isinstance(relation, sympy.StrictLessThan | sympy.StrictGreaterThan):
        raise InputError(f"{relation}: {STRICT_INEQUALITY}")
    if isinstance(relation, sympy.LessThan | sympy.GreaterThan):
        return relation.gts, relation.lts, relation.rel_op
    if isinstance(relation, sympy.Eq):
        return relation.lhs, relation.rhs, "=="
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


def _convert(node: Any, variables: dict[Any, Any], leaf: Leaf) -> Any:
    if node in variables:
        return variables[node]
    if node.is_Add or node.is_Mul:
        operands = (_convert(operand, variables, leaf) for operand in node.args)
        return reduce(add if node.is_Add else mul, operands)
    if (
        node.is_Pow
        and node.exp.is_number
        and node.exp.is_extended_nonnegative
        and node.exp % 1 == 0
    ):
        return _convert(node.base, variables, leaf) ** int(node.exp)
    if node.is_number:
        return leaf(Factored(NO_VARIABLES, Terms.constants(_number(node))))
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


def to_sympy(flat: Factored, shape: tuple[int, ...]) -> Any:
    """An expression, or an array of them of this shape, with the coefficients' midpoints."""
    symbols = [sympy.Symbol(name) for name in flat.variables.names]
    entries = _expressions(flat.terms, symbols + _expressions(flat.forms, symbols))
    return sympy.Array(entries, shape) if shape else entries[0]


def _expressions(terms: Terms, symbols: list[Any]) -> list[Any]:
    summands: list[list[Any]] = [[] for _ in range(terms.size)]
    for owner, row, value in zip(
        terms.owners, terms.monomials, terms.coefficients.mid.tolist(), strict=True
    ):
        number = sympy.Integer(int(value)) if value.is_integer() else sympy.Float(value)
        summands[owner].append(sympy.Mul(number, *(symbols[s] for s in row if s != PAD)))
    return [sympy.Add(*parts) for parts in summands]
