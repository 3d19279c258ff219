"""The same problem, stated differently."""

import numpy as np

import momentsos as ms
from momentsos.algebra import Variables
from momentsos.algebra.factored import affine_images
from momentsos.rigorous.enclosure import Enclosure


def in_other_units(problem, shift, scale):
    """x = shift + scale * u, for the real variables."""
    table = problem.variables
    is_real = table.is_real
    shift = np.where(is_real, shift, 0.0)
    scale = np.where(is_real, scale, 1.0)
    bounds = ((end - shift) / scale for end in (table.lower, table.upper))
    other = Variables(table.names, table.domains, *bounds)
    images = affine_images(Enclosure.exact(shift), Enclosure.exact(scale))
    return problem.mapped(lambda part: part.composed(images, other))


def rescaled(problem, rng):
    return in_other_units(problem, 0.0, 10 ** rng.uniform(-4, 4, len(problem.variables)))


def shifted(problem, rng):
    return in_other_units(problem, rng.uniform(-10, 10, len(problem.variables)), 1.0)


def reordered(problem, rng):
    table = problem.variables
    order = rng.permutation(len(problem.variables))
    names = tuple(table.names[i] for i in order)
    other = Variables(names, table.domains[order], table.lower[order], table.upper[order])
    return problem.mapped(lambda flat: flat.over(other).take(rng.permutation(flat.size)))


def weighted(problem, rng):
    parts = problem.inequalities, problem.equalities
    scaled = (part * 10 ** rng.uniform(-4, 4, part.size) for part in parts)
    return ms.Problem(problem.sense, problem.objective, *scaled)


def repeated(problem, rng):
    parts = problem.inequalities, problem.equalities
    thrice = (ms.concatenate([part, part, part * rng.uniform(1, 3, part.size)]) for part in parts)
    return ms.Problem(problem.sense, problem.objective, *thrice)


DISGUISES = (rescaled, shifted, reordered, weighted, repeated)
