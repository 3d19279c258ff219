"""The core's proof for a polynomial problem, as a leaf of a proof about a network."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import momentsos as ms
from momentsos.proof.files import certificate_of
from momentsos.proof.schema import InvalidCertificateError
from momentsos.runtime.budget import current_budget
from nnpop.certificates.portability import portable_proof

_EXACT_ENTRIES = 4000
"""Of moment matrices of order 1. Exact arithmetic takes about a tenth of a second for them."""


@dataclass
class Rechecks:
    """How the core's proofs are to be checked, and what has come of those so far."""

    arithmetic: str = "floating"
    results: list[tuple[str | None, str]] = field(default_factory=list)
    """The arithmetic that reached a verdict on each, if one did, and the message."""

    entries_left: float = _EXACT_ENTRIES

    def arithmetic_for(self, problem: ms.Problem) -> str:
        """`auto` is exact only for the first few small problems, so that a check stays quick."""
        self.entries_left -= len(problem.variables) ** 2
        is_large = self.arithmetic == "auto" and self.entries_left < 0
        return "floating" if is_large else self.arithmetic

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Hold for each `PolynomialProof` that is verified in the `with` block."""
        token = _RECHECKS.set(self)
        try:
            yield
        finally:
            _RECHECKS.reset(token)


_RECHECKS = ContextVar[Rechecks | None]("rechecks", default=None)


@dataclass(frozen=True)
class PolynomialProof:
    """A certificate of the core without its problem, which the proof around it states again."""

    proof: dict[str, Any]

    @staticmethod
    def of(certificate: ms.Certificate) -> PolynomialProof:
        """From a certificate with no tree. Its claim is weakened in about the ninth digit."""
        return PolynomialProof(portable_proof(certificate))

    def verify(self, problem: ms.Problem) -> float:
        """The bound that it proves for the problem. That is infinite if no point is feasible."""
        rechecks = _RECHECKS.get() or Rechecks()
        certificate = certificate_of(problem, self.proof)
        result = ms.recheck(certificate, arithmetic=rechecks.arithmetic_for(problem))
        rechecks.results.append((result.arithmetic, result.message))
        if not result:
            current_budget().require_time()
            verb = "fails" if result.arithmetic else "was not checked"
            number = len(rechecks.results)
            raise InvalidCertificateError(f"Proof {number} {verb} for the network's problem")
        return problem.sense.sign * math.inf if certificate.bound is None else certificate.bound
