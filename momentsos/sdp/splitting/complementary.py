"""Proving a given y optimal, by finding an X that is complementary to its S.

At the moments of one point, each block of S is v v'. An optimal X then has X v = 0, which is a set
of linear equations. With those added to A x = b, no objective is left: any X in the cone will do.
If the point is the only minimiser, some such X is definite on all that is orthogonal to v. So
Douglas-Rachford splitting aims a margin inside the cone, and after finitely many steps its point
on the plane passes Cholesky's test. No step needs to be accurate.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from momentsos.arrays import Floats, triangle_places
from momentsos.errors import TooLargeError
from momentsos.linalg.batched import cholesky
from momentsos.linalg.devices import Array, norm, on_host
from momentsos.rigorous.products import sparse_product
from momentsos.runtime.budget import Stopped, checkpoint
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution, SolverStatus, concluded
from momentsos.sdp.splitting import SPLITTING
from momentsos.sdp.splitting.scaled import SplitProgram


@dataclass(frozen=True)
class ComplementaryPolicy:
    """The tuning of the search for a complementary X."""

    most_rows: int = 6000
    """Of all blocks together. The equations X v = 0 have a dense matrix of that size."""
    most_shared_work: float = 2e7
    """Those rows, times the constraints that share a cell with another."""
    rank_one_error: float = 1e-6
    """Beside the largest entry of S. A smaller block counts as 0, as for an active constraint."""
    damping: float = 1e-9
    """The equations are dependent, once for each direction in which the point can move."""
    relaxation: float = 1.8
    """Steps are this much longer than plain ones."""
    leak: float = 1.5
    leak_delay: int = 20
    """Step k drops the share leak / (k + leak_delay) of the multiplier, which acts as a velocity.
    Without that friction, what it gathers far from the solution takes thousands of steps to go."""
    margin: float = 1.7
    """Relative to the distance between the plane and the cone, spread over all eigenvalues."""
    projection_error: float = 0.3
    """Relative to the last step."""
    steps_per_look: int = 5
    fewest_looks: int = 6
    least_progress: float = 0.75
    """After those, the search fails once a step is longer than this share of the one halfway."""
    few_directions: float = 12.0
    settled_looks: int = 4
    settled_change: float = 0.02
    """It also fails once the multiplier has settled on so few directions, which are those of other
    minimisers: their effective number changes by less than that share in the last third of the
    looks, and in that many at least."""
    most_steps: int = 800
    shift_share: float = 0.05
    """Of the tolerance, for the multiple of the identity that Cholesky's test may add."""


POLICY = ComplementaryPolicy()


def complementary_solution(program: Program, settings: Settings, dual: Floats) -> Solution | None:
    """An optimal solution with this y, or the best so far if a limit ends the search.

    None if the method does not apply, or if y seems not to be the only optimal one.
    """
    rows = sum(group.size * group.count for group in program.groups)
    if rows > POLICY.most_rows or not settings.dual_radius:
        return None
    scaled = SplitProgram(program, settings, balances_rows=True)
    if rows * scaled.plane.shared_rows > POLICY.most_shared_work or scaled.packing.unmet.any():
        return None
    if (vectors := _unit_vectors(scaled, dual)) is None:
        return None
    try:
        search = _Search(scaled, settings, dual, vectors)
    except (np.linalg.LinAlgError, TooLargeError):
        return None
    found = concluded(search.iterate, search.solution, settings.budget)
    return None if found.stopped is Stopped.STALLED else found


def _unit_vectors(program: SplitProgram, dual: Floats) -> list[Floats] | None:
    """For each group, every block's v at length 1, or 0. None unless every block of S is v v'."""
    slack = program.cost - program.plane.adjoint(program.scaled_dual(dual))
    stacks = [on_host(stack) for stack in program.cone.stacks(slack)]
    negligible = POLICY.rank_one_error * max(np.abs(stack).max() for stack in stacks)
    vectors = []
    for stack in stacks:
        diagonals = stack.diagonal(axis1=1, axis2=2)
        largest = diagonals.max(axis=1, keepdims=True)
        roots = stack[np.arange(len(stack)), diagonals.argmax(axis=1)]
        roots = roots / np.sqrt(np.where(largest > negligible, largest, np.inf))
        if not np.abs(stack - roots[:, :, None] * roots[:, None, :]).max() <= 2 * negligible:
            return None
        vectors.append(roots / np.linalg.norm(roots, axis=1, keepdims=True).clip(min=1e-300))
    return vectors


class _ComplementaryPlane:
    """The x with A x = b and J x = 0, where J x lists X v for each block."""

    def __init__(self, program: SplitProgram, vectors: list[Floats]) -> None:
        self._program = program
        products = _product_map(program, vectors)
        count = products.shape[0]
        checkpoint(size=24 * count**2, what="the equations of a complementary solution")
        # J P J', where P projects on the null space of A.
        normal = sparse_product(products, products.T.tocsr()).toarray()
        normal -= program.plane.across(products)
        normal[np.diag_indices(count)] += POLICY.damping
        self._factor = linalg.cho_factor(normal, overwrite_a=True, check_finite=False)
        self._products = program.device.put_sparse(products)
        self._adjoint = program.device.put_sparse(products.T)

    def nearest(self, point: Array) -> Array:
        program = self._program
        point = program.on_plane(point)
        products = on_host(self._products @ point)
        weights = linalg.cho_solve(self._factor, products, check_finite=False)
        point -= self._adjoint @ program.device.put(weights)
        return program.on_plane(point)


def _product_map(program: SplitProgram, vectors: list[Floats]) -> sparse.csr_array:
    """J, with a row for each row of a block whose v is not 0."""
    parts = []
    for span, stack in zip(program.packing.spans, vectors, strict=True):
        size = stack.shape[1]
        members = np.flatnonzero(stack.any(axis=1))
        corners = span.start + members * math.comb(size + 1, 2)
        cells = corners[:, None, None] + triangle_places(size)
        values = stack[members, None, :] * np.where(np.eye(size), 1.0, math.sqrt(0.5))
        starts = np.arange(0, cells.size + 1, size)
        shape = len(starts) - 1, len(program.cost)
        parts.append(sparse.csr_array((values.ravel(), cells.ravel(), starts), shape))
    return sparse.vstack(parts, format="csr")


class _Look(NamedTuple):
    step_length: float
    directions: float
    """The multiplier's effective rank: the square of its trace over that of its norm."""


def _is_hopeless(looks: list[_Look]) -> bool:
    if len(looks) < POLICY.fewest_looks:
        return False
    last = looks[-1]
    if not last.step_length < POLICY.least_progress * looks[len(looks) // 2].step_length:
        return True
    count = max(POLICY.settled_looks, len(looks) // 3)
    recent = [look.directions for look in looks[-1 - count :]]
    return max(recent) < min(POLICY.few_directions, (1 + POLICY.settled_change) * min(recent))


class _Search:
    def __init__(
        self, program: SplitProgram, settings: Settings, dual: Floats, vectors: list[Floats]
    ) -> None:
        self.program = program
        self.settings = settings
        self.dual = dual
        self.value = program.value(float(program.rhs @ program.scaled_dual(dual)))
        self.plane = _ComplementaryPlane(program, vectors)
        self.iterations = 0
        self.point = self.primal = self.plane.nearest(program.nearest)
        self.identity = self._packed([np.eye(v.shape[1]) + 0 * v[:, None] for v in vectors])
        self.inward = self.identity - self._packed([v[:, None] * v[:, :, None] for v in vectors])
        self.order = float(self.identity @ self.identity)
        self.margin = 0.0
        self.step_length = norm(self.point)
        affordable = POLICY.shift_share * SPLITTING.tolerance(settings)
        self.shift = affordable / self._error(self.primal + self.identity)

    def _packed(self, stacks: list[Floats]) -> Array:
        packing = self.program.packing
        return self.program.device.put(packing.joined(stacks, np.zeros(packing.free)))

    def iterate(self) -> Solution | Stopped:
        finishing_seconds = self.program.finishing_seconds
        least_distance = math.inf
        looks: list[_Look] = []
        most_steps = min(POLICY.most_steps, self.settings.most_iterations)
        while self.iterations < most_steps and not _is_hopeless(looks):
            for _ in range(POLICY.steps_per_look):
                if stopped := self.settings.reason_to_stop(self.solution, 2 * finishing_seconds):
                    return stopped
                self._advance()
            feasible = self.plane.nearest(self.primal)
            if (solution := self._if_definite(feasible)) is not None:
                return solution
            least_distance = min(least_distance, norm(feasible - self.primal))
            self.margin = POLICY.margin * least_distance / math.sqrt(self.order)
            size = float(self.multiplier @ self.multiplier)
            directions = float(self.multiplier @ self.identity) ** 2 / size if size else math.inf
            looks.append(_Look(self.step_length, directions))
        return Stopped.STALLED

    def _advance(self) -> None:
        self.iterations += 1
        tolerance = POLICY.projection_error * self.step_length
        self.multiplier = multiplier = self.program.cone.negative_part(
            self.point - self.margin * self.inward, tolerance
        )
        self.primal = self.point + multiplier
        step = self.plane.nearest(self.primal + multiplier)
        step -= self.primal
        self.step_length = norm(step)
        leak = POLICY.leak / (self.iterations + POLICY.leak_delay)
        self.point = self.point + POLICY.relaxation * step + leak * multiplier

    def _if_definite(self, feasible: Array) -> Solution | None:
        """A second projection removes what the damping has left of X v."""
        primal = self.plane.nearest(feasible) + self.shift * self.identity
        try:
            roots = [on_host(cholesky(stack)) for stack in self.program.cone.stacks(primal)]
        except np.linalg.LinAlgError:
            return None
        solution = self._solution(primal, roots, Stopped.CONVERGED)
        return solution if solution.status is SolverStatus.OPTIMAL else None

    def solution(self, stopped: Stopped = Stopped.TIME_LIMIT) -> Solution:
        # A search that has stalled is dropped, so it needs no factors.
        cone = self.program.cone
        is_dropped = stopped is Stopped.STALLED
        roots = cone.no_roots() if is_dropped else cone.roots(self.primal)
        return self._solution(self.primal, roots, stopped)

    def _solution(self, primal: Array, roots: list[Floats], stopped: Stopped) -> Solution:
        program = self.program
        error = self._error(primal)
        is_optimal = stopped is Stopped.CONVERGED and error <= SPLITTING.tolerance(self.settings)
        return Solution(
            status=SolverStatus.OPTIMAL if is_optimal else SolverStatus.INACCURATE,
            stopped=stopped,
            factors=program.unscaled_factors(roots),
            free=program.unscaled_free(primal),
            dual=self.dual,
            primal_value=program.value(float(program.cost @ primal)),
            dual_value=self.value,
            error=error,
            iterations=self.iterations,
        )

    def _error(self, primal: Array) -> float:
        """The gap to the value of y, with what the residual will take from the proved bound."""
        program = self.program
        value = program.value(float(program.cost @ primal))
        residual = program.rhs - program.plane.apply(primal)
        gap = abs(value - self.value) + float(abs(residual) @ program.prices)
        return gap / program.size_of(self.value, self.value)
