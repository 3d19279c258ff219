"""The deduction of a moment relaxation: a whole proof about the problem on a case's box."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from momentsos.algebra import Domain, Variables
from momentsos.algebra.table import domain_ranges
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Certificate, Identity, Lemma
from momentsos.proof.derivation import Derivation
from momentsos.proof.schema import Limit, require
from momentsos.proof.trees.cases import Case, Deduction
from momentsos.proof.trees.lifting import Lifting


@dataclass(frozen=True)
class Relaxed(Deduction, stored_as="Relaxed"):
    """The problem that `on_box` gives has no point below `bound`, by a certificate's steps."""

    bound: Limit
    lemmas: tuple[Lemma, ...]
    identity: Identity | None

    @staticmethod
    def of(certificate: Certificate) -> "Relaxed":
        """From a certificate about that problem."""
        bound = float("inf") if certificate.bound is None else certificate.bound
        return Relaxed(bound, certificate.lemmas, certificate.identity)

    def apply(self, lifting: Lifting, case: Case) -> Case:
        """Raise the floor."""
        start = Derivation.start(on_box(lifting.problem, case))
        derivation = reduce(Derivation.then, self.lemmas, start)
        claim = None if self.bound == float("inf") else self.bound
        require(derivation.proves(claim, self.identity), "a relaxation does not give its bound")
        return case.at_least(self.bound)


def on_box(problem: Problem, case: Case) -> Problem:
    """The problem with the case's bounds on its variables. A spin or a binary that the case has
    fixed is declared real, as only a real variable can be substituted out."""
    table = problem.variables
    lower = case.lower[: len(table)]
    upper = case.upper[: len(table)]
    least, most = domain_ranges(table.domains)
    is_loose = table.is_two_valued & ((lower > least) | (upper < most))
    domains = np.where(is_loose, Domain.REAL, table.domains)
    return problem.redeclared(Variables(table.names, domains, lower, upper))
