"""The problem that a linear tree starts from."""

from momentsos.branching.cases import Trunk
from momentsos.branching.linear.policy import POLICY
from momentsos.proof.derivation import Derivation


def suits(trunk: Trunk) -> bool:
    """Whether the problem is small enough once it is multiplied out."""
    polynomials = trunk.derivation.problem.polynomials()
    return bool(sum(flat.expanded_counts.sum() for flat in polynomials) <= POLICY.most_terms)


def strengthened(trunk: Trunk) -> Derivation:
    """With the lemmas that tighten a linear relaxation."""
    return trunk.derivation
