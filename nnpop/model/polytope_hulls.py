"""A proved box around a polytope, some of whose inputs have no bounds of their own."""

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, enclose_product
from nnpop.model.costs import afford
from nnpop.model.intervals import Interval

_exact = Enclosure.exact
_INFEASIBLE = 2
"""A status of `linprog`."""


class EmptySetError(InputError):
    """It is proved that no point meets the inequalities."""


class UnboundedSetError(InputError):
    """No bound on one input follows from the inequalities."""

    def __init__(self, position: int, is_upper: bool) -> None:
        side = "upper" if is_upper else "lower"
        super().__init__(f"a polytope must be bounded, and input {position} has no {side} bound")
        self.position = position
        self.is_upper = is_upper


def hull(normals: Enclosure, limits: Floats, ends: Interval) -> Interval:
    """Finite ends in place of the infinite ones, for the x between them with normals @ x <= limits.

    For multipliers v >= 0, s x_i <= v'b + (s e_i - A'v)'x. The last term is rounding error, and is
    bounded by a share of the very ends that are sought.
    """
    size = len(ends[0])
    stated = np.append(-ends[0], ends[1])
    is_known = np.isfinite(stated)
    if is_known.all():
        return ends
    for end in np.flatnonzero(~is_known & ~np.tile(normals.mid.any(axis=0), 2))[:1].tolist():
        raise UnboundedSetError(end % size, end >= size)
    afford("the polytope's bounds", cells=12 * size**2)
    units = np.vstack([-np.eye(size), np.eye(size)])
    normals = Enclosure.concatenate([normals, _exact(units[is_known])])
    limits = np.append(limits, stated[is_known])
    missing = np.flatnonzero(~is_known)
    weights = _exact([_multipliers(normals.mid, limits, each) for each in missing.tolist()])
    rest = _exact((_exact(units[missing]) - enclose_product(weights, normals)).magnitude)
    stated[missing] = enclose_product(weights, _exact(limits)).upper
    sizes = np.abs(stated).reshape(2, size).max(axis=0)
    sizes[sizes == 0] = sizes.max() or 1
    # If abs(x) <= t * sizes, then t <= 1 + t * share.
    growth = enclose_product(rest, _exact(sizes))
    shares = (growth / _exact(sizes[missing % size])).upper
    if not shares.max() < 0.5:
        is_upper, position = divmod(int(missing[shares.argmax()]), size)
        raise UnboundedSetError(position, bool(is_upper))
    stated[missing] = (_exact(stated[missing]) + growth * _exact(2.0)).upper
    return -stated[:size], stated[size:]


def _multipliers(normals: Floats, limits: Floats, end: int) -> Floats:
    """Those that bound one input. Ends are numbered: first the lower ones, then the upper."""
    from scipy.optimize import linprog  # slow to import

    # HiGHS's tolerances are absolute, so columns, rows and limits are brought to size 1.
    coupled = normals[np.count_nonzero(normals, axis=1) > 1]
    columns = np.abs(coupled).max(axis=0, initial=0.0)
    columns[columns == 0] = 1
    rows = np.abs(normals / columns).max(axis=1)
    rows[rows == 0] = 1
    scaled = normals / columns / rows[:, None]
    reach = limits / rows
    reach /= np.median(np.abs(reach[reach != 0])) if reach.any() else 1
    is_upper, position = divmod(end, len(columns))
    costs = np.eye(1, len(columns), position)[0] * (-1 if is_upper else 1)
    found = linprog(costs, scaled, reach, bounds=(None, None))
    if found.status == _INFEASIBLE:
        # Any multipliers will do. The box that they give then shows that the set is empty.
        found = linprog(costs, scaled, np.abs(reach), bounds=(None, None))
    if not found.success:
        raise UnboundedSetError(position, bool(is_upper))
    return np.asarray((-found.ineqlin.marginals / rows / columns[position]).clip(min=0))
