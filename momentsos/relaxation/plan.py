"""A relaxation that is known to fit in memory, and what a user can see of it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from momentsos.linalg.sets import Sets
from momentsos.model.problem import Problem
from momentsos.model.summary import Summarized, format_blocks
from momentsos.options import Options
from momentsos.proof.derivation import Derivation
from momentsos.relaxation import Form, assemble
from momentsos.relaxation.assembly import least_moment_dimensions, matrix_dimensions
from momentsos.relaxation.margin import without_forced_zeros
from momentsos.sdp import Dimensions, Program
from momentsos.sparsity.pattern import Pattern

_MOST_ENTRIES_TO_PRUNE = 5_000_000


@dataclass(frozen=True)
class Choice:
    order: int
    sparsity: str
    """ "dense", "correlative", "term" or "both"."""
    sparse_order: int = 1
    refinement: str = ""
    """What is added toward the next order, in words."""
    krivine: int | None = None
    """The degree, for a linear program."""

    @property
    def has_cliques(self) -> bool:
        return self.sparsity in ("correlative", "both")

    @property
    def has_term_graphs(self) -> bool:
        return self.sparsity in ("term", "both")

    def __str__(self) -> str:
        words = [f"Krivine degree {self.krivine}" if self.krivine else f"order {self.order}"]
        if self.sparsity != "dense":
            words.append(f"{self.sparsity.replace('both', 'correlative and term')} sparsity")
        if self.has_term_graphs:
            words.append(f"sparse order {self.sparse_order}")
        return ", ".join(words + [self.refinement] * bool(self.refinement))


def solver_for(dimensions: Dimensions, problem: Problem, options: Options) -> str:
    """A proof without a box, and a list of all minimisers, need the accuracy of `interior`."""
    accurate = not problem.is_boxed or options.minimizers == "all" or options.gap_tolerance < 1e-6
    return dimensions.solver(options.solver, options.memory_limit, accurate=accurate)


@dataclass(frozen=True, repr=False)
class Relaxation(Summarized):
    derivation: Derivation
    options: Options
    choice: Choice
    clique_sets: Sets
    outline: Pattern
    """As the hierarchy defines it."""
    pattern: Pattern
    """As it is solved: smaller, and of the same value."""
    raised: Sets = field(default_factory=lambda: Sets.of([]))
    """The sets of variables that are above its order."""

    @property
    def problem(self) -> Problem:
        """The presolved problem."""
        return self.derivation.problem

    @property
    def order(self) -> int:
        return self.choice.order

    @property
    def sparsity(self) -> str:
        return self.choice.sparsity

    @property
    def cliques(self) -> list[tuple[str, ...]]:
        """The names of each clique's variables."""
        return self._named(self.clique_sets)

    @property
    def subsets(self) -> list[tuple[str, ...]]:
        """The names in each subset or clique that goes up an order."""
        return self._named(self.raised)

    def _named(self, sets: Sets) -> list[tuple[str, ...]]:
        names = self.problem.variables.names
        return [tuple(names[i] for i in members.tolist()) for members in sets]

    @property
    def blocks(self) -> dict[int, int]:
        """The number of blocks of each size."""
        return self.outline.block_counts

    @property
    def solved_blocks(self) -> dict[int, int]:
        """The same after sign symmetries and equalities have made them smaller."""
        return self.pattern.block_counts

    @property
    def moments(self) -> int:
        """The number of unknown moments."""
        return self.form.moment_count

    @cached_property
    def dimensions(self) -> Dimensions:
        found, solver = matrix_dimensions(self.problem, self.pattern), self.options.solver
        if found is None:
            return Dimensions.of(self.program)
        has_face = any(batch.size > 1 for batch in self.pattern.multipliers)
        if has_face or not found.needs_structure(solver):
            return found
        return found.with_structure_of(self.program, solver)

    @property
    def solver(self) -> str:
        return solver_for(self.dimensions, self.problem, self.options)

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

    def noted(self, words: str) -> Relaxation:
        return replace(self, choice=replace(self.choice, refinement=words))

    def pruned(self) -> Relaxation:
        """The same relaxation on the bases that a proof without a box needs, if that is cheap."""
        problem = self.problem
        if problem.is_boxed or self.dimensions.tail is not None:
            return self
        if least_moment_dimensions(problem, self.pattern).entries > _MOST_ENTRIES_TO_PRUNE:
            return self
        pattern = without_forced_zeros(problem, self.pattern)
        if pattern is self.pattern or not pattern.blocks:
            return self
        smaller = replace(self, pattern=pattern)
        # At order 1 a shorter basis rules out the matrix form, and may cost far more.
        return self if self.order == 1 and smaller.seconds > max(5.0, self.seconds) else smaller

    def draw(self, graph: str = "correlative", ax: Any = None) -> Any:
        """Draw the "correlative" or the "term" graph with its cliques. Returns Matplotlib axes."""
        from momentsos.relaxation.plots import draw  # Matplotlib is an extra

        return draw(self, graph, ax)

    def summary_rows(self) -> list[tuple[str, str]]:
        rows, sizes = [("relaxation", str(self.choice))], self.clique_sets.sizes
        if len(sizes) > 1:
            rows.append(("cliques", f"{len(sizes):,}, of up to {sizes.max():,} variables"))
        rows.append(("size", format_blocks(self.blocks)))
        if self.solved_blocks != self.blocks:
            rows.append(("reduced to", format_blocks(self.solved_blocks)))
        return [
            *rows,
            ("moments", f"{self.moments:,}"),
            ("solver", f"{self.solver}, with {self.dimensions.constraints:,} constraints"),
            ("memory", f"about {max(1, self.memory // 10**6):,} MB"),
        ]
