"""Which problems the dense brancher suits. Finding that out does not load Numba."""

from typing import Any

from momentsos.branching.cases import CaseBrancher, Trunk
from momentsos.branching.dense.policy import POLICY
from momentsos.presolve.cardinality import with_cardinality
from momentsos.presolve.domains import with_variables_at_bounds
from momentsos.presolve.symmetry import with_symmetry_broken


def dense_brancher(trunk: Trunk) -> CaseBrancher[Any] | None:
    """For a quadratic problem whose variables have bounds, unless it is linear or too large."""
    problem = trunk.derivation.problem
    is_small = len(problem.variables) <= POLICY.most_variables
    if not (is_small and problem.term_count <= POLICY.most_terms):
        return None
    if not (problem.is_quadratic and problem.is_boxed and problem.degree == 2):
        return None
    from momentsos.branching.dense.brancher import DenseBrancher

    derivation = with_variables_at_bounds(trunk.derivation, may_rescale=False)
    derivation = with_symmetry_broken(derivation)
    counted = with_cardinality(derivation)
    cardinality = None if counted is derivation else len(derivation.problem.variables)
    return DenseBrancher(trunk, counted, cardinality)
