"""The path-following method of `interior`, with X and S kept on an arrow pattern.

It ends on a y whose S is definite by more than a proof's rounding errors, so that a bound follows
even where the variables have no box. It cannot detect infeasibility.
"""

import math
from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from momentsos.arrays import Floats
from momentsos.linalg.batched import factor_in_place, is_definite
from momentsos.rigorous.definiteness import provable_share
from momentsos.runtime.budget import OutOfTimeError, Stopped
from momentsos.runtime.threads import one_thread
from momentsos.sdp.arrow import ARROW
from momentsos.sdp.arrow.constraints import Constraints
from momentsos.sdp.arrow.matrices import Arrow, Completion, Inverse, Rows
from momentsos.sdp.arrow.schur import ArrowSchur
from momentsos.sdp.mehrotra import boundary_share, centring
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution, SolverStatus, concluded
from momentsos.sdp.structure import ConstraintTerms

_MOST_ITERATIONS = 120
_FIRST_GAP = 100.0
"""The first X is I, and the first <X, S> this times the norm of C."""
_SHORTEST_STEP = 1e-4
_FINISHING_SHARE = 0.3
"""Of an iteration's time, for finding a provable y and the factor of X."""
_LARGE = 300
"""Below this size, the threads of BLAS cost more than they save."""
_ROUGH_REGULARIZATION = 1e-7
_LEAST_ROUGH_PIVOT = 1e-5
"""A large Schur matrix is in single precision until its relative pivots fall below that."""


def solve(program: Program, settings: Settings) -> Solution:
    """Follow the central path, for a program with one block."""
    is_small = program.groups[0].size < _LARGE
    with one_thread() if is_small else nullcontext():
        run = _ArrowRun(program, settings)
        return concluded(run.follow_path, run.solution, settings.budget)


@dataclass(frozen=True)
class _Iterate:
    primal: Completion
    dual: Floats
    inverse: Inverse
    primal_residual: Floats
    dual_residual: Arrow | None
    """None once a full step has removed it."""


class _ArrowRun:
    def __init__(self, program: Program, settings: Settings) -> None:
        self.program = program
        self.settings = settings
        self.tolerance = ARROW.tolerance(settings)
        terms = ConstraintTerms.of(program.groups[0], len(program.rhs))
        self.constraints = constraints = Constraints(program, terms)
        self.schur = ArrowSchur(terms, program.head, constraints.scalar_map)
        self.unit = min(math.sqrt(constraints.cost.dot(constraints.cost)), 1e150) or 1.0
        primal = constraints.cost.identity()

        slack = primal.times(_FIRST_GAP * self.unit / constraints.order)
        self.current = _Iterate(
            Completion(primal),
            np.zeros(len(program.rhs)),
            Inverse(slack),
            program.rhs - constraints.apply(primal),
            constraints.cost.plus(-1, slack),
        )
        self.feasible_duals: list[Floats] = []
        self.iterations = 0
        self.regularization = 1e-15
        self.is_rough = program.groups[0].size >= _LARGE
        if settings.start is not None:
            with suppress(np.linalg.LinAlgError):
                self.current = self._resumed(settings.start.dual)
                self.feasible_duals.append(self.current.dual)

    def _resumed(self, given: Floats) -> _Iterate:
        """The given y, with its first entry lowered until S is definite, and X on the path there.

        That entry is the bound itself in the matrix form, so y fits any cost that is linear.
        """
        constraints = self.constraints
        first = np.eye(1, len(given))[0]
        slack = constraints.cost.plus(-1, constraints.adjoint(given))
        corner = constraints.adjoint(first)
        drops = self.unit * np.geomspace(1e-4, 1e4, 64)
        place = bisect(
            drops,
            False,
            key=lambda drop: is_definite(slack.plus(drop, corner), Inverse),
        )
        drop = 1.5 * drops[min(place, len(drops) - 1)]
        inverse = Inverse(slack.plus(drop, corner))
        primal = inverse.projected.times(self.program.rhs[0] / inverse.projected.dot(corner))
        residual = self.program.rhs - constraints.apply(primal)
        return _Iterate(Completion(primal), given - drop * first, inverse, residual, None)

    def follow_path(self) -> Stopped:
        settings = self.settings
        seconds = 0.0
        while not self._error(self.current.dual) <= self.tolerance:
            if self.feasible_duals and self._value(self.current.dual) > settings.goal:
                break
            if self.iterations == _MOST_ITERATIONS:
                return Stopped.STALLED
            if stopped := settings.reason_to_stop(self.solution, seconds):
                return stopped
            step = settings.budget.child()
            self.current = self._next()
            seconds = (1 + _FINISHING_SHARE) * step.elapsed
            self.iterations += 1
            if self.current.dual_residual is None:
                self.feasible_duals.append(self.current.dual)
        return Stopped.CONVERGED

    def _value(self, dual: Floats) -> float:
        return float(self.program.rhs @ dual) + self.program.offset

    def _error(self, dual: Floats) -> float:
        """The relative gap, with what the residuals could add to it."""
        current = self.current
        value = self._value(dual)
        primal = current.primal.matrix
        residual = current.dual_residual
        gap = primal.dot(current.inverse.matrix) + abs(value - self._value(current.dual))
        gap += abs(float(dual @ current.primal_residual))
        if residual is not None:
            gap += math.sqrt(residual.dot(residual) * primal.dot(primal))
        infeasibility = float(np.abs(current.primal_residual).max()) / 10
        size = self.settings.size_of(value, least=min(1.0, self.unit) / 10)
        return max(gap / size, infeasibility)

    def _next(self) -> _Iterate:
        current = self.current
        constraints = self.constraints
        completion = current.primal
        inverse = current.inverse
        residual = current.dual_residual
        primal = completion.matrix
        slack = inverse.matrix
        schur = self._factored_schur()
        rhs = current.primal_residual
        if residual is not None:
            rhs = rhs + constraints.apply(completion.response(residual, inverse)[0])

        def direction(known: Arrow) -> tuple[Arrow, Floats, Arrow, Rows]:
            """dX = known - sym(X dS Z), dy, dS, and what the corrector can reuse."""
            dual = lapack.dpotrs(schur, rhs - constraints.apply(known), lower=1)[0]
            change = constraints.adjoint(-dual)
            change = change if residual is None else change.plus(1, residual)
            response, carried = completion.response(change, inverse)
            return known.plus(-1, response), dual, change, carried

        of_primal, _, of_slack, carried = direction(primal.times(-1))
        steps = _longest(Completion, primal, of_primal), _longest(Inverse, slack, of_slack)
        gap = primal.dot(slack)
        predicted = primal.plus(steps[0], of_primal).dot(slack.plus(steps[1], of_slack))
        target = centring(predicted, gap, min(steps)) * gap / constraints.order
        known = inverse.projected.times(target).plus(-1, primal)
        of_primal, of_dual, of_slack, _ = direction(
            known.plus(-1, completion.changed_response(of_primal, of_slack, inverse, carried))
        )
        share = boundary_share(min(steps))
        primal_step = share * _longest(Completion, primal, of_primal, 1 / share)
        dual_step = share * _longest(Inverse, slack, of_slack, 1 / share)
        if max(primal_step, dual_step) < _SHORTEST_STEP:
            raise np.linalg.LinAlgError
        primal = primal.plus(primal_step, of_primal)
        is_feasible = dual_step > 1 - 1e-12
        return _Iterate(
            Completion(primal),
            current.dual + dual_step * of_dual,
            Inverse(slack.plus(dual_step, of_slack)),
            self.program.rhs - constraints.apply(primal),
            None if residual is None or is_feasible else residual.times(1 - dual_step),
        )

    def _factored_schur(self) -> Floats:
        current = self.current
        if self.is_rough:
            rough = self.schur.matrix(current.primal, current.inverse, np.float32)
            np.fill_diagonal(rough, rough.diagonal() * (1 + _ROUGH_REGULARIZATION))
            least = _LEAST_ROUGH_PIVOT * rough.diagonal()
            if factor_in_place(rough) and (rough.diagonal() ** 2 > least).all():
                return np.asarray(rough.T, np.float64)
            self.is_rough = False
        schur = self.schur.matrix(current.primal, current.inverse, np.float64)
        diagonal = np.where(schur.diagonal() > 0, schur.diagonal(), 1.0)
        while self.regularization < 1e-6:
            np.fill_diagonal(schur, diagonal * (1 + self.regularization))
            if factor_in_place(factor := schur.copy()):
                return factor.T
            self.regularization *= 30
        raise np.linalg.LinAlgError

    def _retreats(self) -> Iterator[Floats]:
        """The last y, and points further and further back along the path."""
        yield (later := self.current.dual)
        for earlier in self.feasible_duals[-2::-1]:
            yield from (later + share * (earlier - later) for share in (0.03, 0.2, 1.0))
            later = earlier

    def _provable_dual(self) -> Floats:
        size = self.program.groups[0].size
        constraints = self.constraints
        with suppress(OutOfTimeError):
            for dual in self._retreats():
                slack = constraints.cost.plus(-1, constraints.adjoint(dual))
                if is_definite(slack.shrunk(provable_share(size)), Inverse):
                    return dual
        return self.current.dual

    def solution(self, stopped: Stopped = Stopped.TIME_LIMIT) -> Solution:
        program = self.program
        primal = self.current.primal
        dual = self._provable_dual()
        error = self._error(dual)
        factor = primal.whole_factor()[np.argsort(np.argsort(~program.head, kind="stable"))]
        ends = np.cumsum([group.count for group in program.groups[1:]])
        roots = np.split(np.sqrt(primal.scalars)[:, None, None], ends)[:-1]
        is_optimal = error <= 3 * self.tolerance
        return Solution(
            status=SolverStatus.OPTIMAL if is_optimal else SolverStatus.INACCURATE,
            stopped=Stopped.CONVERGED if is_optimal else stopped,
            factors=(factor[None], *roots),
            free=np.zeros(0),
            dual=dual,
            primal_value=self.constraints.cost.dot(primal.matrix) + program.offset,
            dual_value=self._value(dual),
            error=error,
            iterations=self.iterations,
        )


def _longest(
    factorize: Callable[[Arrow], object], point: Arrow, change: Arrow, limit: float = 1.0
) -> float:
    """About the longest step, up to `limit`, after which the matrix can be factored."""
    failed = limit
    for values, slopes in ((point.diagonal, change.diagonal), (point.scalars, change.scalars)):
        failed = float((values[slopes < 0] / -slopes[slopes < 0]).min(initial=failed))
    safe = 0.0
    trial = failed if failed == limit else 0.98 * failed
    # A long step needs more digits: what matters then is the part that is left over.
    while failed - safe > (0.03 if failed > 0.9 else 0.15) * failed and failed > _SHORTEST_STEP:
        if is_definite(point.plus(trial, change), factorize):
            safe = trial
        else:
            failed = trial
        trial = (safe + failed) / 2 if safe else 0.7 * failed
    return safe
