"""Proofs by one relaxation that the core has solved."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import momentsos as ms
from momentsos.arrays import Floats, Ints
from momentsos.proof.schema import Integers, require
from momentsos.rigorous import Enclosure
from nnpop.certificates.proofs.base import (
    BoundsProof,
    LipschitzProof,
    MarginProof,
    Premises,
    QuadraticProof,
)
from nnpop.certificates.proofs.neurons import StatedBounds, verified_bounds
from nnpop.certificates.proofs.polynomial import PolynomialProof
from nnpop.formulations import lipschitz as formulations
from nnpop.formulations.circuit import Circuit
from nnpop.formulations.lipschitz import LipschitzForm
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.formulations.margins import RELAXATIONS, lifted_for, margin_problem, quadratic_problem
from nnpop.formulations.tangent_scales import LARGEST_EXPONENT
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
from nnpop.model.models import Model


@dataclass(frozen=True)
class RelaxedMargin(MarginProof, name="relaxed margin"):
    """A bound on the problem that `method` states for one clause, with these neuron bounds."""

    method: str
    clause: int
    bounds: StatedBounds
    proof: PolynomialProof

    @staticmethod
    def of(
        method: str, clause: int, bounds: Sequence[Interval], certificate: ms.Certificate
    ) -> RelaxedMargin:
        """From the core's certificate for that problem."""
        stated = StatedBounds.of(bounds)
        return RelaxedMargin(method, clause, stated, PolynomialProof.of(certificate))

    def verify(self, premises: Premises) -> Floats:
        """The margin of that clause."""
        require(self.method in RELAXATIONS, "the method of a relaxation is unknown")
        require(self.clause < len(premises.clauses.sizes), "a clause is out of range")
        require(bool(premises.bounds), "a relaxation needs neuron bounds")
        bounds = self.bounds.verify(premises.bounds)
        lifted = lifted_for(self.method, premises.model, premises.domain, bounds)
        rows = premises.clauses.rows(self.clause)
        problem = margin_problem(self.method, lifted, rows, bounds[-1])
        return premises.margins({self.clause: self.proof.verify(problem)})


@dataclass(frozen=True)
class RelaxedQuadratic(QuadraticProof, name="relaxed quadratic"):
    """A bound on the problem that `method` states for the objective, with the `stated` bounds."""

    method: str
    bounds: tuple[BoundsProof, ...]
    stated: StatedBounds
    proof: PolynomialProof

    def verify(self, model: Model, domain: Domain, linear: Enclosure, matrix: Enclosure) -> float:
        """The negative of the bound on that problem."""
        require(self.method in RELAXATIONS, "the method of a relaxation is unknown")
        require(bool(self.bounds), "a relaxation needs neuron bounds")
        bounds = self.stated.verify(verified_bounds(self.bounds, model, domain))
        problem, _ = quadratic_problem(self.method, model, domain, bounds, linear, matrix)
        return 0.0 - self.proof.verify(problem)


@dataclass(frozen=True)
class RelaxedConstant(LipschitzProof, name="relaxed constant"):
    """A bound on one part's problem, in a form of `LipschitzForm`."""

    part: int | None
    form: str
    exponents: Integers | None
    """Those of the scaled slope form."""
    proof: PolynomialProof

    @staticmethod
    def of(
        part: Part, form: LipschitzForm, exponents: Ints | None, certificate: ms.Certificate
    ) -> RelaxedConstant:
        """From the core's certificate for that problem."""
        return RelaxedConstant(part, str(form), exponents, PolynomialProof.of(certificate))

    def verify(self, query: LipschitzQuery) -> Mapping[Part, float]:
        """The bound on that part."""
        require(self.part in query.parts, "an output is out of range")
        require(query.has_finite_slopes, "a slope has no bound")
        problem = lipschitz_problem_of(query, self.part, self.form, self.exponents)
        return {self.part: self.proof.verify(problem)}


def lipschitz_problem_of(
    query: LipschitzQuery, part: Part, form: str, exponents: Ints | None
) -> ms.Problem:
    """The problem that a file names. Its maximum is at least the part's constant."""
    require(form in list(LipschitzForm), "the form of a relaxation is unknown")
    is_scaled = form == LipschitzForm.SCALED_SLOPE
    require(is_scaled == (exponents is not None), "exponents go with scaled slope")
    if exponents is None:
        return formulations.boxed_problem(query, part, LipschitzForm(form))
    return scaled_problem(query.tangents(part), query.norms, exponents)


def scaled_problem(circuit: Circuit, norms: tuple[float, float], exponents: Ints) -> ms.Problem:
    """The scaled slope form of a circuit, in a file's units."""
    norm, output_norm = norms
    circuit = formulations.compact(circuit, norm, output_norm)
    count = circuit.inputs + len(circuit.neurons)
    require(len(exponents) == count, "The proof has other variables than the network's problem")
    # Any units are sound for the neurons. The inputs of a ball share one, and spins have none.
    of_inputs = 0 if norm == math.inf else exponents[:1]
    is_shared = (exponents[: circuit.inputs] == of_inputs).all()
    in_range = (exponents >= -LARGEST_EXPONENT) & (exponents <= LARGEST_EXPONENT)
    require(is_shared and in_range.all(), "the exponents are wrong")
    return formulations.scaled_slope(circuit, norm, exponents, output_norm).problem
