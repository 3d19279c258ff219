"""Bounding one node: by the relaxation that the options name, or by one of a chosen degree."""

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from momentsos.errors import TooLargeError
from momentsos.relaxation.candidates import Candidates
from momentsos.relaxation.plan import Relaxation
from momentsos.relaxation.planner import Planner
from momentsos.relaxation.spec import SublevelRule
from momentsos.runtime.budget import UNAFFORDABLE, current_budget
from momentsos.sdp.interior import USUAL_ITERATIONS
from momentsos.search.heritage import Heritage
from momentsos.search.moment_brancher.degrees import of_degree
from momentsos.search.moment_brancher.plans import Plans
from momentsos.search.moment_brancher.policy import POLICY
from momentsos.search.node import Goal, Outcome, bound_node
from momentsos.search.rounds import NamedRounds


def node_seconds(relaxation: Relaxation, iterations: float = USUAL_ITERATIONS) -> float:
    """The estimated time to presolve, build, solve and prove."""
    size = relaxation.problem.term_count + relaxation.dimensions.entries / 10
    solve = relaxation.seconds + USUAL_ITERATIONS * POLICY.iteration_overhead
    if relaxation.chosen_solver.is_interior_point:
        solve *= iterations / USUAL_ITERATIONS
    return POLICY.node_overhead + POLICY.seconds_per_term * size + solve


@dataclass
class Work:
    """The relaxations that are solved for one node."""

    goal: Goal
    plans: Plans
    heritage: Heritage
    """The parent's, until the node has one of its own."""
    outcomes: list[Outcome] = field(default_factory=list)
    seconds: float = 0.0

    def solve(self, relaxation: Relaxation) -> Outcome:
        """Starting from the last one."""
        previous = self.outcomes[-1] if self.outcomes else None
        outcome = bound_node(relaxation, self.goal, current_budget(), previous)
        self.outcomes.append(outcome)
        self.seconds += node_seconds(outcome.relaxation, outcome.iterations)
        return outcome

    @property
    def best(self) -> Outcome:
        """The last of those with the best bound."""
        return max(reversed(self.outcomes), key=lambda outcome: outcome.bound)

    @property
    def is_over(self) -> bool:
        """Whether the node is pruned, or the time is up."""
        return self.best.bound >= self.goal.cutoff or self.outcomes[-1].stopped.is_cut_short

    @property
    def has_stalled(self) -> bool:
        """Whether a few more rounds like the last would still leave the node to be split."""
        before, last = (outcome.bound for outcome in self.outcomes[-2:])
        goal = self.goal
        if goal.cutoff == math.inf:
            return not last - before > goal.gap_tolerance * goal.size_of(last)
        return not last + POLICY.rounds_ahead * (last - before) >= goal.cutoff


class Relaxer(ABC):
    """Says which relaxations a node gets."""

    @abstractmethod
    def solve(self, planner: Planner, work: Work) -> None:
        """Add at least one outcome to the work, or raise what the planner raises."""


class NamedRelaxer(Relaxer):
    """The options' hierarchy, with all its rounds."""

    def solve(self, planner: Planner, work: Work) -> None:
        """Unless the options give their number, the rounds end when they stall."""
        named = NamedRounds(planner)
        if isinstance(planner.spec.hierarchy, SublevelRule):  # it may look at the coefficients
            outcome = work.solve(named.first())
        else:
            outcome = work.solve(work.plans.relaxation(planner, None, named.first))
        with suppress(*UNAFFORDABLE):  # the rounds that were solved still count
            for make in named.stages:
                if work.is_over:
                    return
                rounds = make(outcome)
                if relaxation := rounds.inherited(work.heritage):
                    outcome = work.solve(relaxation)
                count = 0
                while count != named.most and not work.is_over:
                    if (relaxation := rounds.following(outcome)) is None:
                        break
                    outcome = work.solve(relaxation)
                    work.seconds += POLICY.round_overhead
                    count += 1
                    if named.most is None and work.has_stalled:
                        break
        if len(work.outcomes) > 1:
            work.heritage = Heritage.of(planner.derivation, work.best.relaxation)


@dataclass(frozen=True)
class DegreeRelaxer(Relaxer):
    """The moments up to one degree."""

    degree: int
    sparsity: str

    @staticmethod
    def least(planner: Planner) -> "DegreeRelaxer":
        """The lowest degree, or a higher one that is no slower."""
        candidates = Candidates(planner)
        order = planner.first_order
        degree = 2 * order
        if order == 1 and candidates.seconds(candidates.complete(2)) <= POLICY.free_solve:
            degree = 4
        choice = candidates.complete(degree // 2, POLICY.free_solve)
        if candidates.seconds(choice) > POLICY.quick_node:
            degree = max(2, planner.problem.degree)
        return DegreeRelaxer(degree, choice.sparsity)

    def higher(self, planner: Planner) -> "DegreeRelaxer":
        """The next degree."""
        degree = self.degree + (1 if planner.problem.is_boxed else 2 - self.degree % 2)
        choice = Candidates(planner).complete((degree + 1) // 2, POLICY.free_solve)
        return replace(self, degree=degree, sparsity=choice.sparsity)

    def seconds(self, planner: Planner) -> float:
        """The estimated time of a node, and infinity if it is far too large."""
        try:
            return node_seconds(of_degree(planner, self.degree, self.sparsity))
        except TooLargeError:
            return math.inf

    def solve(self, planner: Planner, work: Work) -> None:
        """One relaxation."""
        plan = partial(of_degree, planner, self.degree, self.sparsity)
        work.solve(work.plans.relaxation(planner, self, plan))
