"""Where to split a node."""

import math

import numpy as np

from momentsos.arrays import Floats
from momentsos.branching.dense.admm import Iterate
from momentsos.branching.dense.policy import POLICY
from momentsos.branching.dense.relaxation import Relaxation
from momentsos.proof.trees.quadratic_forms import Multipliers, lagrangian
from momentsos.proof.trees.splits import Interval

_WHOLE = 1e-2
"""A two-valued variable with a smaller variance counts as decided."""
_LARGEST_INTEGER = 2.0**52
_TIE = 1e-3
"""The weight of a variance, which decides where no variable errs."""


def chosen_split(
    relaxation: Relaxation, iterate: Iterate, cardinality: int | None
) -> Interval | None:
    """At the mean of the variable that errs most. None if the box cannot be split.

    While a linear inequality has weight, the column `cardinality` is split until it is fixed, as
    its equality then tightens the bound.
    """
    cube = relaxation.cube
    columns = cube.columns[:-1]
    if cardinality is not None and cardinality in columns and iterate.duals.products.weights.any():
        case = relaxation.case
        count = np.floor(cube.to_box[cardinality] @ np.nan_to_num(iterate.moments[-1]))
        below = float(np.clip(count, case.lower[cardinality], case.upper[cardinality] - 1))
        return Interval(cardinality, below, below + 1)
    half_widths = cube.to_box[columns, np.arange(len(columns))]
    is_wide = half_widths > POLICY.narrowest * cube.reach[columns]
    if not is_wide.any():
        return None
    scores = np.nan_to_num(_scores(relaxation, iterate))
    place = int(np.argmax(np.where(is_wide, scores, -math.inf)))
    column = int(columns[place])
    reach = 1 - 2 * POLICY.end_share
    mean = np.nan_to_num(iterate.moments[-1, place]).clip(-reach, reach)
    value = float(cube.to_box[column, -1] + half_widths[place] * mean)
    step = relaxation.lifting.steps[column]
    if not step or abs(value) >= _LARGEST_INTEGER:
        return Interval(column, value, value)
    below = -1.0 if step == 2 else float(math.floor(value))
    return Interval(column, below, below + float(step))


def _scores(relaxation: Relaxation, iterate: Iterate) -> Floats:
    """How much each variable's covariances add to the Lagrangian. Binaries come first."""
    cube = relaxation.cube
    means = iterate.moments[-1]
    covariances = (iterate.moments - np.outer(means, means))[:-1, :-1]
    multipliers = Multipliers(iterate.duals.rows.members, iterate.duals.rows.weights)
    matrix, _ = lagrangian(relaxation.rows, cube, multipliers, has_objective=True)
    variances = np.abs(covariances.diagonal())
    errors = np.abs(matrix[:-1, :-1] * covariances).sum(axis=1)
    scores = errors / (errors.max() or 1.0) + _TIE * variances
    is_undecided = cube.is_two_valued[:-1] & (variances > _WHOLE)
    return np.asarray(is_undecided * scores if is_undecided.any() else scores)
