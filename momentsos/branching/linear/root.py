"""The problem that a linear tree starts from."""

from momentsos.branching.cases import Trunk
from momentsos.branching.linear.policy import POLICY
from momentsos.presolve import Presolve
from momentsos.presolve.convexity import with_squares
from momentsos.presolve.domains import with_implied_integers
from momentsos.presolve.symmetry import with_symmetry_broken
from momentsos.proof.derivation import Derivation


def suits(trunk: Trunk) -> bool:
    """Whether the problem is small enough once it is multiplied out."""
    polynomials = trunk.derivation.problem.polynomials()
    return bool(sum(flat.expanded_counts.sum() for flat in polynomials) <= POLICY.most_terms)


def strengthened(trunk: Trunk) -> Derivation:
    """With the lemmas that tighten a linear relaxation."""
    derivation = with_symmetry_broken(with_implied_integers(trunk.derivation))
    derivation = with_squares(derivation, concave=True)
    if derivation.problem.is_boxed or trunk.cutoff is None:
        return derivation
    smaller = Presolve().boxed(derivation.then(trunk.cutoff), derivation.problem)
    return derivation if smaller.is_contradictory else smaller
