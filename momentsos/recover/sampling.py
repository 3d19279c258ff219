"""Random points with given first and second moments."""

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.arrays import Floats, Ints
from momentsos.model.moments import FactoredMoments, MomentTable
from momentsos.recover.extraction import moment_matrix


def first_order_factor(table: MomentTable | None, members: Ints, domains: Ints) -> Floats | None:
    """V with V V' the moment matrix of (1, x). Missing moments are those of a unit Gaussian."""
    if table is None:
        return None
    if isinstance(table, FactoredMoments):
        return table.factor
    basis = np.append(mono.PAD, members)[:, None]
    matrix = moment_matrix(table, basis, domains, mono.constant()[0])
    values, vectors = np.linalg.eigh(np.where(np.isfinite(matrix), matrix, np.eye(len(matrix))))
    return np.asarray(vectors * np.sqrt(values.clip(min=0)))


def hyperplane_signs(factor: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Goemans and Williamson's rounding: rows of signs for (1, x), each starting with +1."""
    signs = np.where(rng.standard_normal((count, factor.shape[1])) @ factor.T >= 0, 1.0, -1.0)
    return signs * signs[:, :1]


def gaussian_points(factor: Floats, count: int, rng: np.random.Generator) -> Floats:
    """The mean, and then samples of x."""
    one = factor[0] / np.linalg.norm(factor[0])
    directions = rng.standard_normal((count, len(one)))
    directions[0] = 0
    directions += np.outer(1 - directions @ one, one)
    return directions @ factor[1:].T
