"""What solving an SOS program returns."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from functools import cached_property
from typing import Any

from momentsos.algebra import Polynomial, as_polynomial
from momentsos.arrays import Floats
from momentsos.errors import InputError
from momentsos.model.summary import Summarized, format_blocks, format_bound, format_point
from momentsos.proof.certificate import Certificate
from momentsos.proof.programs.certificate import SosCertificate
from momentsos.results.decomposition import Decomposition, Gram, Multiplier
from momentsos.rigorous.traced import of_fractions, sharpened
from momentsos.runtime.budget import Stopped, without_deadline
from momentsos.sos.certificates import Stated
from momentsos.sos.grams import decomposition_of
from momentsos.sos.measures import Measure, SosConstraint, statement_of
from momentsos.sos.unknowns import fixed, split


class SosStatus(StrEnum):
    """What is known of an SOS program's values, and whether that is proved."""

    VERIFIED = "verified"
    """With the reported values, every constraint is proved."""
    ESTIMATE = "estimate"
    """The values are the solver's, and some constraint could not be proved."""
    INFEASIBLE = "infeasible"
    """Proved: no values meet the constraints."""
    SEEMS_INFEASIBLE = "seems_infeasible"
    """The solver found that no values have certificates of this order. Not proved."""
    SEEMS_UNBOUNDED = "seems_unbounded"
    """The solver found that the objective improves without limit. Not proved."""


_NEAR_OPTIMUM = 1e-4
"""Values further than this from the solver's optimum, relatively, get a note."""
_NOTES = {
    SosStatus.VERIFIED: "every constraint holds (proved)",
    SosStatus.ESTIMATE: "not proved; the solver found values, but their proof failed",
    SosStatus.INFEASIBLE: "no values meet the constraints, at any order (proved)",
    SosStatus.SEEMS_INFEASIBLE: "no solution at these degrees, the solver finds (not proved)",
    SosStatus.SEEMS_UNBOUNDED: "the objective has no limit, the solver finds (not proved)",
}


@dataclass(frozen=True, repr=False)
class SosResult(Summarized):
    """`result[expression]` puts the values in: it gives numbers, or a polynomial in the rest."""

    status: SosStatus
    value: float | None
    """The objective at `values`, to double precision."""
    estimate: float | None
    """The optimum as the solver computed it. Not proved."""
    bound: float | None
    """Proved: no values that have certificates on the same bases give a better objective."""
    values: dict[str, Fraction] | None
    """The decision variables by name, exactly as they were checked."""
    certificates: tuple[Certificate | None, ...]
    """For each `nonnegative`, a lower bound on its polynomial with these values; and for each
    `psd` that has other variables, one on its least eigenvalue."""
    stopped: Stopped
    solver: str | None
    blocks: dict[int, int]
    seconds: float
    stated: Stated = field(default=Stated(), compare=False)
    measures: tuple[Measure, ...] = field(default=(), compare=False)
    """One for each of `certificates`, if the solver gave values."""
    writing_note: str = ""
    """Why a certificate that was asked for was not written."""

    def __getitem__(self, expression: Any) -> Polynomial | Floats | float:
        if self.values is None:
            raise InputError(f"a result with the status {self.status} has no values")
        unknowns = {name: number for number, name in enumerate(self.values, 1)}
        values = of_fractions([Fraction(1), *self.values.values()])
        given = as_polynomial(expression)
        found = fixed(split(given, unknowns), values)
        terms = found.flat.terms
        terms = terms.with_coefficients(sharpened(terms.coefficients))
        found = Polynomial(found.flat.with_terms(terms), found.shape)
        # A polynomial stays one, even if the values make it constant.
        names = (given.flat.variables.names[number] for number in given.flat.occurring)
        return found({}) if all(name in unknowns for name in names) else found

    def moments(self, constraint: SosConstraint) -> Measure:
        """The dual measure of what `nonnegative` or `psd` returned. It is not proved."""
        number = self._number_of(constraint)
        if not self.measures:
            raise InputError(f"a result with the status {self.status} has no moments")
        return self.measures[number]

    def grams(self, constraint: SosConstraint) -> list[Gram]:
        """With `multipliers`, the terms that add up to a constraint's polynomial, less a margin."""
        return self._decomposition(constraint).grams

    def multipliers(self, constraint: SosConstraint) -> list[Multiplier]:
        """The multiples of its equalities, and then those of its matrix inequalities."""
        decomposition = self._decomposition(constraint)
        return decomposition.multipliers + decomposition.matrix_multipliers

    @cached_property
    @without_deadline()
    def certificate(self) -> SosCertificate | None:
        """The program with its values and all their proofs, if they are verified."""
        if self.status is not SosStatus.VERIFIED or self.values is None:
            return None
        return self.stated.certificate(self.values, self.certificates)

    def _number_of(self, constraint: SosConstraint) -> int:
        wanted = statement_of(constraint)
        for number, statement in enumerate(self.stated.statements):
            if statement is wanted:
                return number
        raise InputError("the program did not have this constraint when it was solved")

    def _decomposition(self, constraint: SosConstraint) -> Decomposition:
        number = self._number_of(constraint)
        proof = self.certificates[number] if self.certificates else None
        if proof is None:
            raise InputError("nothing was proved of this constraint, so it has no Gram matrices")
        return decomposition_of(proof)

    @property
    def distance(self) -> float | None:
        """How far `value` is from the solver's optimum. It is what the proof has cost."""
        if self.value is None or self.estimate is None:
            return None
        return abs(self.value - self.estimate)

    @property
    def message(self) -> str:
        """Notes on the values and on the certificate's file, if there are any."""
        return f"{self._note_on_values} {self.writing_note}".strip()

    @property
    def _note_on_values(self) -> str:
        if self.value is None or self.estimate is None:
            return ""
        if math.isclose(self.value, self.estimate, rel_tol=_NEAR_OPTIMUM):
            return ""
        return (
            f"The solver's optimum is {self.estimate:.10g}, which is not proved. The values that "
            f"could be checked are {self.distance:.2g} away from it."
        )

    def summary_rows(self) -> list[tuple[str, str]]:
        """The labels and texts of the printed summary."""
        note = _NOTES[self.status]
        if self.status is SosStatus.ESTIMATE and self.values is None:
            note = "the solver ended before it had any values"
        rows = [("status", f"{self.status}: {note}")]
        if self.value is not None:
            rows.append(("value", f"{self.value:.10g}"))
        if self.bound is not None and self.stated.objective is not None:
            bound = format_bound(self.bound, self.stated.objective.sense)
            scope = "at these orders and this sparsity"
            rows.append(("bound", f"{bound} on the optimum {scope} (proved)"))
        if self.distance:
            rows.append(("distance", f"{self.distance:.2g} from the solver's optimum"))
        if self.values:
            rows.append(("values", format_point({k: float(v) for k, v in self.values.items()})))
        if self.blocks:
            rows.append(("program", f"{format_blocks(self.blocks)}, {self.solver} solver"))
        rows.append(("time", f"{self.seconds:.2f} s ({self.stopped})"))
        if self.message:
            rows.append(("note", self.message))
        return rows
