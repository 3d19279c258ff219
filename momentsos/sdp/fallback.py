"""Solving a program: choose a solver, check its memory, run it, and try the next if it stalls."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from momentsos.runtime.budget import UNAFFORDABLE, Budget, Stopped
from momentsos.sdp.catalogue import GENERAL
from momentsos.sdp.choice import SolverSpec, require_memory
from momentsos.sdp.dimensions import Dimensions
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution
from momentsos.sdp.solver import Solver
from momentsos.sdp.transforms.chordal import decomposed
from momentsos.sdp.transforms.one_block import with_one_block

_SPLIT_LEAD = 1.5
"""How many times quicker a program must be estimated with its blocks split."""
_SPLIT_SHARE = 0.3
"""Of the time, for finding that out."""
_UNCERTAIN_SHARE = 0.7
"""A solver of uncertain speed hands over once it has used this share of its fallback's time."""

Runner = Callable[[Solver, Program, Settings], Solution]


class _Step(NamedTuple):
    solver: Solver
    program: Program
    sizes: Dimensions

    @property
    def seconds(self) -> float:
        return self.solver.seconds(self.sizes)

    def fits(self, budget: Budget) -> bool:
        return budget.fits(self.solver.memory(self.sizes))


def solve(
    program: Program,
    spec: SolverSpec | str = "auto",
    settings: Settings | None = None,
    *,
    advice: str = "Try a smaller one.",
    run: Runner | None = None,
) -> Solution:
    """The solution of the attempt that converges, or else the one with the least error."""
    spec = SolverSpec(spec) if isinstance(spec, str) else spec
    tried = attempts(program, spec, settings or Settings(), advice=advice, run=run)
    found = [solution for _, solution in tried]
    if found[-1].stopped is Stopped.CONVERGED:
        return found[-1]
    best = min(found, key=lambda solution: np.nan_to_num(solution.error, nan=np.inf))
    return replace(best, stopped=found[-1].stopped)


def attempts(
    program: Program,
    spec: SolverSpec,
    settings: Settings,
    sizes: Dimensions | None = None,
    *,
    advice: str = "Try a smaller one.",
    run: Runner | None = None,
) -> Iterator[tuple[Solver, Solution]]:
    """Each solver that is tried, with its solution, up to the first that does not stall.

    There is at least one, or else it raises TooLargeError, with `advice`, or OutOfTimeError. A
    fallback is tried only if it fits the budget. `sizes` saves measuring the program, and `run`
    stands in for `Solver.run`.
    """
    spec.require_installed()
    run = run or Solver.run
    budget = settings.budget
    with budget.applied():
        first, *others = _steps(program, spec, sizes, budget)
    require_memory(first.solver, first.sizes, budget, "the program", advice)
    solution = run(first.solver, first.program, _capped(first, others, settings))
    yield first.solver, solution
    for place, step in enumerate(others, 1):
        if solution.stopped is not Stopped.STALLED:
            return
        if step.fits(budget) and budget.allows(step.seconds):
            with suppress(*UNAFFORDABLE):
                solution = run(step.solver, step.program, _capped(step, others[place:], settings))
                yield step.solver, solution


def _steps(
    program: Program, spec: SolverSpec, sizes: Dimensions | None, budget: Budget
) -> list[_Step]:
    """The forms of the program to try, in order, each with its solver."""
    sizes = sizes or spec.measured(program)
    first = _joined(program, spec, sizes, budget) if spec.may_join_blocks else None
    steps = [first or _Step(spec.choose(sizes, budget), program, sizes)]
    while spec.is_automatic and (fallback := steps[-1].solver.fallback):
        steps.append(_Step(fallback, program, sizes))
    is_general = steps[-1].solver is GENERAL and not steps[0].solver.needs_one_block
    if spec.may_split_blocks and is_general:
        with suppress(*UNAFFORDABLE), budget.share(_SPLIT_SHARE).applied():
            if (split := decomposed(program)) is not program:
                step = _Step(GENERAL, split, Dimensions.of(split))
                if _SPLIT_LEAD * step.seconds < steps[0].seconds and step.fits(budget):
                    steps.insert(0, step)
    return steps


def _joined(program: Program, spec: SolverSpec, sizes: Dimensions, budget: Budget) -> _Step | None:
    """The program as one block, if a solver for one block is then chosen."""
    if sizes.largest < 2 or program.has_one_block or not spec.needs_program(sizes):
        return None
    joined = with_one_block(program)
    joined_sizes = spec.measured(joined)
    solver = spec.choose(joined_sizes, budget)
    return _Step(solver, joined, joined_sizes) if solver.needs_one_block else None


def _capped(step: _Step, later: list[_Step], settings: Settings) -> Settings:
    """With a limit on the iterations of an uncertain solver, if the next could still finish."""
    if step.solver.iterations is None or not later or not later[0].fits(settings.budget):
        return settings
    if not settings.budget.allows((1 + _UNCERTAIN_SHARE) * later[0].seconds):
        return settings
    per_second = step.solver.iterations(step.sizes) / step.seconds
    most = _UNCERTAIN_SHARE * later[0].seconds * per_second
    return replace(settings, most_iterations=min(most, settings.most_iterations))
