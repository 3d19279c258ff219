"""The record that describes a solver: what it takes, what it costs and what it can do."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pkgutil import resolve_name

import numpy as np

from momentsos.runtime.budget import Budget
from momentsos.runtime.stages import stage
from momentsos.runtime.threads import one_thread_pool
from momentsos.sdp.dimensions import Dimensions
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution


@dataclass(frozen=True)
class Needs:
    """What a caller needs of the automatic choice."""

    accuracy: bool = False
    """Take a first-order solver for its speed only if no other fits in memory."""
    interior_point: bool = False
    """Take only a solver that ends strictly inside the cone."""
    definite_slack: bool = False
    """For one block of any size, prefer a solver whose S is definite beyond rounding errors.
    That proves a bound without a box, and without a second solve."""
    patience: float | None = None
    """Seconds, beyond which a quicker and less accurate solver is welcome at any size."""


@dataclass(frozen=True, eq=False, repr=False)
class Solver:
    """Each solver's package defines one of these, and imports nothing heavy to do so."""

    name: str
    """As users know it. Two methods for different programs may share a name."""
    module: str
    """The module whose `solve(program, settings)` runs it. It is imported on first use."""
    seconds: Callable[[Dimensions], float]
    """A rough estimate of its time on two cores."""
    memory: Callable[[Dimensions], int]
    """An estimate of its peak, in bytes."""
    default_tolerance: float
    tolerance_for_gap: Callable[[float], float]
    """The error at which a relative gap of the given size can be proved."""
    accepts: Callable[[Dimensions], bool] = lambda _: True
    requirement: str = ""
    """What it accepts, in words."""
    suits: Callable[[Dimensions, Needs, Budget], bool] = lambda *_: False
    """Whether the automatic choice should take it for a program that it accepts."""
    fallback: Solver | None = None
    """What the automatic choice tries next if this one stalls."""
    finishing_seconds: Callable[[Dimensions], float] = lambda _: 0.0
    """The time from its last iteration to its solution. It stops that much before the deadline."""
    iterations: Callable[[Dimensions], float] | None = None
    """The count that `seconds` assumes, if the true one can be many times that."""
    package: tuple[str, str] | None = None
    """For a solver that must be installed: its name for `import`, and its name on PyPI."""

    needs_one_block: bool = False
    """Of relaxations it takes nothing but the dense one of order 1."""
    takes_factors: bool = True
    """If not, factored constraints are multiplied out for it."""
    has_schur_matrix: bool = False
    """Its memory grows with the square of the number of constraints that meet."""
    prefers_free_variables: bool = False
    """It does better with a free variable than with a difference of two nonnegative ones."""
    is_interior_point: bool = False
    """It ends strictly inside the cone, so that its S survives rounding."""
    reaches_fine_tolerance: bool = False
    """It heeds `Settings.fine_tolerance` and `Settings.negligible_error`."""
    gives_greatest_rank: bool = False
    """An accurate solution lies inside the optimal face, and so shows every minimiser."""
    can_loosen: bool = False
    """It heeds `Settings.loosening`."""
    resumes: bool = False
    """From its own solution it goes on about where it stopped."""
    starts_from_dual: bool = False
    """A `Start` needs no factors, and its y may come from a program with another cost."""
    stops_at_attained: bool = False
    """It heeds `Settings.attained`."""

    def __repr__(self) -> str:
        return f"<the solver {self.name}>"

    def __reduce__(self) -> tuple[Callable[[str], Solver], tuple[str]]:
        # Its functions cannot be pickled, so it travels as its place in the catalogue.
        return resolve_name("momentsos.sdp.catalogue:solver_in"), (self.module,)

    def tolerance(self, settings: Settings) -> float:
        """The error at which it stops."""
        if settings.tolerance is not None:
            return settings.tolerance
        tolerance = self.default_tolerance
        if settings.gap is not None:
            tolerance = self.tolerance_for_gap(settings.gap)
        if self.reaches_fine_tolerance:
            return max(settings.fine_tolerance or tolerance, settings.negligible_error)
        return tolerance

    @stage("solver")
    def run(self, program: Program, settings: Settings) -> Solution:
        """Solve a program that it accepts. Every run of a solver passes through here.

        It raises OutOfTimeError or TooLargeError if it cannot get as far as a first iterate.
        """
        with one_thread_pool(), np.errstate(all="ignore"), settings.budget.applied():
            solution: Solution = import_module(self.module).solve(program, settings)
        return replace(solution, solver=self.name)
