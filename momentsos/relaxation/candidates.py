"""Which relaxations of one order are worth solving, from the cheapest to the strongest.

One on full bases is named by a `Choice`, as it may be too large to be worth building.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import assert_never

import numpy as np

from momentsos.errors import InputError, TooLargeError
from momentsos.model.problem import Problem
from momentsos.relaxation.plan import Relaxation
from momentsos.relaxation.planner import Planner
from momentsos.relaxation.spec import Automatic, Choice, FixedOrder, Krivine, SublevelRule
from momentsos.sdp import GENERAL, REFERENCE, Dimensions, SolverSpec, assuming
from momentsos.sparsity.rules import RULES, level_by_mismatch
from momentsos.sparsity.sublevel import Sublevel

Candidate = Choice | Relaxation


@dataclass(frozen=True)
class SparsityPolicy:
    """When sparsity is chosen, if the user leaves it open. Times are estimates, in seconds."""

    cheap: float = 1.0
    """A relaxation this quick needs no weaker one before it."""
    quick: float = 0.05
    """One this quick is not worth a look for a weaker one."""
    least_speedup: float = 3.0
    """How many times quicker a weaker relaxation must be, to be worth solving."""
    dense_patience: float = 10.0
    """With an order above 1 given, the dense relaxation is taken up to this time."""
    correlative_patience: float = 60.0
    """Beyond this time, term sparsity is tried."""
    term_patience: float = 300.0
    """Beyond this time, term sparsity does not help enough."""
    most_sparse_orders: int = 3
    largest_term_graph: int = 2000
    """In nodes, which are the monomials of a basis."""
    many_entries: int = 500_000
    localising_ratio: float = 3.0
    """Localising matrices with more entries than both of these allow make term graphs dense."""
    term_share: float = 0.2
    terms_per_row: int = 10
    """So does an objective with that share of all moments, or that many for each row of a block."""
    longest_factor: int = 20
    """Products of longer affine forms that were too costly to multiply out have no sparse terms."""


POLICY = SparsityPolicy()


def is_worth_weakening(weaker: float, stronger: float) -> bool:
    """Whether a weaker relaxation saves enough of a stronger one's seconds."""
    return POLICY.least_speedup * weaker < stronger


def has_sparse_terms(sizes: Dimensions, terms: int) -> bool:
    """Whether the term graphs can be sparse, for these full bases and an objective's terms."""
    rows = sum(size * count for size, count in sizes.blocks.items())
    most_entries = max(POLICY.localising_ratio * sizes.entries, POLICY.many_entries)
    return (
        sizes.largest <= POLICY.largest_term_graph
        and (sizes.expanded or 0) <= most_entries
        and terms <= min(POLICY.term_share * sizes.constraints, POLICY.terms_per_row * rows)
    )


class Candidates:
    """The relaxations of one planner's problem, with their estimated times."""

    def __init__(self, planner: Planner) -> None:
        self.planner = planner
        self.sparsity = planner.spec.sparsity
        self._seconds: dict[Choice, float] = {}
        self._last_built: dict[Choice, Relaxation] = {}

    def first(self) -> Candidate:
        """The relaxation that a run starts with."""
        planner = self.planner
        match hierarchy := planner.spec.hierarchy:
            case Automatic():
                return next(self.of_order(planner.first_order))
            case FixedOrder():
                with assuming(REFERENCE):  # a named order is one relaxation on every machine
                    return Candidates(planner)._fixed(planner.first_order, hierarchy.level)
            case SublevelRule():
                choice, subsets = sublevel_start(planner, hierarchy)
                return planner.build(choice, subsets.cover(), subsets.monomial_blocks)
            case Krivine():
                return planner.linear_program(hierarchy.degree)
            case _:
                assert_never(hierarchy)

    def of_order(self, order: int) -> Iterator[Candidate]:
        """Those that the automatic strategy solves at this order."""
        if self.sparsity.kind in ("term", "both"):
            yield from self._sparse_orders(Choice(order, self.sparsity.kind))
            return
        complete = self.complete(order)
        # Phase symmetries have already split Hermitian blocks, which leaves term graphs little.
        patience = POLICY.correlative_patience if self.planner.is_hermitian else POLICY.cheap
        if self.sparsity.kind == "auto" and self.seconds(complete) > patience:
            yield from self._term_sparse(complete)
        yield complete

    def seconds(self, candidate: Candidate) -> float:
        """Its estimated time. Infinity if the solver that was asked for cannot take it."""
        if isinstance(candidate, Relaxation):
            return candidate.seconds
        if candidate not in self._seconds:
            sizes = self.planner.estimate(candidate)
            try:
                seconds = self.planner.solver_spec.choose(sizes).seconds(sizes)
                self._seconds[candidate] = seconds + self.planner.overhead(candidate).seconds
            except InputError:
                self._seconds[candidate] = math.inf
        return self._seconds[candidate]

    def is_quick(self, order: int) -> bool:
        """Whether even the dense relaxation of this order needs no weaker one before it."""
        return GENERAL.seconds(self.planner.estimate(Choice(order, "dense"))) <= POLICY.quick

    def exact_seconds(self, choice: Choice) -> float:
        """The estimate from the program itself, which for cliques is much closer."""
        with suppress(TooLargeError):
            self._seconds[choice] = self.built(choice).seconds
        return self.seconds(choice)

    def built(self, candidate: Candidate) -> Relaxation:
        """The candidate, ready to be solved."""
        if isinstance(candidate, Relaxation):
            return candidate
        if candidate not in self._last_built:
            self._last_built = {candidate: self.planner.plan(candidate)}
        return self._last_built[candidate]

    def complete(self, order: int, patience: float = POLICY.cheap) -> Choice:
        """The relaxation of this order on full bases: dense, unless cliques are much quicker."""
        dense = Choice(order, "dense")
        correlative = Choice(order, "correlative")
        if self.sparsity.kind != "auto":
            return correlative if Choice(order, self.sparsity.kind).has_cliques else dense
        if self.planner.is_hermitian:
            return correlative if len(self.planner.cliques(correlative).sets) > 1 else dense
        sizes = self.planner.estimate(dense)
        # Only the general solver's estimate is certain enough to pass sparsity over for.
        is_surely_quick = order == 1 or GENERAL.seconds(sizes) <= patience
        if is_surely_quick and self.seconds(dense) <= patience:
            return dense
        if self.planner.solver_spec.needs_one_block:
            return dense
        if order == 1 and SolverSpec().choose(sizes).needs_one_block:
            return dense
        is_sparse = is_worth_weakening(self.seconds(correlative), self.seconds(dense))
        return correlative if is_sparse else dense

    def dense_seconds(self, solved: Choice) -> float:
        """The time of the dense relaxation of that order; infinity if it can be no stronger."""
        has_multipliers = self.planner.problem.equalities.size and not self.planner.is_hermitian
        is_chordal_exact = solved.order == 1 and not has_multipliers
        if self.sparsity.kind != "auto" or solved.sparsity == "dense" or is_chordal_exact:
            return math.inf
        return self.seconds(Choice(solved.order, "dense"))

    def _fixed(self, order: int, level: int | None) -> Candidate:
        sparsity = self.sparsity
        if sparsity.kind != "auto":
            choice = Choice(order, sparsity.kind, sparsity.sparse_order or 1)
            return self.planner.plan(choice) if choice.has_term_graphs else choice
        # Level 0 is on the cliques of the other levels, wherever that can change its value.
        if level == 0 and (order > 1 or self.planner.problem.equalities.size):
            return Choice(order, "correlative")
        complete = self.complete(order, POLICY.cheap if order == 1 else POLICY.dense_patience)
        if self.seconds(complete) > POLICY.correlative_patience and sparsity.bases is None:
            sparse = next(self._term_sparse(complete), None)
            if sparse is not None and sparse.seconds < POLICY.term_patience:
                return sparse
        return complete

    def _term_sparse(self, complete: Choice) -> Iterator[Relaxation]:
        """Those that are much quicker than the complete relaxation."""
        problem = self.planner.structure
        if complete.order == 1 or not _suits_term_graphs(problem, self.planner.estimate(complete)):
            return
        with suppress(TooLargeError):
            for relaxation in self._sparse_orders(replace(complete, sparsity="both")):
                if not is_worth_weakening(relaxation.seconds, self.seconds(complete)):
                    return
                yield relaxation

    def _sparse_orders(self, choice: Choice) -> Iterator[Relaxation]:
        given = self.sparsity.sparse_order
        previous = None
        for step in [given] if given else range(1, POLICY.most_sparse_orders + 1):
            relaxation = self.planner.plan(replace(choice, sparse_order=step))
            if relaxation.blocks == previous:
                return
            previous = relaxation.blocks
            yield relaxation


def first_relaxation(planner: Planner) -> Relaxation:
    """The relaxation that a run would start with, built."""
    candidates = Candidates(planner)
    return candidates.built(candidates.first())


def sublevel_start(planner: Planner, hierarchy: SublevelRule) -> tuple[Choice, Sublevel]:
    """The name of a sublevel relaxation, and the subsets that its rule picks with no moments."""
    rule = hierarchy.rule
    remark = f"{rule if isinstance(rule, str) else 'custom'} subsets"
    if hierarchy.level is not None and not callable(hierarchy.level):
        remark = f"level {hierarchy.level}, {remark}"
    sparsity = planner.spec.sparsity
    kind = "correlative" if sparsity.kind == "auto" else sparsity.kind
    choice = Choice(planner.first_order, kind, sparsity.sparse_order or 1, True, remark)
    subsets = Sublevel(
        planner.structure,
        planner.derivation.frame,
        planner.cliques(choice).sets,
        choice.order,
        RULES[rule] if isinstance(rule, str) else rule,
        level_by_mismatch if hierarchy.level is None else hierarchy.level,
        hierarchy.depth,
        np.random.default_rng(planner.spec.seed),
    )
    subsets.choose(None)
    return choice, subsets


def _suits_term_graphs(problem: Problem, sizes: Dimensions) -> bool:
    """The graphs are dense on spins alone, and where long affine forms are multiplied."""
    if not problem.variables.is_real[problem.occurring].any():
        return False
    for flat in problem.all_polynomials():
        is_long = flat.forms.counts.max(initial=0) > POLICY.longest_factor
        if is_long and flat.simplified.monomials.max(initial=0) >= len(problem.variables):
            return False
    return has_sparse_terms(sizes, len(problem.objective.flat.simplified))
