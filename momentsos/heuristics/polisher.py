"""From a guess in the user's variables to a feasible point near it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from momentsos.algebra import Factored
from momentsos.arrays import Floats, max_by
from momentsos.heuristics.feasibility import Candidate, FeasibilityTest
from momentsos.heuristics.newton import NewtonSearch, Region
from momentsos.heuristics.system import System, with_forms
from momentsos.model.gap import GapScale
from momentsos.model.lengths import (
    balanced_lengths,
    first_lengths,
    term_sizes,
    without_constants,
    without_noise,
)
from momentsos.model.problem import Problem
from momentsos.rigorous.enclosure import quietly


@dataclass(frozen=True)
class PolisherPolicy:
    """The limits and the cost model of a polisher."""

    most_variables: int = 1000
    """Newton's matrix is dense, so with more free variables a guess is only tested."""
    plainly_violated: float = 1e-3
    """A point that misses a constraint by this share of its terms is spared the strict test."""
    glance_seconds: float = 1e-4
    test_seconds: float = 8e-4
    term_seconds: float = 3e-7
    """What each term adds to the strict test."""


POLICY = PolisherPolicy()


class Polisher:
    """`problem` is in the working variables of the test's frame, which have the user's units."""

    def __init__(self, problem: Problem, test: FeasibilityTest, scale: GapScale, seed: int) -> None:
        self.problem = problem
        self.test = test
        self.scale = scale
        self.rng = np.random.default_rng(seed)
        self.seconds = 0.0
        """The estimated time of all its work so far."""

    @quietly
    def tested(self, guess: Floats) -> Candidate | None:
        """The guess itself, if it is feasible."""
        system, forms = self._system
        self.seconds += POLICY.glance_seconds
        terms = system.rows.terms(with_forms(self._rounded(guess), forms))
        allowed = max(POLICY.plainly_violated, self.test.tolerance) * system.rows.added(abs(terms))
        if not (system.violations(system.rows.added(terms)) <= allowed).all():
            return None
        return self._strictly_tested(guess)

    def polished(self, guess: Floats) -> Candidate | None:
        """A local minimum over the real variables, with the others rounded."""
        system, forms = self._system
        point = with_forms(self._rounded(guess), forms)
        variables = self.problem.variables
        is_free = np.zeros(len(variables), dtype=bool)
        is_free[self.problem.occurring] = variables.is_real[self.problem.occurring]
        anywhere = np.full(forms.size, np.inf)
        lower = np.append(np.where(is_free, variables.lower, point[: len(variables)]), -anywhere)
        upper = np.append(np.where(is_free, variables.upper, point[: len(variables)]), anywhere)
        if not 0 < (lower < upper).sum() <= POLICY.most_variables:
            return self.tested(guess)
        region = Region(lower, upper, self.lengths, np.ones(system.rows.size, dtype=bool))
        return self._minimum(point, region) or self.tested(guess)

    @cached_property
    @quietly
    def lengths(self) -> Floats:
        """The typical size of each variable of the system."""
        variables = self.problem.variables
        objective = self.problem.objective.flat.untraced
        varying = objective.with_terms(without_constants(objective.terms))
        whole = without_noise(Factored.concatenate([varying, self.problem.constraints.untraced]))
        first = first_lengths(whole, variables.lower, variables.upper)
        first = np.where(variables.is_real & (first > 0), first, 1.0)
        lengths = balanced_lengths(whole, first, variables.is_real)
        forms = self._system[1]
        return np.append(
            lengths, max_by(forms.terms.owners, term_sizes(forms, lengths), forms.size)
        )

    @cached_property
    def _system(self) -> tuple[System, Factored]:
        return System.of(self.problem)

    def _rounded(self, guess: Floats) -> Floats:
        variables = self.problem.variables
        point = np.where(variables.is_real, guess, guess.round())
        point = np.where(variables.is_spin, np.where(guess >= 0, 1.0, -1.0), point)
        return np.asarray(point.clip(variables.lower, variables.upper))

    def _minimum(self, start: Floats, region: Region) -> Candidate | None:
        search = NewtonSearch(self._system[0], region, start)
        found = search.minimum(self.scale, self.rng)
        self.last = search, found
        points = () if found is None else search.exact_points(found)
        candidate = next(filter(None, map(self._strictly_tested, points)), None)
        self.seconds += search.seconds
        return candidate

    def _strictly_tested(self, point: Floats) -> Candidate | None:
        self.seconds += POLICY.test_seconds + POLICY.term_seconds * self.problem.term_count
        return self.test(self._rounded(point[: len(self.problem.variables)]))
