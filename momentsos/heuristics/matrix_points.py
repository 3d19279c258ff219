"""Local solves under matrix inequalities, each written as the equalities M(x) = L L'.

The triangular factors L are further variables of a scalar problem, which the usual solvers take.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from momentsos.algebra import Polynomial, Terms, Variables, concatenate
from momentsos.algebra.evaluation import evaluate
from momentsos.arrays import Floats, Ints, concatenated_ranges
from momentsos.heuristics.feasibility import Candidate, FeasibilityTest
from momentsos.heuristics.interior import Manner
from momentsos.heuristics.local_solver import LocalSolver
from momentsos.heuristics.matrix_descent import Descent
from momentsos.heuristics.matrix_subspaces import Subspaces
from momentsos.heuristics.polisher import Polisher
from momentsos.model.gap import GapScale
from momentsos.model.matrices import NO_MATRICES
from momentsos.model.matrix_values import row_sizes
from momentsos.model.problem import Problem
from momentsos.rigorous.enclosure import Enclosure, quietly

_MOST_TERMS = 100_000
"""Of all L L'. With more, a local solve would take longer than the relaxation."""
_MARGIN = 1e-12
"""The least eigenvalue that is asked of a scaled problem's matrices. It keeps rounding errors from
making an entry negative that is zero at the minimum."""
_LEAST_EIGENVALUE = 1e-10
_START_SHARE = 0.1
"""A start's eigenvalues are raised to this share of the most negative one's size, and to the least
eigenvalue. A column of L that is zero has no slope, and would stay zero."""
_KICKED = 6
"""How many variables a kick tries to move. Half of the steps of two-valued ones leave the box."""


def local_solver_for(problem: Problem, scale: GapScale) -> "LocalSolver | MatrixSolver":
    """The local solver that suits a problem in scaled variables."""
    if problem.matrices and not problem.variables.is_real[problem.occurring].any():
        return DiscreteSolver(problem, scale)
    return MatrixSolver(problem, scale) if _takes_factors(problem) else LocalSolver(problem, scale)


def polisher_for(problem: Problem, test: FeasibilityTest, scale: GapScale, seed: int) -> Polisher:
    """The polisher that suits a problem in the user's units."""
    return (MatrixPolisher if problem.matrices else Polisher)(problem, test, scale, seed)


def _takes_factors(problem: Problem) -> bool:
    if not problem.matrices or not problem.variables.is_real[problem.occurring].any():
        return False
    return bool(np.power(Subspaces(problem).sizes, 3.0).sum() / 6 <= _MOST_TERMS)


class Factorisation:
    """`problem` has no matrices, but an entry of L' after the variables for each of theirs."""

    def __init__(self, given: Problem, margin: float = 0.0) -> None:
        self.matrices = matrices = given.matrices
        self.count = len(given.variables)
        mark = "#" * (1 + max(name.count("#") for name in given.variables.names))
        factors = Variables.named([f"factor{mark}{k}" for k in range(matrices.entries.size)])
        table = given.variables.followed_by(factors)
        rows, columns = matrices.positions
        firsts = matrices.first_rows[matrices.owners]
        owners, inner = concatenated_ranges(firsts, rows - firsts + 1)
        pairs = [self.count + matrices.places(inner, side[owners]) for side in (rows, columns)]
        ones = Enclosure.exact(np.ones(len(owners)))
        products = Terms.collect(len(rows), owners, np.column_stack(pairs), ones)
        extended = given.mapped(lambda flat: flat.extended(table))
        scaled = extended.matrices.vector / Enclosure.exact(matrices.entry_scales)
        rest = scaled - Polynomial.of_terms(table, products)
        rest = rest - Enclosure.exact(margin * (rows == columns))
        equalities = concatenate([extended.equalities, rest])
        self.problem = replace(extended, equalities=equalities, matrices=NO_MATRICES)

    @quietly
    def completed(self, point: Floats) -> Floats:
        """A point, followed by the factors of definite matrices that are near its own."""
        matrices = self.matrices
        point = point[: self.count]
        sizes = row_sizes(matrices, point)
        rows, columns = matrices.positions
        values = evaluate(matrices.entries, point) / sizes[rows] / sizes[columns]
        values = np.where(np.isfinite(values), values, 0.0)
        entries = np.zeros(len(values))
        for lines in matrices.by_size():
            cells = matrices.cells(lines)
            spectra, vectors = np.linalg.eigh(values[cells])
            least = np.maximum(-_START_SHARE * spectra[:, :1], _LEAST_EIGENVALUE)
            roots = vectors * np.sqrt(np.maximum(spectra, least))[:, None, :]
            is_upper = np.triu(np.ones(cells.shape, dtype=bool))
            entries[cells[is_upper]] = np.asarray(np.linalg.qr(roots.mT, mode="r"))[is_upper]
        return np.append(point, entries * (sizes / matrices.row_scales)[columns])


class MatrixSolver:
    """What a `LocalSolver` does, for a problem with matrix inequalities."""

    is_constrained = True

    def __init__(self, problem: Problem, scale: GapScale) -> None:
        self.problem = problem
        self.scale = scale
        self.seconds = 0.0
        """The estimated time of all its work so far."""
        self._subspaces = Subspaces(problem)

    def polished(self, start: Floats, *, is_near: bool = False) -> Floats:
        """A nearby local minimum, with the discrete variables held. It may be infeasible."""
        return self._moved(start, LocalSolver.polished)

    def projected(self, start: Floats) -> Floats:
        """A nearby point that is more nearly feasible."""
        return self._moved(start, LocalSolver.projected)

    def is_nearly_feasible(self, point: Floats) -> bool:
        """Whether no scalar constraint is violated by more than the solver's own error, nor any
        matrix that is not large."""
        if self._subspaces.is_large.any():
            return LocalSolver(self.problem, self.scale).is_nearly_feasible(point)
        factors, solver = self._whole
        return solver.is_nearly_feasible(factors.completed(point))

    @cached_property
    def _whole(self) -> tuple[Factorisation, LocalSolver]:
        return self._factored(self.problem)

    def _factored(self, problem: Problem) -> tuple[Factorisation, LocalSolver]:
        factors = Factorisation(problem, _MARGIN)
        return factors, LocalSolver(factors.problem, self.scale)

    def _moved(self, start: Floats, move: Callable[[LocalSolver, Floats], Floats]) -> Floats:
        def solve(problem: Problem, point: Floats) -> Floats:
            factors, solver = self._whole if problem is self.problem else self._factored(problem)
            before = solver.seconds
            found = move(solver, factors.completed(point))
            self.seconds += solver.seconds - before
            return found[: len(point)]

        return self._subspaces.minimum(start, solve)


class DiscreteSolver(LocalSolver):
    """For matrix inequalities in discrete variables alone, which a `LocalSolver` would not move."""

    def polished(self, start: Floats, *, is_near: bool = False) -> Floats:
        """The end of a descent from the start. It may be infeasible."""
        descent = Descent(self.problem)
        point = descent.improved(start)
        self.seconds += descent.seconds
        return point


class MatrixPolisher(Polisher):
    """Its local minima are those of the problem with factors. Discrete variables also descend."""

    def polished(
        self,
        guess: Floats,
        cutoff: float = np.inf,
        *,
        manner: Manner | None = None,
        first: Ints | None = None,
    ) -> Candidate | None:
        """A local minimum near the guess, as for any polisher."""
        if not np.isfinite(guess).all():
            return None
        if not self._takes_factors:
            found = super().polished(guess, cutoff, manner=manner, first=first)
            return self.tested(self._descended(found.working if found else guess)) or found

        def search(start: Floats) -> Candidate | None:
            return self._inner.polished(start, cutoff, manner=manner, first=first)

        found = self._with_factors(guess, search)
        if found is None and self.is_discrete.any():
            return self._with_factors(self._descended(guess), search)
        return found

    def settled(self, guess: Floats) -> Candidate | None:
        """A local minimum over the real variables alone."""
        if not self._takes_factors:
            return super().settled(guess)
        return self._with_factors(guess, self._inner.settled)

    def kicked(self, guess: Floats, seconds: float, cutoff: float) -> Candidate | None:
        """A descent from a point at which a few discrete variables have taken a step."""
        is_moved = self.rng.random(len(guess)) * len(self._descent.movable) < _KICKED
        steps = is_moved * self.rng.choice([-1.0, 1.0], len(guess))
        steps *= np.where(self.problem.variables.is_spin, 2, 1)
        return self.tested(self._descended(guess + steps))

    @cached_property
    def _takes_factors(self) -> bool:
        return _takes_factors(self.problem)

    @cached_property
    def _subspaces(self) -> Subspaces:
        return Subspaces(self.problem)

    @cached_property
    def _factors(self) -> Factorisation:
        return Factorisation(self.problem)

    @cached_property
    def _inner(self) -> Polisher:
        return self._polisher_of(self._factors)

    def _polisher_of(self, factors: Factorisation) -> Polisher:
        return Polisher(factors.problem, self.test, self.scale, int(self.rng.integers(2**32)))

    def _relaxed_on(self, problem: Problem, point: Floats) -> Floats:
        factors = Factorisation(problem)
        polisher = self._polisher_of(factors)
        found = polisher.relaxed(factors.completed(point), ~problem.variables.is_real)
        self.seconds += polisher.seconds
        return found[: len(point)]

    @cached_property
    def _descent(self) -> Descent:
        return Descent(self.problem)

    def _descended(self, guess: Floats) -> Floats:
        before = self._descent.seconds
        point = self._descent.improved(self._rounded(guess))
        self.seconds += self._descent.seconds - before
        return point

    def _with_factors(
        self, guess: Floats, search: Callable[[Floats], Candidate | None]
    ) -> Candidate | None:
        if self._subspaces.is_large.any():
            return self.tested(self._subspaces.minimum(self._rounded(guess), self._relaxed_on))
        before = self._inner.seconds
        found = search(self._factors.completed(guess))
        self.seconds += self._inner.seconds - before
        if found is None:
            return None
        count = self._factors.count
        return replace(found, working=found.working[:count], coordinates=found.coordinates[:count])
