"""From the rows and columns of a file to a problem."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from momentsos.algebra import Domain, Polynomial, Variables
from momentsos.algebra.table import require_variable_count
from momentsos.arrays import Bools
from momentsos.errors import InputError
from momentsos.model.problem import Problem, Sense, maximize, minimize
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.traced import exact_values


def declared(
    names: Sequence[str], lower: Enclosure, upper: Enclosure, is_integer: Bools
) -> Variables:
    """Variables with these bounds. An integer from 0 to 1 is a binary."""
    require_variable_count(len(names))
    impossible = (lower.mid == np.inf) | (upper.mid == -np.inf)
    if impossible.any():
        name = names[int(impossible.argmax())]
        raise InputError(f"{name} has a lower bound of +inf or an upper bound of -inf")
    domains = np.where(is_integer, Domain.INTEGER, Domain.REAL)
    table = replace(Variables.named(names), domains=domains).with_bounds(lower, upper)
    is_binary = is_integer & (table.lower == 0) & (table.upper == 1)
    is_binary &= (table.point_bounds[0] == 0) & (table.point_bounds[1] == 1)
    return replace(table, domains=np.where(is_binary, Domain.BINARY, domains))


def ranged_problem(sense: Sense, rows: Polynomial, lower: Enclosure, upper: Enclosure) -> Problem:
    """Optimise rows[0] subject to lower <= rows[1:] <= upper, where a side may be infinite."""
    impossible = (lower.mid == np.inf) | (upper.mid == -np.inf)
    if impossible.any():
        raise InputError(f"constraint {impossible.argmax() + 1} is >= +inf or <= -inf")
    bodies = rows[1:]
    fixed = _are_equal(lower, upper)
    below = np.isfinite(lower.mid) & ~fixed
    above = np.isfinite(upper.mid) & ~fixed
    constraints = [
        bodies[fixed] == lower[fixed],
        bodies[below] >= lower[below],
        bodies[above] <= upper[above],
    ]
    return (minimize if sense is Sense.MINIMIZE else maximize)(rows[0], constraints)


def _are_equal(lower: Enclosure, upper: Enclosure) -> Bools:
    """Two decimals may share a double. Where that cannot be told, both sides are kept."""
    is_equal = np.asarray(lower.mid == upper.mid)
    doubtful = is_equal & ((lower.radius > 0) | (upper.radius > 0))
    if doubtful.any():
        first = exact_values(lower[doubtful])
        second = exact_values(upper[doubtful])
        is_equal[doubtful] = False if first is None or second is None else first == second
    return is_equal
