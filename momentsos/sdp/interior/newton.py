"""One iteration, along the HKM direction. With Z the inverse of S, the Newton system is

    A(dX) + B du = r                           r = b - A(X) - B u
    A*(dy) + dS = R                            R = C - A*(y) - S
    dX = sym(target Z - X - (Q + X dS) Z)      Q = 0, or the predictor's dX dS
    du = w (B'(y + dy) - f)

The last line asks for B'y = f through a proximal term. Its weight w grows like 1 / mu, so a free
variable acts as a nonnegative one that is far from 0, the matrix below stays positive definite
and as sparse as the blocks make it, and dependent equalities do no harm. Eliminating dS, dX and
du leaves M dy = b - A(target Z - (Q + X R) Z) - B (u - w (f - B'y)), M = A(X A*(.) Z) + B w B'.

These functions run as they are on NumPy's or CuPy's arrays. For a small program, `compiled` hands
the same functions to Numba, so they keep to what it can compile.
"""

from typing import NamedTuple, Protocol

import numpy as np

from momentsos.linalg.devices import Array, norm
from momentsos.sdp.mehrotra import boundary_share, centring

MOST_REFINEMENTS = 30
_FREE_WEIGHT = 1e3
_MOST_RETREATS = 12


class Space(Protocol):
    """The operations on vectors that list the cells of all blocks, and then the free variables."""

    def apply(self, vector: Array) -> Array:
        """A(sym(X)) + B u."""

    def adjoint(self, dual: Array) -> Array:
        """A*(y), and then B'y."""

    def product(self, left: Array, right: Array) -> Array:
        """Block by block, and free variable by free variable."""

    def times_slack(self, left: Array, slack: Array) -> Array:
        """The product with a combination of C, the A_i and the identity."""

    def apply_product(self, left: Array, symmetric: Array) -> Array:
        """A of the product."""

    def symmetrized(self, vector: Array) -> Array:
        """The vector with the symmetric part of each block."""

    def factored(self, vector: Array) -> tuple[bool, Array]:
        """Whether all blocks are positive definite, and if so their Cholesky factors."""

    def inverse(self, factors: Array) -> Array:
        """The inverse of each L L', and 1 for each free variable."""

    def longest(self, point: Array, factors: Array, direction: Array, length: float) -> float:
        """The longest step, up to `length`, that stays in the cone."""

    def factor_schur(self, left: Array, inverse: Array) -> bool:
        """Factor M. False if it is more indefinite than rounding explains."""

    def solve_schur(self, rhs: Array) -> Array:
        """The y with M y = rhs."""

    def coarsest_residual(self) -> float:
        """What a direction may leave of r at most."""


class Task(NamedTuple):
    """The scaled b and C, and what else stays the same from step to step."""

    rhs: Array
    cost: Array
    cells: int
    """Where the free variables begin."""
    order: int
    """The number of rows in all blocks."""
    free_weight: float
    """0 for one that grows with the variable."""
    extra_correctors: int


class Point(NamedTuple):
    """(X, u), y and S, strictly inside the cone, with Cholesky's factors, r and R."""

    primal: Array
    primal_factors: Array
    dual: Array
    slack: Array
    slack_factors: Array
    primal_residual: Array
    dual_residual: Array
    complementarity: float
    """<X, S>, which is the gap at a feasible point."""
    gap: float
    """The true one is <X, S> - y'r + <X, R>. Here its parts are added in absolute value, because
    they can cancel while both objectives are far from the optimum."""
    primal_objective: float
    dual_objective: float
    infeasibility: float
    """The larger of the norms of r and R."""
    primal_image: float
    dual_image: float
    """The norms of A(X) + B u and of A*(y) + S, which are small beside the objective on a ray."""


class Direction(NamedTuple):
    """A step (dX, du), dy and dS, with the number of refinements that it took."""

    primal: Array
    dual: Array
    slack: Array
    refinements: int


class System(NamedTuple):
    """With w in the place of u and 1 in that of Z, free variables need no formulas of their own."""

    left: Array
    inverse: Array
    carried: Array
    """X R."""


def point_at(
    space: Space,
    task: Task,
    primal: Array,
    primal_factors: Array,
    dual: Array,
    slack: Array,
    slack_factors: Array,
) -> Point:
    """The point with its residuals and measures."""
    primal_image = space.apply(primal)
    dual_image = _moved(space.adjoint(dual), 1.0, slack)
    primal_residual = _moved(task.rhs, -1.0, primal_image)
    dual_residual = _moved(task.cost, -1.0, dual_image)
    complementarity = float(primal @ slack)
    worth = abs(float(dual @ primal_residual)) + abs(float(primal @ dual_residual))
    return Point(
        primal,
        primal_factors,
        dual,
        slack,
        slack_factors,
        primal_residual,
        dual_residual,
        complementarity,
        complementarity + worth,
        float(task.cost @ primal),
        float(task.rhs @ dual),
        max(norm(primal_residual), norm(dual_residual)),
        norm(primal_image),
        norm(dual_image),
    )


def next_point(space: Space, task: Task, point: Point) -> tuple[bool, Point, int]:
    """Whether a step was possible, where it led, and the most refinements that a direction took."""
    left = point.primal.copy()
    if task.cells < len(left):
        mean = point.complementarity / task.order if task.order else 1e-6
        free = left[task.cells :]
        free *= free * (0.0 if task.free_weight else _FREE_WEIGHT / mean)
        free += (task.free_weight if task.free_weight else _FREE_WEIGHT) / mean
    inverse = space.inverse(point.slack_factors)
    if not space.factor_schur(left, inverse):
        return False, point, 0
    system = System(left, inverse, space.times_slack(left, point.dual_residual))
    step, primal_length, dual_length = _corrected(space, task, point, system)
    primal_length, primal, primal_factors = _advance(
        space, point.primal, step.primal, primal_length
    )
    dual_length, slack, slack_factors = _advance(space, point.slack, step.slack, dual_length)
    if primal_length < 0 or dual_length < 0:
        return False, point, step.refinements
    dual = _moved(point.dual, dual_length, step.dual)
    following = point_at(space, task, primal, primal_factors, dual, slack, slack_factors)
    return True, following, step.refinements


def _corrected(
    space: Space, task: Task, point: Point, system: System
) -> tuple[Direction, float, float]:
    """Mehrotra's corrector, with its step lengths.

    Where factoring M is the main cost, it corrects again for as long as the step grows.
    """
    step = _direction(space, task, point, system, 0.0, system.carried)
    primal_length, dual_length = _lengths(space, point, step, 1.0)
    predicted = float(
        _moved(point.primal, primal_length, step.primal)
        @ _moved(point.slack, dual_length, step.slack)
    )
    shortest = min(primal_length, dual_length)
    gap = point.complementarity
    target = centring(predicted, gap, shortest) * gap / max(task.order, 1)
    refinements = 0
    for number in range(1 + task.extra_correctors):
        known = space.times_slack(step.primal, step.slack)
        known += system.carried
        other = _direction(space, task, point, system, target, known)
        other = _refined(space, task, point, system, other)
        refinements = max(refinements, other.refinements)
        of_primal, of_dual = _lengths(space, point, other, boundary_share(shortest))
        is_longer = of_primal + of_dual >= primal_length + dual_length + 0.005
        if number and not (
            is_longer and min(of_primal, of_dual) >= min(primal_length, dual_length)
        ):
            break
        step = other
        primal_length = of_primal
        dual_length = of_dual
        if min(primal_length, dual_length) > 0.97:
            break
    return Direction(step.primal, step.dual, step.slack, refinements), primal_length, dual_length


def _direction(
    space: Space, task: Task, point: Point, system: System, target: float, known: Array
) -> Direction:
    """The step toward X S = target I, where `known` is Q + X R."""
    centring = target * system.inverse
    centring -= point.primal
    centring[task.cells :] = 0.0
    rhs = space.apply_product(known, system.inverse)
    rhs -= space.apply(centring)
    rhs += point.primal_residual
    dual = space.solve_schur(rhs)
    combination = space.adjoint(dual)
    left = space.times_slack(system.left, combination)
    left -= known
    primal = space.product(left, system.inverse)
    primal += centring
    slack = _moved(point.dual_residual, -1.0, combination)
    slack[task.cells :] = 0.0
    return Direction(space.symmetrized(primal), dual, slack, 0)


def _refined(space: Space, task: Task, point: Point, system: System, step: Direction) -> Direction:
    """Restore A(dX) + B du = r by conjugate gradients, preconditioned with the factored M.

    Near the end M is too ill-conditioned for one solve, and whatever is left of r is paid for in
    the proved bound. It gives the best direction met.
    """
    primal = best_primal = step.primal
    dual = best_dual = step.dual
    residual = _moved(point.primal_residual, -1.0, space.apply(primal))
    enough = 1e-3 * max(norm(point.primal_residual), point.complementarity / (1 + norm(point.dual)))
    enough = max(min(enough, space.coarsest_residual()), 1e-15)
    search = np.zeros_like(residual)
    least = first = norm(residual)
    previous = 1.0
    done = 0
    while least > enough and done < MOST_REFINEMENTS:
        done += 1
        preconditioned = space.solve_schur(residual)
        energy = float(residual @ preconditioned)
        search = _moved(preconditioned, energy / previous, search)
        left = space.times_slack(system.left, space.adjoint(search))
        response = space.product(left, system.inverse)
        image = space.apply(response)
        curvature = float(search @ image)
        if not (curvature > 0 and energy > 0):
            break
        length = energy / curvature
        previous = energy
        primal = _moved(primal, length, response)
        dual = _moved(dual, length, search)
        residual = _moved(residual, -length, image)
        if norm(residual) < least:
            best_primal = primal
            best_dual = dual
            least = norm(residual)
    if not least < first:
        return Direction(step.primal, step.dual, step.slack, done)
    slack = _moved(point.dual_residual, -1.0, space.adjoint(best_dual))
    slack[task.cells :] = 0.0
    return Direction(space.symmetrized(best_primal), best_dual, slack, done)


def _lengths(space: Space, point: Point, step: Direction, share: float) -> tuple[float, float]:
    """That share of the way to the boundary of the cone, and at most 1, for X and for S."""
    of_primal = space.longest(point.primal, point.primal_factors, step.primal, 1 / share)
    return share * of_primal, share * space.longest(
        point.slack, point.slack_factors, step.slack, 1 / share
    )


def _advance(
    space: Space, start: Array, direction: Array, length: float
) -> tuple[float, Array, Array]:
    """The length taken, or -1; the new vector; and its factors.

    It backs off if rounding or an estimated length has left the cone.
    """
    for _ in range(_MOST_RETREATS):
        vector = _moved(start, length, direction)
        is_inside, factors = space.factored(vector)
        if is_inside:
            return length, vector, factors
        length *= 0.7
    return -1.0, start, start


def _moved(start: Array, length: float, direction: Array) -> Array:
    moved = length * direction
    moved += start
    return moved


HELPERS = (_corrected, _direction, _refined, _lengths, _advance, _moved, point_at)
"""All that Numba must know in order to compile a step."""
