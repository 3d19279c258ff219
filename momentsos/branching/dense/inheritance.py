"""A child's warm start, from its parent's last iterate."""

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.branching.dense.admm import Iterate
from momentsos.branching.dense.duals import Duals, Pool
from momentsos.proof.trees.quadratic_forms import Cube


def inherited(iterate: Iterate, parent: Cube, child: Cube) -> Iterate:
    """The same matrices on the child's cube, and the same cuts less its fixed variables."""
    to_child = _change(parent, child)
    to_parent = _change(child, parent)
    values = np.where(to_parent[parent.places, -1] < 0, -1, 1)
    values[child.columns[:-1]] = 0
    duals = iterate.duals.active()
    kept = parent.places[child.columns[:-1]]
    duals = Duals(
        duals.rows,
        Pool(duals.squares.members[kept], duals.squares.weights[kept]),
        duals.secants,
        _fixed_products(duals.products, values),
        _fixed_cliques(duals.cliques, values),
    )
    moments = to_child @ iterate.moments @ to_child.T
    curvatures = iterate.curvatures @ to_parent[:-1, :-1] ** 2
    return Iterate(moments, to_parent.T @ iterate.slack @ to_parent, curvatures, duals)


def _change(source: Cube, target: Cube) -> Floats:
    """The matrix that gives the target's z from the source's."""
    change = np.linalg.solve(target.to_box[target.columns], source.to_box[target.columns])
    return np.asarray(change, dtype=np.float64)


def _fixed_cliques(cliques: Pool, values: Ints) -> Pool:
    """Replace literals by the constant. `values` has the sign of each fixed column, and else 0."""
    constant = len(values)
    fixed = np.sign(cliques.members) * values[np.abs(cliques.members) - 1]
    members = np.where(fixed == 0, cliques.members, 0)
    members = np.take_along_axis(members, np.argsort(members == 0, axis=1, kind="stable"), axis=1)
    lengths = np.count_nonzero(members, axis=1)
    total = fixed.sum(axis=1, keepdims=True)
    beyond = np.arange(members.shape[1]) - lengths[:, None]
    members = np.where((beyond >= 0) & (beyond < np.abs(total)), np.sign(total) * constant, members)
    is_kept = (lengths >= 2) & (np.count_nonzero(members, axis=1) >= 3)
    return Pool(members[is_kept], cliques.weights[is_kept]).merged()


def _fixed_products(products: Pool, values: Ints) -> Pool:
    """The same for products, in which a factor 1 +- z_i becomes 2, or else 0."""
    count = len(values)
    sides = np.concatenate([values, -values, [0]])[np.minimum(products.members, 2 * count)]
    members = np.where(sides > 0, count - 1, products.members)
    is_kept = (sides >= 0).all(axis=1)
    return Pool(members[is_kept], products.weights[is_kept]).merged()
