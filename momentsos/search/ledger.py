"""The best bound and the best points so far, and what they add up to."""

import math
from dataclasses import dataclass, field

import numpy as np

from momentsos.algebra.evaluation import enclose
from momentsos.arrays import Bools, Floats
from momentsos.heuristics.feasibility import Candidate
from momentsos.model.gap import GapScale
from momentsos.model.point import Frame
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Certificate
from momentsos.proof.derivation import Derivation
from momentsos.rigorous.enclosure import Enclosure, quietly

_WIDENED, _ROUNDED = 1e-8, 1e-12
"""The relative width of a fixed variable's box, after presolve and before it."""


@dataclass
class Ledger:
    """Costs are the objective with the sign that is minimised."""

    problem: Problem
    frame: Frame
    scale: GapScale
    gap_tolerance: float
    certificate: Certificate | None = None
    candidates: list[Candidate] = field(default_factory=list)

    @property
    def is_infeasible(self) -> bool:
        return self.certificate is not None and self.certificate.bound is None

    @property
    def least_cost(self) -> float:
        """Proved."""
        return least_cost(self.certificate)

    def record(self, certificate: Certificate | None) -> bool:
        """Keep a certificate if it proves more than the last."""
        is_better = least_cost(certificate) > self.least_cost
        if is_better:
            self.certificate = certificate
        return is_better

    def is_credible(self, candidate: Candidate) -> bool:
        """A point that beats the proved bound is not feasible enough."""
        excess = self.least_cost - candidate.cost
        return excess <= 0 or excess <= self._tolerance(candidate.cost)

    @property
    def best(self) -> Candidate | None:
        return min(filter(self.is_credible, self.candidates), key=lambda c: c.cost, default=None)

    def agrees(self, candidate: Candidate | None, cost: float | None) -> bool:
        """Whether a point's cost is within the gap tolerance of a number."""
        if candidate is None or cost is None:
            return False
        distance = max(candidate.highest_cost - cost, cost - candidate.cost)
        return distance <= self._tolerance(candidate.cost)

    def is_near(self, estimate: float | None) -> bool:
        """Whether the proved bound comes up to a relaxation's value."""
        if estimate is None:
            return False
        return estimate - self.least_cost <= self.gap_tolerance * self.scale.of_estimate(estimate)

    def is_optimal(self, candidate: Candidate | None) -> bool:
        if candidate is None or not math.isfinite(self.least_cost):
            return False
        if self.agrees(candidate, self.least_cost):
            return True
        if not self.scale.step or not self.is_credible(candidate):
            return False
        # An objective variable may be off the steps, by the feasibility tolerance.
        point = Enclosure.exact(candidate.coordinates[: len(self.frame.user)])
        cost = enclose(self.scale.objective, point)[0] * Enclosure.exact(self.problem.sense.sign)
        return bool((cost - Enclosure.exact(self.least_cost)).upper < self.scale.step)

    @property
    def is_closed(self) -> bool:
        """Whether the best point is optimal."""
        return self.is_optimal(self.best)

    def gap(self, certificate: Certificate | None) -> float | None:
        """Between the best point and a certificate's bound."""
        best, least = self.best, least_cost(certificate)
        return self.scale.gap(best.cost, least) if best and math.isfinite(least) else None

    def _tolerance(self, cost: float) -> float:
        return self.gap_tolerance * self.scale.of_cost(cost)


@quietly
def gap_scale(problem: Problem, frame: Frame) -> GapScale:
    """What the gaps of a problem are measured against, given its frame after presolve."""
    is_fixed = _is_narrow(*frame.box, _WIDENED)
    # Presolve widens a box that is nearly a point, so only the implied box tells which it was.
    if is_fixed.any() and (implied := Derivation.start(problem).implied_box):
        is_fixed &= _is_narrow(implied.lower, implied.upper, _ROUNDED)
    return GapScale(problem, frame, is_fixed)


def _is_narrow(lower: Floats, upper: Floats, share: float) -> Bools:
    return np.asarray(np.isfinite(upper) & (upper - lower <= share * np.abs(upper)))


def least_cost(certificate: Certificate | None) -> float:
    if certificate is None:
        return -math.inf
    if certificate.bound is None:
        return math.inf
    return certificate.problem.sense.sign * certificate.bound
