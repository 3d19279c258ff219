"""A chain of checked lemmas, and the certificates that can be concluded from it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from momentsos.algebra import Domain, Polynomial
from momentsos.errors import InputError
from momentsos.model.point import Extension, Frame, Scaling, Step
from momentsos.model.problem import Problem
from momentsos.proof import certificate as parts
from momentsos.proof.certificate import Box, Certificate, Identity, Lemma
from momentsos.proof.floating import lemmas as checks
from momentsos.proof.floating import narrowing, substitution
from momentsos.proof.floating.propagation import implied_box
from momentsos.proof.floating.remainder import lower_bound
from momentsos.proof.floating.wellformed import InvalidCertificateError, require, require_layout
from momentsos.rigorous.enclosure import Enclosure
from momentsos.runtime.stages import stage
from momentsos.runtime.threads import one_thread_pool

_KEEPING_VARIABLES: dict[type, Callable[[Problem, Any], Problem]] = {
    parts.TwoValued: checks.apply_two_valued,
    parts.Epigraph: substitution.apply_epigraph,
    parts.Selection: checks.apply_selection,
    parts.Cutoff: checks.apply_cutoff,
    parts.BoundProducts: checks.apply_bound_products,
    parts.LinearBounds: checks.apply_linear_bounds,
    parts.Products: checks.apply_products,
    parts.SpinCuts: checks.apply_spin_cuts,
}


@dataclass(frozen=True)
class Derivation:
    """`problem` is a minimisation whose every lower bound is, up to sign, a bound on `original`."""

    original: Problem
    lemmas: tuple[Lemma, ...]
    problem: Problem
    steps: tuple[Step, ...] = ()
    """The changes of variables."""
    is_contradictory: bool = False
    """Whether `examined` found that the constraints imply an empty box."""

    @staticmethod
    def start(problem: Problem) -> Derivation:
        return Derivation(problem, (), checks.standard_form(problem))

    @cached_property
    def implied_box(self) -> Box | None:
        return implied_box(self.problem)

    def examined(self) -> Derivation:
        return self if self.implied_box else replace(self, is_contradictory=True)

    @property
    def relaxed_integers(self) -> int:
        """How many were not written in binaries."""
        written = sum(len(own.variables) for own in self.lemmas if isinstance(own, parts.Digits))
        return int((self.original.variables.domains == Domain.INTEGER).sum()) - written

    @property
    def cutoff(self) -> float:
        values = (float(own.value[0]) for own in self.lemmas if isinstance(own, parts.Cutoff))
        return min(values, default=math.inf)

    def then(self, lemma: Lemma) -> Derivation:
        """Check a lemma and take the step. Raises InvalidCertificateError if it does not hold."""
        require_layout(lemma)
        problem, steps = self.problem, list(self.steps)
        match lemma:
            case Box():
                problem = checks.apply_box(problem, lemma, self.implied_box)
            case parts.LinearNarrowing() | parts.Narrowing():
                problem = checks.with_box(problem, narrowing.narrowed_box(problem, lemma))
            case parts.Rescaling():
                problem = checks.apply_rescaling(problem, lemma)
                steps.append(Scaling(lemma.shift, lemma.scale, problem.variables))
            case parts.Elimination():
                problem, definition = substitution.apply_elimination(problem, lemma)
                steps.append(definition)
            case parts.Digits():
                problem = substitution.apply_digits(problem, lemma)
                steps.append(Extension(problem.variables))
            case _:
                require(type(lemma) in _KEEPING_VARIABLES, "a step is not a lemma")
                problem = _KEEPING_VARIABLES[type(lemma)](problem, lemma)
        return Derivation(self.original, (*self.lemmas, lemma), problem, tuple(steps))

    @cached_property
    def frame(self) -> Frame:
        return Frame(self.original.variables, self.problem.variables, self.steps)

    def prove_bound(self, identity: Identity) -> Certificate | None:
        """The best bound that an identity proves, if it proves a finite one."""
        least = self._least(self.problem, identity)
        return self._claiming(least, identity) if math.isfinite(least) else None

    def prove_infeasible(self, identity: Identity | None) -> Certificate | None:
        """With an identity, show that 0 is positive at every feasible point.

        After a cutoff, that proves the cutoff as a bound instead.
        """
        if identity is None:
            proved = self.implied_box is None
        else:
            zero: Polynomial = self.problem.objective * Enclosure.exact(0.0)
            proved = self._least(replace(self.problem, objective=zero), identity) > 0
        return self._claiming(math.inf, identity) if proved else None

    def _claiming(self, least: float, identity: Identity | None) -> Certificate:
        bound = self.original.sense.sign * min(least, self.cutoff) + 0.0
        return Certificate(
            self.original, None if math.isinf(bound) else bound, self.lemmas, identity
        )

    @stage("proof")
    def _least(self, problem: Problem, identity: Identity) -> float:
        try:
            with one_thread_pool():
                return lower_bound(problem, identity, self.problem.occurring)
        except InputError:  # the identity holds NaN, overflows or is too large: it proves nothing
            return -math.inf


def check(certificate: Certificate) -> bool:
    """Prove a certificate's claim afresh, from its problem up."""
    if not isinstance(certificate, Certificate):
        raise InputError(f"expected a certificate, not {type(certificate).__name__}")
    if not isinstance(certificate.bound, float | int | None):
        return False
    try:
        derivation = Derivation.start(certificate.problem)
        for lemma in certificate.lemmas:
            derivation = derivation.then(lemma)
        identity = certificate.identity
        if identity is not None and _implies(derivation.prove_bound(identity), certificate):
            return True
        return _implies(derivation.prove_infeasible(identity), certificate)
    except (InvalidCertificateError, InputError, IndexError):
        return False


def _implies(proved: Certificate | None, claim: Certificate) -> bool:
    if proved is None or proved.bound is None or claim.bound is None:
        return proved is not None and proved.bound is None
    sign = claim.problem.sense.sign
    return bool(claim.bound <= proved.bound if sign > 0 else claim.bound >= proved.bound)
