"""What the two ways of writing a relaxation as a conic program have in common."""

from abc import ABC, abstractmethod
from typing import ClassVar

from momentsos.algebra.fingerprints import Keys
from momentsos.arrays import Floats
from momentsos.model.moments import MomentTable
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Identity, Multiples
from momentsos.sdp import Program, Solution, SolverStatus
from momentsos.sparsity.pattern import Pattern


class Form(ABC):
    UNBOUNDED: ClassVar[SolverStatus]
    """The solver's verdict when the relaxation has no finite value."""
    INFEASIBLE: ClassVar[SolverStatus]
    """Its verdict when no moments are feasible. `identity` then gives the ray."""

    SIGN: ClassVar[float]
    """The program's value times this is the relaxation's."""

    problem: Problem
    pattern: Pattern
    program: Program
    moment_count: int

    @property
    @abstractmethod
    def row_keys(self) -> Keys:
        """A key for each constraint of (P), the same in every relaxation that has it."""

    @abstractmethod
    def estimate(self, solution: Solution) -> float:
        """The objective at the solution's moments."""

    @abstractmethod
    def moments(self, solution: Solution) -> MomentTable: ...

    @abstractmethod
    def identity(self, solution: Solution) -> Identity: ...


def multiples_of(problem: Problem, pattern: Pattern, values: Floats) -> tuple[Multiples, ...]:
    """Sort coefficients of the scaled equalities, listed batch after batch, into multipliers."""
    multiples = []
    for batch in pattern.multipliers:
        own, values = values[: batch.count * batch.size], values[batch.count * batch.size :]
        equalities = batch.constraints[:, 0]
        scales = problem.equalities[equalities].flat.scales[:, None]
        multiples.append(Multiples(equalities, batch.bases, own.reshape(batch.count, -1) / scales))
    return tuple(multiples)
