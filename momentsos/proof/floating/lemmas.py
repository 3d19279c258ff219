"""Checking a lemma, and making the problem that it leads to."""

from dataclasses import replace

import numpy as np

from momentsos.algebra import Domain, Polynomial, Variables, concatenate
from momentsos.algebra import monomials as mono
from momentsos.algebra.factored import affine_images
from momentsos.algebra.table import domain_ranges, is_two_valued
from momentsos.algebra.terms import require_term_count
from momentsos.arrays import Bools, Ints
from momentsos.model.problem import Problem, Sense
from momentsos.proof.certificate import (
    BoundProducts,
    Box,
    Cutoff,
    LinearBounds,
    Products,
    Rescaling,
    Selection,
    SpinCuts,
    TwoValued,
)
from momentsos.proof.cuts import cut_polynomials
from momentsos.proof.floating.wellformed import require, require_within
from momentsos.rigorous.enclosure import Enclosure


def standard_form(problem: Problem) -> Problem:
    """The problem as a minimisation, with its declared bounds among the inequalities."""
    problem = problem.mapped(lambda part: part.untraced)
    variables = problem.variables
    real = ~is_two_valued(variables.domains)
    below, above = real & np.isfinite(variables.lower), real & np.isfinite(variables.upper)
    inequalities = problem.inequalities
    if below.any() or above.any():
        bounds = [_above_lower(problem, below), _below_upper(problem, above)]
        inequalities = concatenate([inequalities, *bounds])
    objective = problem.objective if problem.sense is Sense.MINIMIZE else -problem.objective
    return Problem(Sense.MINIMIZE, objective, inequalities, problem.equalities)


def _above_lower(problem: Problem, chosen: Ints | Bools) -> Polynomial:
    return problem.x[chosen] - Enclosure.exact(problem.variables.lower[chosen])


def _below_upper(problem: Problem, chosen: Ints | Bools) -> Polynomial:
    return -problem.x[chosen] + Enclosure.exact(problem.variables.upper[chosen])


def two_valued_equalities(problem: Problem) -> tuple[Ints, Ints, Ints]:
    """The equalities that are exactly a (x^2 - 1) or a (x^2 - x), with x and its domain."""
    terms = problem.equalities.flat.simplified
    equalities = np.flatnonzero((terms.counts == 2) & (terms.degrees == 2))
    chosen = terms.take(equalities)
    rows = mono.with_width(chosen.monomials, 2).reshape(-1, 4)
    mid, radius = chosen.coefficients.mid.reshape(-1, 2), chosen.coefficients.radius.reshape(-1, 2)
    variables = rows[:, 3]
    is_spin = rows[:, 1] == mono.PAD
    matches = (
        (rows[:, 0] == mono.PAD)
        & (is_spin | (rows[:, 1] == variables))
        & (rows[:, 2] == variables)
        & (variables < len(problem.variables))
        & (mid[:, 0] == -mid[:, 1])
        & ~radius.any(axis=1)
    )
    domains = np.where(is_spin, Domain.SPIN, Domain.BINARY)
    return equalities[matches], variables[matches], domains[matches]


def apply_two_valued(problem: Problem, lemma: TwoValued) -> Problem:
    equalities, variables, domains = two_valued_equalities(problem)
    require(np.isin(lemma.equalities, equalities), "an equality is not x^2 = 1 or x^2 = x")
    used = np.isin(equalities, lemma.equalities)
    old = problem.variables
    new_domains, lower, upper = old.domains.copy(), old.lower.copy(), old.upper.copy()
    new_domains[variables[used]] = domains[used]
    lower[variables[used]], upper[variables[used]] = domain_ranges(new_domains[variables[used]])
    others = np.setdiff1d(np.arange(problem.equalities.size), lemma.equalities)
    problem = replace(problem, equalities=problem.equalities[others])
    return _redeclared(problem, Variables(old.names, new_domains, lower, upper))


def apply_box(problem: Problem, lemma: Box, implied: Box | None) -> Problem:
    old = problem.variables
    require(lemma.lower.shape == lemma.upper.shape == old.lower.shape, "a box has the wrong size")
    if implied is not None:
        contains = (lemma.lower <= implied.lower) & (lemma.upper >= implied.upper)
        require(contains, "a box does not follow from the constraints")
    return with_box(problem, lemma)


def with_box(problem: Problem, box: Box) -> Problem:
    return _redeclared(problem, replace(problem.variables, lower=box.lower, upper=box.upper))


def apply_rescaling(problem: Problem, lemma: Rescaling) -> Problem:
    old, shift, scale = problem.variables, lemma.shift, lemma.scale
    require(shift.shape == scale.shape == old.lower.shape, "a rescaling has the wrong size")
    require(old.domains != Domain.INTEGER, "integers cannot be rescaled")
    fixed = (scale == 0) & (old.lower == shift) & (old.upper == shift)
    allowed = np.select(
        [old.domains == Domain.BINARY, old.domains == Domain.SPIN],
        [(shift == 0.5) & (scale == 0.5), (shift == 0) & (scale == 1)],
        default=(scale > 0) | fixed,
    )
    require(allowed & np.isfinite(shift + scale), "a rescaling loses feasible points")
    offset, stretch = Enclosure.exact(shift), Enclosure.exact(scale)
    variables = Variables(
        old.names,
        np.where(old.domains == Domain.REAL, Domain.REAL, Domain.SPIN),
        np.where(fixed, 0.0, ((Enclosure.exact(old.lower) - offset) / stretch).lower),
        np.where(fixed, 0.0, ((Enclosure.exact(old.upper) - offset) / stretch).upper),
    )
    images = affine_images(offset, stretch)
    return problem.mapped(lambda part: part.composed(images, variables))


def apply_bound_products(problem: Problem, lemma: BoundProducts) -> Problem:
    require(problem.variables.bounded[lemma.variables], "a product of bounds needs both bounds")
    products = _above_lower(problem, lemma.variables) * _below_upper(problem, lemma.variables)
    inequalities = concatenate([problem.inequalities[lemma.kept], products.expand()])
    return replace(problem, inequalities=inequalities)


def apply_linear_bounds(problem: Problem, lemma: LinearBounds) -> Problem:
    require(problem.variables.bounded[lemma.variables], "a variable lacks a bound")
    bounds = [_above_lower(problem, lemma.variables), _below_upper(problem, lemma.variables)]
    return replace(problem, inequalities=concatenate([problem.inequalities[lemma.kept], *bounds]))


def apply_selection(problem: Problem, lemma: Selection) -> Problem:
    kept = problem.inequalities[lemma.inequalities], problem.equalities[lemma.equalities]
    return Problem(problem.sense, problem.objective, *kept)


def apply_cutoff(problem: Problem, lemma: Cutoff) -> Problem:
    require(len(lemma.value) == 1 and np.isfinite(lemma.value), "a cutoff is not one number")
    return problem.subject_to(problem.objective <= Enclosure.exact(lemma.value[0]))


def product_factors(problem: Problem, numbers: Ints) -> Polynomial:
    """As `Products` numbers them."""
    table, present = problem.variables, problem.inequalities.size
    require_within(numbers, 0, present + 2 * len(table))
    is_bound = numbers >= present
    is_upper, variables = np.divmod(numbers[is_bound] - present, max(len(table), 1))
    ends = np.where(is_upper, table.upper[variables], table.lower[variables])
    require(np.isfinite(ends), "a variable lacks a bound")
    bounds = (problem.x[variables] - Enclosure.exact(ends)) * Enclosure.exact(1.0 - 2 * is_upper)
    places = np.argsort(np.argsort(is_bound, kind="stable"))
    return concatenate([problem.inequalities[numbers[~is_bound]], bounds])[places]


def apply_products(problem: Problem, lemma: Products) -> Problem:
    require(lemma.pairs.shape[1] == 2, "a product has not two factors")
    numbers, places = np.unique(lemma.pairs, return_inverse=True)
    factors, (first, second) = product_factors(problem, numbers), places.reshape(-1, 2).T
    named = Polynomial(factors.flat.with_affine_entries_named(), factors.shape)
    return problem.subject_to(named[first] * named[second] >= 0)


def apply_spin_cuts(problem: Problem, lemma: SpinCuts) -> Problem:
    lengths, nodes, domains = lemma.lengths, lemma.nodes, problem.variables.domains
    require((lengths >= 1) & (lengths <= len(nodes)), "a cut has an impossible length")
    sizes_match = len(nodes) == len(lemma.signs) == sum(lengths.tolist())
    require(sizes_match and len(lengths) == len(lemma.is_cycle), "the cuts have the wrong size")
    require((nodes >= mono.PAD) & (nodes < len(domains)), "a cut's node is out of range")
    require(np.append(domains, Domain.SPIN)[nodes] == Domain.SPIN, "a cut's node is not a spin")
    require((lemma.signs == 1) | (lemma.signs == -1), "a cut's sign is not 1 or -1")
    owners = np.repeat(np.arange(len(lengths)), lengths)
    negatives = np.bincount(owners[lemma.signs < 0], minlength=len(lengths))
    require(np.where(lemma.is_cycle, negatives, lengths) % 2 == 1, "a cut is not odd")
    require_term_count(int(np.square(lengths[~lemma.is_cycle], dtype=np.float64).sum()) // 2)
    cuts = cut_polynomials(lemma, problem.variables)
    return replace(problem, inequalities=concatenate([problem.inequalities, cuts]))


def _redeclared(problem: Problem, variables: Variables) -> Problem:
    return problem.mapped(lambda part: part.redeclared(variables))
