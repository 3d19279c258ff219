"""Local searches from many starts, in the order in which they are tried."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from momentsos.algebra.evaluation import evaluate
from momentsos.algebra.quadratic import quadratic_matrix
from momentsos.arrays import Floats
from momentsos.heuristics.exploration import Explorer
from momentsos.heuristics.extraction import Atoms, extract, glue
from momentsos.heuristics.feasibility import Candidate, FeasibilityTest
from momentsos.heuristics.feasibility_pump import FeasibilityPump
from momentsos.heuristics.interior import STRICT, STRICT_NEARBY, Manner
from momentsos.heuristics.local_solver import LocalSolver
from momentsos.heuristics.matrix_points import MatrixSolver, local_solver_for
from momentsos.heuristics.repair import repaired
from momentsos.heuristics.rounding import first_order_factor, gaussian_points, hyperplane_signs
from momentsos.heuristics.starts import has_complex, neutral_start
from momentsos.heuristics.tabu import TabuSearch
from momentsos.linalg.sets import Sets
from momentsos.model.gap import GapScale
from momentsos.model.moments import FactoredMoments, MomentTable
from momentsos.model.problem import Problem
from momentsos.runtime.budget import OutOfTimeError, current_budget

if TYPE_CHECKING:
    from momentsos.heuristics.annealing import Annealer

_STARTS = 12
_MOST_FOR_ALL_STARTS = 150
_MOST_FOR_EXTRACTION = 300
_MOST_FOR_PUMP = 30
"""With more variables, rounding by propagation is worth loading its compiled code."""
_ROUNDING_SECONDS = 0.3
"""The estimated time after which the starts of one rounding end, if one has given a point."""
_FRUITLESS_SECONDS = 0.6
"""The same if none has. The k-th rounding gets a k-th of either, as it finds less that is new."""
_FEWEST_STARTS = 3
_HYPERPLANES = 64
_FEWEST_HYPERPLANES = 4
_MOST_SIGNS = 2_000_000
"""In all roundings together."""
_REACHES = (1.0, 30.0, 1e3, 1e5)
_GREEDS = (0.0, 1.0, 0.1)
_SAME_POINT = 1e-6
_SAME_BASIN = 0.05


class Multistart:
    """Finds points of the working problem, which has no binaries, and has `test` check them."""

    def __init__(
        self,
        problem: Problem,
        test: FeasibilityTest,
        scale: GapScale,
        seed: int,
        explorer: Callable[[], Explorer],
    ) -> None:
        self.explorer = explorer
        self.scale = scale
        self.problem = problem
        self.test = test
        self.members = problem.occurring
        self.domains = problem.variables.domains
        self.is_spin = problem.variables.is_spin
        self.is_large = len(self.members) > _MOST_FOR_ALL_STARTS
        self.rng = np.random.default_rng(seed)
        self._polisher_seconds = 0.0
        self._roundings = 0
        self._has_started_neutral = False

    @cached_property
    def local_solver(self) -> LocalSolver | MatrixSolver:
        """For the real variables."""
        return local_solver_for(self.problem, self.scale)

    @property
    def is_slow(self) -> bool:
        """Whether one local solve can take seconds."""
        return self.is_large and self.local_solver.is_constrained and not self.is_large_program

    @cached_property
    def is_large_program(self) -> bool:
        """Whether it is large, constrained, all real and fit for Newton's method, so that one
        careful solve does more than many starts."""
        if not self.is_large or self.test.frame.is_discrete.any():
            return False
        return self.local_solver.is_constrained and self.explorer().polisher.is_affordable

    @property
    def suits_annealing(self) -> bool:
        """Whether the problem is a quadratic in spins with no constraints."""
        spins = self.is_spin[self.members]
        is_plain = not self.problem.is_constrained and self.problem.is_quadratic
        return bool(spins.all() and spins.any() and is_plain)

    @property
    def uses_repair(self) -> bool:
        """Whether discrete variables are rounded by propagation, and not by the pump."""
        is_worthwhile = self.test.frame.is_discrete.any() and len(self.members) > _MOST_FOR_PUMP
        return bool(is_worthwhile and self.local_solver.is_constrained)

    @cached_property
    def tabu(self) -> TabuSearch:
        """For spins in any problem."""
        return TabuSearch(self.problem)

    @cached_property
    def pump(self) -> FeasibilityPump:
        """For spins under constraints."""
        return FeasibilityPump(self.problem, self.scale)

    @cached_property
    def annealer(self) -> "Annealer":
        """For a quadratic in spins with no constraints."""
        from momentsos.heuristics.annealing import Annealer  # keeps Numba off the import path

        matrix = quadratic_matrix(self.problem.objective.flat, self.members).mid
        return Annealer(matrix, self.rng)

    def atoms(self, table: MomentTable, cliques: Sets) -> Atoms:
        """The points that the moments are a mixture of, as far as they can be read off."""
        if len(cliques) > 1:
            return glue(table, cliques, self.members, self.domains, self.rng)
        if isinstance(table, FactoredMoments) and len(self.members) > _MOST_FOR_EXTRACTION:
            return Atoms(np.zeros((0, len(self.members))), flat=False)
        return extract(table, self.members, self.domains, self.rng)

    def near(self, values: Floats, *, is_atom: bool = False) -> Candidate | None:
        """The better of a point, given by its members' values, and the local minimum near it.

        An atom of flat moments is that minimum already, but for its last digits.
        """
        start = self._completed(values)
        try:
            if self.is_large_program:
                polished = self._polished(self._in_user_units(values), STRICT_NEARBY)
                return polished or self.test(start)
            polished = self._accepted(self.local_solver.polished(start, is_near=is_atom))
        except OutOfTimeError:
            with current_budget().wrap_up().applied():
                return self.test(start)
        objective = self.problem.objective.flat
        if polished and evaluate(objective, polished.working)[0] <= evaluate(objective, start)[0]:
            return polished
        plain = self.test(start)
        if polished is None or plain is None:
            return polished or plain
        # An unpolished point can seem better only by using up the feasibility tolerance.
        is_better = plain.cost < polished.cost - 1e-6 * self.scale.of_cost(polished.cost)
        return plain if is_better else polished

    def _accepted(self, point: Floats) -> Candidate | None:
        candidate = self.test(point)
        has_real = not self.test.frame.is_discrete.all()
        if candidate is None and has_real and self.local_solver.is_nearly_feasible(point):
            return repaired(self.test, point)
        return candidate

    def rounded(self, table: MomentTable | None, effort: int = 1) -> Iterator[Candidate]:
        """Feasible points from random rounding of the moments, or else from blind starts."""
        if self.is_large_program:
            attempts = self._solved(table)
        elif self.uses_repair:
            attempts = self._repaired(self._factor(table))
        else:
            attempts = map(self.near, self._starts(self._factor(table), effort))
        fewest = _FEWEST_STARTS
        if self.is_large_program:
            fewest = 1 if self._has_started_neutral or not table else 2
        self._roundings += 1
        allowed = _FRUITLESS_SECONDS / self._roundings
        before = self.seconds
        for count, candidate in enumerate(attempts, 1):
            if candidate:
                allowed = _ROUNDING_SECONDS / self._roundings
                yield candidate
            is_spent = count >= fewest and self.seconds - before > allowed
            if is_spent or not current_budget().allows():
                return

    @property
    def seconds(self) -> float:
        """The estimated time of all local solves so far."""
        return self.local_solver.seconds + self._polisher_seconds

    def _factor(self, table: MomentTable | None) -> Floats:
        """Of the moments of degree up to 2, or of blind guesses at them."""
        factor = first_order_factor(table, self.members, self.domains, self.rng) if table else None
        if factor is None or not np.isfinite(factor).all():
            factor = np.diag(np.append(1.0, np.full(min(len(self.members), 15), 0.7)))
            extra = self.rng.standard_normal((len(self.members) + 1 - len(factor), len(factor)))
            factor = np.vstack([factor, 0.2 * extra])
        return factor

    def _solved(self, table: MomentTable | None) -> Iterator[Candidate | None]:
        """Of a large program: from the mean, once from a neutral start, and then from samples.

        Random phases would lead nowhere, so complex variables start neutral again instead.
        """
        user = self.test.frame.user
        if table:
            yield self.near(table.centre(self.members))
        if has_complex(user) or not self._has_started_neutral:
            self._has_started_neutral = True
            variables = self.explorer().polisher.problem.variables
            yield self._polished(neutral_start(variables, user), STRICT)
        if not has_complex(user):
            samples = gaussian_points(self._factor(table), _FEWEST_STARTS, self.rng)
            yield from map(self.near, samples[1:])

    def _polished(self, guess: Floats, manner: Manner) -> Candidate | None:
        """In the user's units, where a variable that should vanish can do so exactly."""
        polisher = self.explorer().polisher
        before = polisher.seconds
        found = polisher.polished(guess[: len(polisher.problem.variables)], manner=manner)
        self._polisher_seconds += polisher.seconds - before
        return found

    def _in_user_units(self, values: Floats) -> Floats:
        point = self._placed(values)
        for step in reversed(self.test.frame.steps):
            point = step.back(point)
        return point

    def _repaired(self, factor: Floats) -> Iterator[Candidate | None]:
        """The mean as it is, which may be all that is needed; then rounding with repair."""
        frame = self.test.frame
        points = gaussian_points(factor, _STARTS, self.rng)
        yield self.near(points[0])
        polisher = self.explorer().polisher
        for number, values in enumerate(points):
            before = polisher.seconds
            guess = self._in_user_units(values)[: len(frame.user)]
            if number % 3 == 1:
                guess = polisher.relaxed(guess, np.zeros(len(guess), dtype=bool))
            found = polisher.polished(guess)
            self._polisher_seconds += polisher.seconds - before
            yield found

    def centre(self) -> Candidate | None:
        """The point of the box that is nearest the origin, if it happens to be feasible."""
        variables = self.problem.variables
        origin = np.clip(0.0, variables.lower, variables.upper)
        return self.test(self._completed(origin[self.members]))

    def scattered(self) -> Iterator[Candidate]:
        """Local minima from all over the box, and from far out where there is none."""
        variables = self.problem.variables
        lower = variables.lower[self.members]
        upper = variables.upper[self.members]
        for reach in np.repeat(_REACHES, _STARTS // 2):
            start = self.rng.uniform(*np.clip([[-reach], [reach]], lower, upper))
            if current_budget().allows() and (candidate := self.near(start)):
                yield candidate

    def _starts(self, factor: Floats, effort: int) -> Iterator[Floats]:
        problem = self.problem
        spins = self.is_spin[self.members]
        unconstrained = not problem.is_constrained
        if self.suits_annealing:
            count = min(_HYPERPLANES, max(_FEWEST_HYPERPLANES, _MOST_SIGNS // len(factor)))
            signs = self.annealer.search(hyperplane_signs(factor, count, self.rng), effort)
            yield signs[1:] * signs[0]
            return
        count = _FEWEST_STARTS if self.is_slow else _STARTS
        points = gaussian_points(factor, count, self.rng)
        points[1:, spins] = hyperplane_signs(factor, count - 1, self.rng)[:, 1:][:, spins]
        for number, point in enumerate(points):
            if (
                spins.any()
                and not unconstrained
                and number < len(_GREEDS)
                and current_budget().allows()
            ):
                pumped = self.pump.rounded(self._completed(point), _GREEDS[number])
                if pumped is not None:
                    yield pumped[self.members]
            if spins.any():
                if not spins.all():
                    yield point
                point = self.tabu.improved(self._completed(point), self.rng)[self.members]
            yield point

    def _placed(self, values: Floats) -> Floats:
        variables = self.problem.variables
        point = np.clip(0.0, variables.lower, variables.upper)
        point[self.members] = values
        return np.asarray(point)

    def _completed(self, values: Floats) -> Floats:
        point = self._placed(values)
        return np.where(self.is_spin, np.where(point >= 0, 1.0, -1.0), point)

    def distinct(self, candidates: list[Candidate]) -> list[Candidate]:
        """One for each minimiser. On a flat valley floor, polished points can stay apart."""
        kept: list[Candidate] = []
        for candidate in sorted(candidates, key=lambda c: c.cost):
            if not any(self.is_same(candidate, other) for other in kept):
                kept.append(candidate)
        return kept

    def is_same(self, first: Candidate, second: Candidate) -> bool:
        """Whether two points are near each other with no ridge between them."""
        better, worse = sorted((first, second), key=lambda candidate: candidate.cost)
        is_discrete = self.test.frame.is_discrete
        count = len(self.test.frame.user)
        if (worse.coordinates[:count] != better.coordinates[:count])[is_discrete].any():
            return False
        ends = [self._working(candidate) for candidate in (worse, better)]
        distance = np.abs(ends[0] - ends[1])[:count].max(initial=0)
        if not _SAME_POINT < distance <= _SAME_BASIN:
            return bool(distance <= _SAME_POINT)
        between = (ends[0] + ends[1]) / 2
        moved = self.local_solver.projected(between)
        middle = (
            self._accepted(moved)
            if np.abs(moved - between)[:count].max(initial=0) <= distance / 4
            else None
        )
        level = worse.highest_cost + 1e-14 * (self.scale.of_cost(worse.cost) + abs(worse.cost))
        return middle is not None and middle.cost <= level

    def _working(self, candidate: Candidate) -> Floats:
        """Any search may have found the point, in working variables of its own."""
        frame = self.test.frame
        working = frame.placed(candidate.coordinates)
        if len(candidate.working) == len(working):
            working[len(frame.user) :] = candidate.working[len(frame.user) :]
        return np.where(frame.is_determined, 0.0, working)
