"""The order in which points are tried."""

import time
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from momentsos.algebra import Domain
from momentsos.algebra.evaluation import evaluate
from momentsos.algebra.quadratic import quadratic_matrix
from momentsos.arrays import Floats
from momentsos.heuristics.extraction import Atoms, extract, glue
from momentsos.heuristics.feasibility import Candidate, Judge
from momentsos.heuristics.flips import FlipSearch
from momentsos.heuristics.polish import Polisher
from momentsos.heuristics.pump import Pump
from momentsos.heuristics.repair import repaired
from momentsos.heuristics.sampling import first_order_factor, gaussian_points, hyperplane_signs
from momentsos.linalg.sets import Sets
from momentsos.model.gap import GapScale
from momentsos.model.moments import FactoredMoments, MomentTable
from momentsos.model.problem import Problem

if TYPE_CHECKING:
    from momentsos.heuristics.annealing import Annealer

_STARTS = 12
_MOST_FOR_ALL_STARTS = 150
_HYPERPLANES = 64
_REACHES = (1.0, 30.0, 1e3, 1e5)
_GREEDS = (0.0, 1.0, 0.1)
_SAME_POINT = 1e-6
_SAME_BASIN = 0.05


class PointSearch:
    """Finds points of the working problem, which has no binaries, and has `judge` check them."""

    def __init__(
        self, problem: Problem, judge: Judge, scale: GapScale, seed: int, deadline: float
    ) -> None:
        self.scale = scale
        self.problem, self.judge, self.deadline = problem, judge, deadline
        self.members, self.domains = problem.occurring, problem.variables.domains
        self.is_spin = self.domains == Domain.SPIN
        self.is_large = len(self.members) > _MOST_FOR_ALL_STARTS
        self.rng = np.random.default_rng(seed)

    @cached_property
    def polisher(self) -> Polisher:
        return Polisher(self.problem, self.scale, self.deadline)

    @property
    def is_slow(self) -> bool:
        return self.is_large and self.polisher.is_constrained

    @cached_property
    def flips(self) -> FlipSearch:
        return FlipSearch(self.problem)

    @cached_property
    def pump(self) -> Pump:
        return Pump(self.problem, self.scale, self.deadline)

    @cached_property
    def annealer(self) -> "Annealer":
        from momentsos.heuristics.annealing import Annealer  # keeps Numba off the import path

        matrix = quadratic_matrix(self.problem.objective.flat, self.members).mid
        return Annealer(matrix, self.rng, self.deadline)

    def atoms(self, table: MomentTable, cliques: Sets) -> Atoms:
        if len(cliques) > 1:
            return glue(table, cliques, self.members, self.domains, self.rng)
        if isinstance(table, FactoredMoments) and len(self.members) > 300:
            return Atoms(np.zeros((0, len(self.members))), flat=False)
        return extract(table, self.members, self.domains, self.rng)

    def near(self, values: Floats) -> Candidate | None:
        """The better of a point, given by its members' values, and the local minimum near it."""
        start = self._completed(values)
        local = self.polisher.polished(start)
        polished, objective = self._accepted(local), self.problem.parts[0]
        if polished and evaluate(objective, polished.working)[0] <= evaluate(objective, start)[0]:
            return polished
        plain = self.judge(start)
        if polished is None or plain is None:
            return polished or plain
        # An unpolished point can seem better only by using up the feasibility tolerance.
        is_better = plain.cost < polished.cost - 1e-6 * self.scale.of_cost(polished.cost)
        return plain if is_better else polished

    def _accepted(self, point: Floats) -> Candidate | None:
        candidate = self.judge(point)
        has_real = not self.judge.frame.is_discrete.all()
        if candidate is None and has_real and self.polisher.is_nearly_feasible(point):
            return repaired(self.judge, point)
        return candidate

    def rounded(self, table: MomentTable | None, effort: int = 1) -> Iterator[Candidate]:
        """Feasible points from random rounding of the moments, or else from blind starts."""
        factor = first_order_factor(table, self.members, self.domains, self.rng) if table else None
        if factor is None or not np.isfinite(factor).all():
            factor = np.diag(np.append(1.0, np.full(min(len(self.members), 15), 0.7)))
            extra = self.rng.standard_normal((len(self.members) + 1 - len(factor), len(factor)))
            factor = np.vstack([factor, 0.2 * extra])
        for start in self._starts(factor, effort):
            if candidate := self.near(start):
                yield candidate
            if time.monotonic() > self.deadline:
                return

    def scattered(self) -> Iterator[Candidate]:
        """Local minima from all over the box, and from far out where there is none."""
        variables = self.problem.variables
        lower, upper = variables.lower[self.members], variables.upper[self.members]
        for reach in np.repeat(_REACHES, _STARTS // 2):
            start = self.rng.uniform(*np.clip([[-reach], [reach]], lower, upper))
            if time.monotonic() < self.deadline and (candidate := self.near(start)):
                yield candidate

    def _starts(self, factor: Floats, effort: int) -> Iterator[Floats]:
        problem, spins = self.problem, self.is_spin[self.members]
        unconstrained = not problem.inequalities.size and not problem.equalities.size
        if spins.all() and spins.any() and unconstrained and problem.is_quadratic:
            signs = self.annealer.search(hyperplane_signs(factor, _HYPERPLANES, self.rng), effort)
            yield signs[1:] * signs[0]
            return
        count = 3 if self.is_slow else _STARTS
        points = gaussian_points(factor, count, self.rng)
        points[1:, spins] = hyperplane_signs(factor, count - 1, self.rng)[:, 1:][:, spins]
        for number, point in enumerate(points):
            if (
                spins.any()
                and not unconstrained
                and number < len(_GREEDS)
                and time.monotonic() < self.deadline
            ):
                pumped = self.pump.rounded(self._completed(point), _GREEDS[number])
                yield from [] if pumped is None else [pumped[self.members]]
            if spins.any():
                if not spins.all():
                    yield point
                point = self.flips.improved(self._completed(point), self.rng)[self.members]
            yield point

    def _completed(self, values: Floats) -> Floats:
        variables = self.problem.variables
        point = np.clip(0.0, variables.lower, variables.upper)
        point[self.members] = values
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
        is_discrete, count = self.judge.frame.is_discrete, len(self.judge.frame.user)
        if (worse.coordinates[:count] != better.coordinates[:count])[is_discrete].any():
            return False
        distance = np.abs(worse.working - better.working)[:count].max(initial=0)
        if not _SAME_POINT < distance <= _SAME_BASIN:
            return bool(distance <= _SAME_POINT)
        between = (worse.working + better.working) / 2
        moved = self.polisher.projected(between)
        middle = (
            self._accepted(moved)
            if np.abs(moved - between)[:count].max(initial=0) <= distance / 4
            else None
        )
        level = worse.highest_cost + 1e-14 * (self.scale.of_cost(worse.cost) + abs(worse.cost))
        return middle is not None and middle.cost <= level
