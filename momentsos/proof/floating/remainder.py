"""The last step of a proof: a lower bound on what an identity leaves of the objective."""

import numpy as np

from momentsos.algebra import Terms
from momentsos.algebra import monomials as mono
from momentsos.algebra.evaluation import term_ranges
from momentsos.algebra.quadratic import quadratic_matrix
from momentsos.arrays import Ints
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Identity
from momentsos.proof.expansion import remainder
from momentsos.proof.floating.wellformed import (
    require,
    require_array,
    require_layout,
    require_within,
)
from momentsos.rigorous.definiteness import proved_shift
from momentsos.rigorous.enclosure import Enclosure, quietly


@quietly
def lower_bound(problem: Problem, identity: Identity, members: Ints) -> float:
    """A proved lower bound on the minimum, perhaps -inf. `identity.diagonal` is over `members`."""
    _require_well_formed(problem, identity)
    rest, variables = remainder(problem, identity).flat, problem.variables
    if identity.diagonal is None:
        terms = rest.expanded
    else:
        require(rest.terms.degree <= 2, "the remainder is not quadratic")
        require(np.isin(rest.occurring, members), "the remainder has other variables")
        require(identity.diagonal.shape == (len(members) + 1,), "the diagonal has the wrong size")
        unbounded = np.append(False, ~variables.bounded[members])
        shift = proved_shift(quadratic_matrix(rest, members), identity.diagonal, unbounded)
        if shift is None:
            return -np.inf
        basis = np.append(mono.PAD, members)[:, None]
        terms = _sum(mono.multiply(basis, basis, variables.domains), Enclosure.exact(-shift))
    lows, _ = term_ranges(terms, variables.lower, variables.upper)
    if np.isinf(lows).any():
        terms = _charged_to_squares(terms, np.flatnonzero(np.isinf(lows)), identity, problem)
        lows, _ = term_ranges(terms, variables.lower, variables.upper)
    return float(Enclosure.exact(lows).sum().lower)


def _charged_to_squares(
    terms: Terms, unbounded: Ints, identity: Identity, problem: Problem
) -> Terms:
    """Replace terms r p q that have no lower bound on the box by -|r| (p^2 + q^2) / 2.

    That helps where the remainder has a margin on the squares. Any p and q would be sound; they
    come from the identity's bases where possible.
    """
    domains = problem.variables.domains
    lefts, rights = [mono.constant()], [mono.constant()]
    for squares in identity.squares:
        bases = squares.bases[(squares.constraints < 0).all(axis=1)]
        for chosen, side in zip(np.triu_indices(bases.shape[1]), (lefts, rights), strict=True):
            side.append(bases[:, chosen].reshape(len(bases) * len(chosen), bases.shape[2]))
    left, right = mono.concatenate(lefts), mono.concatenate(rights)
    pairs = mono.find(mono.multiply(left, right, domains), terms.monomials[unbounded])
    pairs = np.where(pairs >= 0, pairs, len(left) + np.arange(len(pairs)))
    first, second = mono.halves(terms.monomials[unbounded])
    left, right = mono.concatenate([left, first]), mono.concatenate([right, second])
    charge = Enclosure.exact(terms.coefficients[unbounded].magnitude) * Enclosure.exact(-0.5)
    kept = np.setdiff1d(np.arange(len(terms)), unbounded)
    squared = [mono.multiply(side[pairs], side[pairs], domains) for side in (left, right)]
    return _sum(
        mono.concatenate([terms.monomials[kept], *squared]),
        Enclosure.concatenate([terms.coefficients[kept], charge, charge]),
    )


def _sum(monomials: Ints, coefficients: Enclosure) -> Terms:
    return Terms.collect(1, np.zeros(len(monomials), dtype=np.int64), monomials, coefficients)


def _require_well_formed(problem: Problem, identity: Identity) -> None:
    for part in (*identity.squares, *identity.multiples):
        require_layout(part)
    if identity.diagonal is not None:
        require_array(identity.diagonal, np.float64, 1)
    for squares in identity.squares:
        require(len(squares.constraints) == len(squares.bases), "a square has no weight")
        require_within(squares.constraints, -1, problem.inequalities.size)
        require_within(squares.bases, mono.PAD, len(problem.variables))
        require(squares.factors.shape[:2] == squares.bases.shape[:2], "a factor has the wrong size")
    for multiples in identity.multiples:
        require(len(multiples.equalities) == len(multiples.bases), "a multiplier has no equality")
        require_within(multiples.equalities, 0, problem.equalities.size)
        require_within(multiples.bases, mono.PAD, len(problem.variables))
        matches = multiples.coefficients.shape == multiples.bases.shape[:2]
        require(matches, "a multiplier has the wrong size")
