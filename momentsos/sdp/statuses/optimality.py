"""Whether a solver's point is optimal, with each constraint judged beside its own terms.

In a norm, a point can come as near as one likes to satisfying an infeasible program, or to a value
across a duality gap. Such a point wholly violates a constraint whose terms are small, or is huge.
So S must be definite once each diagonal element is raised by a small share of its terms, and that
share falls as y outgrows the data. The entries are in their natural units.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from momentsos.arrays import Floats, reciprocals, sum_by
from momentsos.linalg.devices import norm
from momentsos.rigorous.enclosure import UNIT_ROUNDOFF, gamma
from momentsos.sdp.program import COST
from momentsos.sdp.solution import Solution, SolverStatus
from momentsos.sdp.statuses.matrices import Primal, Slack, by_matrix, projected, supports
from momentsos.sdp.transforms.entries import ProgramEntries

_GAP_FACTOR = 2.0
_RESIDUAL_FACTOR = 10.0
"""By these the errors may exceed the solver's tolerance, which is for another measure."""
_NOISE_FACTOR = 10.0
"""A value within this many gaps of 0 may be 0."""
_ZERO_SHARE = 1e-3
"""Of its terms, to which the gap of such a value is relative."""
_LARGEST_SHARE = 1e-3
"""Of its own terms, by which a constraint on X may fail even if they are tiny."""
_GROWTH_POWER = 3
"""[[x, 1], [1, 0]] is never PSD, but lacks only 1 / x. With a third row it can be 1 / x^3."""
_COSTLESS_STEPS = (1e3, 1e6, 1e12)
"""Multiples of y, by which to move where that raises S and leaves the value alone."""
_NEGLIGIBLE_DIAGONALS = (1e-8, 1e-6, 1e-4)
"""A constraint that forces rows of X to zero is judged without the rows that are nearly so."""


@dataclass(frozen=True)
class _PrimalPoint:
    matrix: Primal
    residuals: Floats
    value: float
    size: float
    """Of the terms of the value."""
    error: float


def checked_optimum(entries: ProgramEntries, solution: Solution, tolerance: float) -> Solution:
    """With the y and the values that pass, or else `inaccurate`, with the error that was found.

    What should be zero is only near it in a solver's answer, so small elements are also tried at 0.
    """
    limit = _RESIDUAL_FACTOR * tolerance
    whole = Primal.of(entries, solution)
    first = _primal_point(entries, whole, limit)
    if _passes(entries, first, solution.dual, tolerance):
        return _with_point(entries, solution, first, solution.dual)
    parts = (whole.on(entries, kept) for kept in supports(whole.lengths**2)[1:])
    primals = [first, *(_primal_point(entries, part, limit) for part in parts)]
    for dual in _nearby_duals(entries, first, solution.dual, tolerance):
        for primal in primals:
            if _passes(entries, primal, dual, tolerance):
                return _with_point(entries, solution, primal, dual)
    error = max(
        solution.error,
        first.error,
        _relative_gap(entries, first, solution.dual),
        _dual_error(entries, first, solution.dual, limit),
    )
    measured = _with_point(entries, solution, first, solution.dual)
    return replace(measured, status=SolverStatus.INACCURATE, error=error)


def _with_point(
    entries: ProgramEntries, solution: Solution, primal: _PrimalPoint, dual: Floats
) -> Solution:
    dual_value = float(entries.rhs @ dual)
    return replace(solution, dual=dual, primal_value=primal.value, dual_value=dual_value)


def _passes(entries: ProgramEntries, primal: _PrimalPoint, dual: Floats, tolerance: float) -> bool:
    limit = _RESIDUAL_FACTOR * tolerance
    return (
        primal.error <= limit
        and _relative_gap(entries, primal, dual) <= _GAP_FACTOR * tolerance
        and _is_dual_feasible(entries, primal, dual, limit)
    )


def _primal_point(entries: ProgramEntries, matrix: Primal, limit: float) -> _PrimalPoint:
    products = matrix.products(entries)
    sizes = matrix.sizes(entries)
    residuals = entries.rhs - products[:COST]
    error = float(np.abs(residuals).max()) / max(1.0, norm(entries.rhs))
    shares = _residual_shares(entries, products, sizes)
    largest_share = max(_LARGEST_SHARE, limit)
    unit = min(1.0, float(matrix.lengths.max()) ** 2)
    for level in _NEGLIGIBLE_DIAGONALS:
        if shares.max() > largest_share:
            part = matrix.on(entries, matrix.lengths**2 > level * unit)
            of_part = _residual_shares(entries, part.products(entries), part.sizes(entries))
            shares = np.minimum(shares, of_part)
    if not shares.max() <= largest_share:
        error = max(error, float(shares.max()))
    return _PrimalPoint(matrix, residuals, float(products[COST]), float(sizes[COST]), error)


def _residual_shares(entries: ProgramEntries, products: Floats, sizes: Floats) -> Floats:
    terms = np.abs(entries.rhs) + sizes[:COST]
    return np.abs(entries.rhs - products[:COST]) * reciprocals(terms)


def _gap(entries: ProgramEntries, primal: _PrimalPoint, dual: Floats) -> float:
    """With what the residuals are worth, which can cancel a gap."""
    worth = float(dual @ primal.residuals)
    return abs(primal.value - float(entries.rhs @ dual) + worth) + abs(worth)


def _relative_gap(entries: ProgramEntries, primal: _PrimalPoint, dual: Floats) -> float:
    gap = _gap(entries, primal, dual)
    return gap / _value_size(entries, primal, dual) if gap else 0.0


def _value_size(entries: ProgramEntries, primal: _PrimalPoint, dual: Floats) -> float:
    """The value. If that may be 0, a share of its terms, as far as the data explain them."""
    terms = max(primal.size, float(np.abs(entries.rhs) @ np.abs(dual)))
    noise = _gap(entries, primal, dual) + UNIT_ROUNDOFF * terms
    if abs(primal.value) > _NOISE_FACTOR * noise:
        return abs(primal.value)
    unit = norm(entries.values[entries.matrices == COST]) * norm(entries.rhs)
    return max(_ZERO_SHARE * min(terms, unit), np.finfo(float).tiny)


def _is_dual_feasible(
    entries: ProgramEntries, primal: _PrimalPoint, dual: Floats, limit: float
) -> bool:
    slack = Slack(entries, dual)
    is_empty = slack.sizes == 0
    scales = _largest_scales(entries, slack)
    if not slack.vanishes(is_empty, limit, float(scales[is_empty].min(initial=np.inf))):
        return False
    allowances = limit * np.minimum(slack.sizes, scales)
    worth = float(allowances @ primal.matrix.lengths**2)
    affordable = limit * _value_size(entries, primal, dual)
    if worth > affordable and primal.size + np.abs(entries.rhs) @ np.abs(dual) > 0:
        allowances *= affordable / worth
    # Cholesky's test passes matrices that are indefinite by about this much.
    orders = entries.block_sizes[entries.blocks]
    allowances -= UNIT_ROUNDOFF * np.where(orders > 1, orders, 0) * slack.sizes
    # An equality cannot hold with room to spare.
    allowances += gamma(0) * np.where(entries.is_free, slack.sizes, 0.0)
    return slack.is_definite(allowances, is_empty)


def _largest_scales(entries: ProgramEntries, slack: Slack) -> Floats:
    """For each row, the size of its block of C, divided by a power of how far S has outgrown C."""
    is_cost = entries.matrices == COST
    blocks = entries.blocks[entries.rows[is_cost]]
    squares = entries.values[is_cost] ** 2
    norms = np.sqrt(sum_by(blocks, squares, len(entries.block_sizes)))
    scales = np.maximum(norms, 1.0)[entries.blocks]
    is_curved = entries.block_sizes[entries.blocks] > 1
    growth = float((slack.sizes / scales)[is_curved].max(initial=0.0))
    return np.asarray(scales / np.maximum(growth, 1.0) ** _GROWTH_POWER)


def _dual_error(entries: ProgramEntries, primal: _PrimalPoint, dual: Floats, limit: float) -> float:
    """0 if y passes. Otherwise a limit at which it would, up to 1."""
    if _is_dual_feasible(entries, primal, dual, limit):
        return 0.0
    while (limit := 10 * limit) < 1:
        if _is_dual_feasible(entries, primal, dual, limit):
            return limit
    return 1.0


def _nearby_duals(
    entries: ProgramEntries, primal: _PrimalPoint, dual: Floats, tolerance: float
) -> Iterator[Floats]:
    """y moved into the cone, as far as the tolerance pays for, and y with small elements at 0."""
    inward = _inward_signs(entries)
    is_costless = entries.rhs == 0
    if (price := -float(inward @ entries.rhs)) > 0:
        step = tolerance * _value_size(entries, primal, dual) / price
        yield _on_equalities(entries, dual + step * inward)
    for kept in supports(np.abs(dual)):
        yield _on_equalities(entries, np.where(kept, dual, 0.0))
    if inward[is_costless].any():
        for step in _COSTLESS_STEPS:
            moved = dual + step * np.abs(dual).max() * np.where(is_costless, inward, 0.0)
            yield _on_equalities(entries, moved)


def _inward_signs(entries: ProgramEntries) -> Floats:
    """Where A_i is diagonal and of one sign, the way in which y_i raises S. Elsewhere 0."""
    is_raising = entries.is_diagonal & ~entries.is_free[entries.rows]
    counts = by_matrix(entries, np.ones(len(entries.values)))[:COST]
    signs = by_matrix(entries, np.where(is_raising, np.sign(entries.values), 0.0))[:COST]
    return np.where(np.abs(signs) == counts, -np.sign(signs), 0.0)


def _on_equalities(entries: ProgramEntries, dual: Floats) -> Floats:
    """y, with its elements changed by the least shares that make B'y = f."""
    if not entries.is_free.any():
        return dual
    matrix = Slack(entries, dual).terms_in(entries.is_free)
    shares = projected(matrix[:, :COST], np.ones(len(dual)), -matrix[:, [COST]].toarray()[:, 0])
    return np.asarray(shares * dual)
