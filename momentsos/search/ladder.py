"""Which relaxations of one order are worth solving, from the cheapest to the strongest."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from momentsos.algebra import Domain
from momentsos.errors import InputError, TooLargeError
from momentsos.relaxation.plan import Choice, Relaxation, solver_for
from momentsos.relaxation.planner import Planner

CHEAP = 1.0
"""Seconds. A relaxation this quick needs no weaker one before it."""
_WORTH_A_RUNG = 3.0
"""How many times quicker a weaker relaxation must be."""
_DENSE_PATIENCE, _CORRELATIVE_PATIENCE, _TERM_PATIENCE = 10.0, 60.0, 300.0
"""With an order given: the seconds up to which each sparsity is chosen."""
_MOST_SPARSE_ORDERS = 3
_LARGEST_FOR_TERM_GRAPHS = 2000
_MANY_ENTRIES = 500_000
_LONGEST_FACTOR = 20
"""Products of longer ones that were too costly to multiply out have no sparse terms."""


class Ladder:
    def __init__(self, planner: Planner) -> None:
        self.planner, self.options, self._seconds = planner, planner.options, dict[Choice, float]()
        self._built: dict[Choice, Relaxation] = {}

    def seconds(self, choice: Choice) -> float:
        """An estimate for a relaxation on full bases."""
        if choice not in self._seconds:
            estimate = self.planner.estimate(choice)
            try:
                self._seconds[choice] = estimate.seconds(
                    solver_for(estimate, self.planner.problem, self.options)
                )
            except InputError:  # the solver that was asked for cannot take it
                self._seconds[choice] = math.inf
        return self._seconds[choice]

    def built(self, choice: Choice) -> Relaxation:
        if choice not in self._built:
            self._built = {choice: self.planner.plan(choice)}
        return self._built[choice]

    def closer_seconds(self, choice: Choice) -> float:
        """Where the time limit hangs on it, the estimate from the program itself."""
        rough, limit = self.seconds(choice), self.options.seconds
        if choice.has_cliques and limit / 2 < rough < 3 * limit and limit > 10 * CHEAP:
            with suppress(TooLargeError):
                self._seconds[choice] = self.built(choice).seconds
        return self._seconds[choice]

    def complete(self, order: int, patience: float = CHEAP) -> Choice:
        """The relaxation of this order on full bases: dense, unless cliques are much quicker."""
        dense, correlative = Choice(order, "dense"), Choice(order, "correlative")
        if self.options.structure != "auto":
            return correlative if Choice(order, self.options.structure).has_cliques else dense
        # That of `splitting` is too uncertain an estimate to pass sparsity over for.
        is_quick = self.seconds(dense) <= patience and (
            order == 1 or self.planner.estimate(dense).seconds("interior") <= patience
        )
        if is_quick or self.options.is_order_1_only:
            return dense
        if order == 1 and self.planner.estimate(dense).solver("auto") == "lowrank":
            return dense
        return (
            correlative
            if _WORTH_A_RUNG * self.seconds(correlative) < self.seconds(dense)
            else dense
        )

    def single(self, order: int) -> Relaxation:
        """The one relaxation that is solved when the user names an order."""
        options = self.options
        if options.krivine is not None:
            return self.planner.linear_program(int(options.krivine))
        if options.structure != "auto":
            return self.planner.plan(Choice(order, options.structure, options.sparse_order or 1))
        # Level 0 is on the cliques of the other levels, wherever that can change its value.
        if options.level == 0 and (order > 1 or self.planner.problem.equalities.size):
            return self.planner.plan(Choice(order, "correlative"))
        complete = self.complete(order, CHEAP if order == 1 else _DENSE_PATIENCE)
        if self.seconds(complete) > _CORRELATIVE_PATIENCE and options.bases is None:
            for relaxation in self._term_sparse(complete):
                if relaxation.seconds < _TERM_PATIENCE:
                    return relaxation
                break
        return self.planner.plan(complete)

    def rungs(self, order: int) -> Iterator[Relaxation | Choice]:
        """One on full bases comes as a Choice, as it may be too large to be worth building."""
        complete = self.complete(order)
        if self.options.structure in ("term", "both"):
            yield from self._sparse_orders(Choice(order, self.options.structure))
            return
        if self.options.structure == "auto" and self.seconds(complete) > CHEAP:
            yield from self._term_sparse(complete)
        yield complete

    def is_worth_dense(self, solved: Choice, seconds: float) -> bool:
        """Whether the dense relaxation may be stronger than the one solved, and takes less time."""
        is_equal = solved.sparsity == "dense" or (
            solved.order == 1 and not self.planner.problem.equalities.size
        )
        return (
            self.options.structure == "auto"
            and not is_equal
            and self.seconds(Choice(solved.order, "dense")) < seconds
        )

    def _term_sparse(self, complete: Choice) -> Iterator[Relaxation]:
        """Those that are much quicker than the complete relaxation.

        The graphs are too dense on spins, with many long constraints, and on polynomials with most
        of their possible terms.
        """
        problem, estimate = self.planner.problem, self.planner.estimate(complete)
        rows = sum(size * count for size, count in estimate.blocks.items())
        if (
            complete.order == 1
            or not (problem.variables.domains[problem.occurring] == Domain.REAL).any()
            or max(estimate.blocks) > _LARGEST_FOR_TERM_GRAPHS
            or (estimate.expanded or 0) > max(3 * estimate.entries, _MANY_ENTRIES)
            or any(
                part.simplified.monomials.max(initial=0) >= len(problem.variables)
                for part in problem.parts
                if part.forms.counts.max(initial=0) > _LONGEST_FACTOR
            )
            or len(problem.objective.flat.simplified) > min(estimate.constraints / 5, 10 * rows)
        ):
            return
        with suppress(TooLargeError):
            for relaxation in self._sparse_orders(replace(complete, sparsity="both")):
                if _WORTH_A_RUNG * relaxation.seconds > self.seconds(complete):
                    return
                yield relaxation

    def _sparse_orders(self, choice: Choice) -> Iterator[Relaxation]:
        given, previous = self.options.sparse_order, None
        for step in [given] if given else range(1, _MOST_SPARSE_ORDERS + 1):
            relaxation = self.planner.plan(replace(choice, sparse_order=step))
            if relaxation.blocks == previous:
                return
            previous = relaxation.blocks
            yield relaxation
