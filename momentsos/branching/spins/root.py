"""Which problems the brancher for spins takes, and in what form."""

import numpy as np

from momentsos.branching.spins.policy import POLICY
from momentsos.presolve.domains import with_variables_at_bounds
from momentsos.presolve.symmetry import with_fixed_spin
from momentsos.proof.derivation import Derivation


def in_spins(derivation: Derivation) -> Derivation | None:
    """A quadratic in two-valued variables with no constraints, or None if the problem is not one.

    If flipping all of them changes nothing, the one with the largest coefficients is fixed.
    """
    problem = derivation.problem
    count = len(problem.variables)
    if not problem.is_quadratic or problem.equalities.size or count > POLICY.most_variables:
        return None
    derivation = with_variables_at_bounds(derivation)
    problem = derivation.problem
    members = problem.occurring
    is_in_spins = len(members) > 0 and problem.variables.is_two_valued[members].all()
    if problem.constraint_count or not is_in_spins:
        return None
    terms = problem.objective.flat.expanded
    sizes = np.abs(terms.coefficients.mid)
    if not sizes.max(initial=0.0) < POLICY.largest_coefficient:
        return None
    squares = np.zeros(count + 1)
    np.add.at(squares, terms.monomials, np.square(sizes)[:, None])
    return with_fixed_spin(derivation, int(members[squares[members].argmax()]))
