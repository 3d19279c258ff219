"""From options to a relaxation that is known to fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from momentsos.algebra import monomials as mono
from momentsos.driver.options import Options
from momentsos.errors import InputError
from momentsos.model.problem import Problem
from momentsos.model.summary import Summarized, format_blocks
from momentsos.presolve import presolve
from momentsos.relaxation import Form, assemble, dimensions
from momentsos.relaxation.assembly import moment_dimensions
from momentsos.relaxation.margin import without_forced_zeros
from momentsos.sdp import Dimensions, Program
from momentsos.sparsity.dense import dense_pattern
from momentsos.sparsity.pattern import Pattern

_MOST_ENTRIES_TO_PRUNE = 5_000_000


@dataclass(frozen=True, repr=False)
class Relaxation(Summarized):
    """A relaxation of a presolved problem, sized but not yet assembled."""

    problem: Problem
    order: int
    pattern: Pattern
    options: Options

    @cached_property
    def dimensions(self) -> Dimensions:
        return dimensions(self.problem, self.pattern)

    @property
    def solver(self) -> str:
        return self.dimensions.solver(self.options.solver)

    @property
    def blocks(self) -> dict[int, int]:
        """The number of blocks of each size."""
        return self.pattern.block_counts

    @property
    def memory(self) -> int:
        """An estimate of the solver's peak, in bytes."""
        return self.dimensions.memory(self.solver)

    @property
    def seconds(self) -> float:
        """A rough estimate of the solver's time."""
        return self.dimensions.seconds(self.solver)

    @cached_property
    def form(self) -> Form:
        return assemble(self.problem, self.pattern)

    @property
    def program(self) -> Program:
        return self.form.program

    def pruned(self) -> "Relaxation":
        """The same relaxation on the bases that a proof without a box needs, if that is cheap."""
        problem = self.problem
        if problem.is_boxed:
            return self
        if moment_dimensions(problem, self.pattern).entries > _MOST_ENTRIES_TO_PRUNE:
            return self
        pattern = without_forced_zeros(problem, self.pattern)
        smaller = replace(self, pattern=pattern)
        # At order 1 a shorter basis rules out the matrix form, and may cost far more.
        is_worse = self.order == 1 and smaller.seconds > max(5.0, self.seconds)
        return self if pattern is self.pattern or is_worse else smaller

    def summary_rows(self) -> list[tuple[str, str]]:
        return [
            ("order", str(self.order)),
            ("size", f"{format_blocks(self.blocks)}; {self.dimensions.constraints:,} constraints"),
            ("solver", self.solver),
            ("memory", f"about {max(1, self.memory // 10**6):,} MB"),
        ]


def plan(problem: Problem, order: int, options: Options) -> Relaxation:
    """The dense relaxation of a presolved problem. Raises TooLargeError if it would not fit."""
    what = f"the relaxation of order {order}"
    advice = "Try a lower order, or fewer variables."
    if order == problem.minimum_order:
        advice = "No order is lower: try fewer variables, or lower the degree with new ones."
    if order > 1:
        # Even the bases may be too long to list.
        domains = problem.variables.domains[problem.occurring]
        size, moments = mono.basis_size(domains, order), mono.basis_size(domains, 2 * order) - 1
        Dimensions({size: 1}, moments).require_memory(
            "interior", options.memory_limit, what, advice
        )
    relaxation = Relaxation(problem, order, dense_pattern(problem, order), options)
    relaxation.dimensions.require_memory(relaxation.solver, options.memory_limit, what, advice)
    return relaxation


def first_order(original: Problem, presolved: Problem, options: Options) -> int:
    least = presolved.minimum_order
    if options.order is not None and options.order < least:
        raise InputError(
            f"order {options.order} is below the minimum of {least} for a problem of degree "
            f"{max(part.simplified.degree for part in original.parts)}"
        )
    return least if options.order is None else int(options.order)


def require_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        kind = type(problem).__name__
        raise InputError(f"expected a problem from minimize, maximize, maxcut or read, not {kind}")


def relax(problem: Problem, **options: Any) -> Relaxation:
    """The relaxation that `solve` would start with: its blocks, size and memory, unsolved."""
    require_problem(problem)
    settings = Options.of(options)
    presolved = presolve(problem, reformulate=settings.presolve).problem
    return plan(presolved, first_order(problem, presolved, settings), settings)
