"""What the two ways of writing an SOS program as a conic program have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from momentsos.arrays import Floats
from momentsos.proof.certificate import Identity
from momentsos.sdp import Program, Solution, SolverStatus
from momentsos.sos.exact import Row
from momentsos.sos.matrices import Matrices
from momentsos.sos.nonnegativity import Nonnegativity
from momentsos.sos.unknowns import Linear


@dataclass(frozen=True)
class Conditions:
    """Maximise gain @ (1, decision variables) under these."""

    gain: Floats
    polynomials: list[Nonnegativity]
    matrices: list[Matrices]
    equalities: Linear
    auxiliary: list[Matrices]
    """They only express the objective, so they need no proof."""


@dataclass(frozen=True)
class Margins:
    """By how much each constraint is tightened, so that its proof has room for errors."""

    polynomials: list[float]
    matrices: float


class Side(ABC):
    INFEASIBLE: ClassVar[SolverStatus]
    UNBOUNDED: ClassVar[SolverStatus]

    program: Program
    implied: list[Row]
    """Equalities that hold because no block can give some monomial."""

    @abstractmethod
    def __init__(self, conditions: Conditions, margins: Margins) -> None: ...

    @abstractmethod
    def values(self, solution: Solution) -> Floats:
        """Of the decision variables."""

    @abstractmethod
    def identities(self, solution: Solution) -> list[Identity]: ...
