"""The last digits of a point that is already near a minimiser, as an atom of flat moments is.

Its active constraints are then plain to see, and Newton's method on the optimality conditions
needs two steps.
"""

import numpy as np
from scipy.linalg import lapack

from momentsos.algebra import Factored
from momentsos.algebra.evaluation import evaluate, hessian, jacobian
from momentsos.arrays import Floats, Ints

_ON_BOUND = 1e-7
"""A point this near a corner of the box is taken to be that corner, with no test of slopes."""
_NEAR = 1e-4
"""In scaled units: how far the point may move, and how near a constraint is if it is active."""
_MOST_STEPS = 3
_LAST_STEP = 1e-9
"""Convergence is quadratic, so after a step this short only rounding errors are left."""


def refined(
    functions: Factored, inequalities: int, start: Floats, free: Ints, box: tuple[Floats, Floats]
) -> Floats | None:
    """The strict stationary point next to `start`, or None if Newton's method finds none at once.

    `functions` are the objective, that many inequalities, and the equalities. `box` has the bounds
    of the `free` variables.
    """
    point = start.copy()
    lower, upper = box
    is_low = point[free] < lower + _NEAR
    is_high = point[free] > upper - _NEAR
    point[free] = np.where(is_low, lower, np.where(is_high, upper, point[free]))
    loose = free[~(is_low | is_high)]
    count = len(loose)
    scales = functions.scales
    values = evaluate(functions, point) / scales
    is_inequality = np.arange(1, functions.size) <= inequalities
    active = 1 + np.flatnonzero(~is_inequality | (values[1:] < _NEAR))
    if not count:
        is_unmoved = np.abs(point - start).max(initial=0) < _ON_BOUND
        return point if is_unmoved else None
    if len(active) > count:
        return None
    weights = np.zeros(functions.size)
    """Those of the Lagrangian."""
    weights[0] = 1.0
    system = np.zeros((count + len(active),) * 2)
    for number in range(_MOST_STEPS):
        slopes = jacobian(functions, point) / scales[:, None]
        normals = slopes[active][:, loose]
        if not number:
            if len(active):
                weights[active] = _solved(normals @ normals.T, -normals @ slopes[0, loose])
            system[:count, :count] = hessian(functions, point, weights / scales)[loose][:, loose]
        system[count:, :count] = normals
        system[:count, count:] = normals.T
        step = _solved(system, -np.append(weights @ slopes[:, loose], values[active]))
        length = np.abs(step[:count]).max()
        if not length < _NEAR:
            return None
        point[loose] += step[:count]
        weights[active] += step[count:]
        if length < _LAST_STEP:
            pulls = weights @ slopes[:, free]
            wrong_ways = weights[1 : 1 + inequalities], -pulls[is_low], pulls[is_high]
            is_held = np.concatenate(wrong_ways).max(initial=0) <= _LAST_STEP
            is_inside = ((lower <= point[free]) & (point[free] <= upper)).all()
            return point if is_held and is_inside else None
        values = evaluate(functions, point) / scales
    return None


def _solved(matrix: Floats, rhs: Floats) -> Floats:
    """NaN for a singular matrix."""
    _, _, solution, failed = lapack.dgesv(matrix, rhs)
    return np.full(len(rhs), np.nan) if failed else solution
