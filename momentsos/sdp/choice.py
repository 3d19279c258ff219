"""Choosing a solver, and what each one costs."""

from collections.abc import Mapping
from dataclasses import dataclass

import psutil

from momentsos.errors import InputError, TooLargeError
from momentsos.linalg.threads import one_thread_pool
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution

SOLVERS = ("auto", "interior", "lowrank")
_SMALLEST_FOR_LOWRANK = 50
"""Below this size `interior` is as quick, and more accurate."""
_FLOPS = 6e10
_ITERATIONS = 18


@dataclass(frozen=True)
class Dimensions:
    """What decides the cost of a program. It can be known before the program is built."""

    blocks: Mapping[int, int]
    constraints: int
    free: int = 0
    entries: int = 0
    factors: int = 0
    fixed_diagonal: bool = False

    @staticmethod
    def of(program: Program) -> "Dimensions":
        return Dimensions(
            blocks=program.blocks,
            constraints=len(program.rhs),
            free=0 if program.free is None else len(program.free.cost),
            entries=sum(len(group.values) for group in program.groups),
            factors=sum(group.lifted_size - group.size for group in program.groups),
            fixed_diagonal=program.fixed_diagonal() is not None,
        )

    def solver(self, requested: str) -> str:
        """Resolve "auto", and refuse a solver that cannot take the program."""
        if requested not in SOLVERS:
            raise InputError(f"unknown solver {requested!r}; choose from {', '.join(SOLVERS)}")
        if requested == "lowrank" and not self.fixed_diagonal:
            raise InputError(
                "the lowrank solver needs one block with a fixed diagonal and no other "
                "constraint, such as MaxCut at order 1; use the solver auto or interior"
            )
        if requested != "auto":
            return requested
        suits = self.fixed_diagonal and self.constraints >= _SMALLEST_FOR_LOWRANK
        return "lowrank" if suits else "interior"

    def memory(self, solver: str) -> int:
        """An estimate of the peak, in bytes."""
        if solver == "lowrank":
            return 200 * self.entries + 2000 * self.constraints
        cells = sum(count * size**2 for size, count in self.blocks.items())
        lifted = (max(self.blocks, default=0) + self.factors) ** 2 if self.factors else 0
        schur = self.constraints**2 * (3 if self.free else 1) + self.free**2
        return 8 * (schur + 18 * cells + 4 * lifted) + 200 * self.entries

    def seconds(self, solver: str) -> float:
        """A rough estimate of the time on two cores."""
        if solver == "lowrank":
            return 2e-5 * self.entries
        constraints, free = self.constraints, min(self.free, self.constraints)
        flops = (constraints - free) ** 3 / 3 + 4 * constraints * free * (constraints - free)
        flops += sum(30 * count * size**3 for size, count in self.blocks.items())
        assembly = min(self.entries * constraints, self.entries**2) * 2e-9
        return _ITERATIONS * (flops / _FLOPS + assembly)

    def require_memory(self, solver: str, limit: float | None, what: str, advice: str) -> None:
        """Refuse what needs more than `limit` gigabytes, by default 80% of the machine's."""
        allowed = 0.8 * psutil.virtual_memory().total if limit is None else limit * 1e9
        if self.memory(solver) > allowed:
            raise TooLargeError(
                f"{what} has a block of size {_count(max(self.blocks))} and "
                f"{_count(self.constraints)} constraints; the {solver} solver would need about "
                f"{_count(-(-self.memory(solver) // 10**9))} GB, and the limit is "
                f"{allowed / 1e9:.3g} GB. {advice}"
            )


def _count(number: int) -> str:
    digits = len(str(number)) - 1
    return f"{number:,}" if digits < 15 else f"10^{digits}"


def solve(program: Program, solver: str = "auto", settings: Settings | None = None) -> Solution:
    """Solve a program with a built-in solver."""
    # Imported here to keep Numba off the import path.
    if Dimensions.of(program).solver(solver) == "lowrank":
        from momentsos.sdp.lowrank.solver import solve as run
    else:
        from momentsos.sdp.interior.solver import solve as run
    with one_thread_pool():
        return run(program, settings or Settings())
