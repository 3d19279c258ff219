"""A caller's request for a solver, and the one choice that answers it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from importlib.util import find_spec

from momentsos.errors import InputError
from momentsos.runtime.budget import Budget, current_budget
from momentsos.sdp.catalogue import CATALOGUE, GENERAL, SOLVERS
from momentsos.sdp.dimensions import SMALLEST_FOR_STRUCTURE, Dimensions
from momentsos.sdp.program import Program
from momentsos.sdp.solver import Needs, Solver
from momentsos.sdp.transforms.factors import expanded_entries


@dataclass(frozen=True)
class SolverSpec:
    """A solver's name as the user gave it, and what the caller needs if that is "auto"."""

    name: str = "auto"
    needs: Needs = field(default_factory=Needs)
    may_join_blocks: bool = False
    may_split_blocks: bool = False
    """Either is for a caller who reads only y, as the factors are then those of other blocks."""

    def __post_init__(self) -> None:
        if self.name not in SOLVERS:
            raise InputError(f"unknown solver {self.name!r}; choose from {', '.join(SOLVERS)}")

    @property
    def is_automatic(self) -> bool:
        """Whether the user left the choice open."""
        return self.name == "auto"

    @property
    def solvers(self) -> list[Solver]:
        """Those that may answer this request."""
        if not self.is_automatic:
            return [solver for solver in CATALOGUE if solver.name == self.name]
        return [s for s in CATALOGUE if s.is_interior_point or not self.needs.interior_point]

    @property
    def needs_one_block(self) -> bool:
        """Whether the solver that was asked for takes nothing but the dense first relaxation."""
        return all(solver.needs_one_block for solver in self.solvers)

    def needing(self, **needs: bool | float) -> SolverSpec:
        """The same request with these fields of `Needs` changed."""
        return replace(self, needs=replace(self.needs, **needs))  # type: ignore[arg-type]

    def require_installed(self) -> None:
        """Refuse a solver whose package is missing, without importing it."""
        package = self.solvers[0].package
        if package is not None and find_spec(package[0]) is None:
            raise InputError(
                f"the solver {self.name} is not installed; "
                f"install it with: pip install {package[1]}"
            )

    def needs_program(self, sizes: Dimensions) -> bool:
        """Whether these sizes are too rough to choose by, so that `measured` would add to them."""
        if self.is_automatic:
            is_large = sizes.largest >= SMALLEST_FOR_STRUCTURE and sizes.factors > 0
            return (is_large or self.needs.definite_slack) and not sizes.fixed_diagonal
        solver = self.solvers[0]
        is_uncounted = bool(sizes.factors) and sizes.expanded is None
        return not solver.accepts(sizes) or (is_uncounted and not solver.takes_factors)

    def measured(self, program: Program, sizes: Dimensions | None = None) -> Dimensions:
        """The program's sizes, or the given estimate of them, with all that the choice reads."""
        sizes = sizes or Dimensions.of(program)
        if not self.needs_program(sizes):
            return sizes
        if self.is_automatic or self.needs_one_block:
            return sizes.with_block_structure(program)
        return replace(sizes, expanded=expanded_entries(program))

    def choose(self, sizes: Dimensions, budget: Budget | None = None) -> Solver:
        """The solver to try first. A named one that cannot take the program is an InputError."""
        budget = budget or current_budget()
        for solver in self.solvers:
            if solver.accepts(sizes) and (
                not self.is_automatic or solver.suits(sizes, self.needs, budget)
            ):
                return solver
        requirement = ", or ".join(solver.requirement for solver in self.solvers)
        raise InputError(
            f"the {self.name} solver needs {requirement}; use the solver auto or {GENERAL.name}"
        )

    def leanest(self, sizes: Dimensions) -> Solver:
        """The solver by whose memory to judge a first, rough estimate of the sizes."""
        if self.needs_one_block or any(solver.has_schur_matrix for solver in self.solvers):
            return SolverSpec().choose(sizes)
        return self.choose(sizes)


def require_memory(
    solver: Solver, sizes: Dimensions, budget: Budget, what: str, advice: str
) -> None:
    """Raise TooLargeError unless the solver fits. `what` is the message's subject."""
    if budget.fits(solver.memory(sizes)):
        return
    if solver.package is not None and budget.fits(GENERAL.memory(sizes)):
        advice = "Try the solver auto, which fits."
        if sizes.factors:
            advice = f"{solver.name} needs the factored constraints multiplied out. {advice}"
    subject = (
        f"{what} has a block of size {_count(sizes.largest)} and "
        f"{_count(sizes.constraints)} constraints; the {solver.name} solver"
    )
    budget.require_memory(solver.memory(sizes), subject, advice)


def _count(number: int) -> str:
    digits = len(str(number)) - 1
    return f"{number:,}" if digits < 15 else f"10^{digits}"
