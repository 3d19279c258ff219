"""Compiled: the variables on which a program's solution is not a point of the problem."""

import math

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.proof.trees.lifting import Rows
from momentsos.runtime.jit import kernel


@kernel()
def fractional(steps: Floats, count: int, z: Floats, tolerance: float) -> tuple[Ints, Floats]:
    """The discrete variables that lie between two values, and the share of the way to the next."""
    variables = np.empty(count, np.int64)
    shares = np.empty(count)
    found = 0
    for variable in range(count):
        if steps[variable]:
            share = ((z[variable] + steps[variable] - 1) / steps[variable]) % 1
            if tolerance < share < 1 - tolerance:
                variables[found] = variable
                shares[found] = share
                found += 1
    return variables[:found], shares[:found]


@kernel()
def product_errors(
    rows: Rows, monomials: Ints, lower: Floats, upper: Floats, z: Floats, tolerance: float
) -> tuple[Floats, float]:
    """Each variable's share in the errors of monomials that make a row fail, and the errors that
    cuts can remove. A row's errors count relative to its terms' sizes, the objective's as a whole.
    """
    count = len(z)
    errors = np.zeros(count)
    for column in range(rows.constant + 1, count):
        value = 1.0
        for variable in monomials[column]:
            value *= z[variable] if variable >= 0 else 1.0
        errors[column] = value - z[column]
    harms = np.zeros(count)
    for row in range(len(rows.starts) - 1):
        total = size = moved = 0.0
        for term in range(rows.starts[row], rows.starts[row + 1]):
            column = rows.columns[term]
            total += rows.lows[term] * (errors[column] + (z[column] if row else 0.0))
            moved += abs(rows.lows[term] * errors[column])
            size += abs(rows.lows[term] * z[column])
        failure = total if row == 0 else abs(total) if row >= rows.first_equality else -total
        if not (failure > tolerance * size and 0 < moved < math.inf):
            continue
        for term in range(rows.starts[row], rows.starts[row + 1]):
            column = rows.columns[term]
            harm = rows.lows[term] * errors[column] * math.copysign(1.0, total)
            if harm > 0:
                harms[column] += harm / moved * failure / (size + moved)
    shares = np.zeros(rows.constant)
    convex = 0.0
    for column in range(rows.constant + 1, count):
        if not harms[column]:
            continue
        factors = monomials[column]
        is_square = factors[-1] == factors[-2] and (len(factors) == 2 or factors[-3] < 0)
        if is_square and errors[column] > 0:
            convex += harms[column]
            continue
        for variable in factors:
            if variable >= 0 and lower[variable] < upper[variable]:
                shares[variable] += harms[column]
    return shares, convex
