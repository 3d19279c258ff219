"""Bounds on the aims of a goal: on a whole domain, and on cases within it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.rigorous import gamma
from momentsos.runtime.budget import checkpoint
from nnpop.bounds.jacobian.duals import Coefficients, dual_bounds
from nnpop.bounds.jacobian.goals import Goal, LinearGoal
from nnpop.bounds.jacobian.passes import Backward, Cases, Forward
from nnpop.bounds.jacobian.wiring import WORK_PER_NEURON, Wiring
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval, ends_of, unbounded
from nnpop.model.network import Network

_CELLS_AT_ONCE = 50_000
"""Of the bounds on the gradients of several outputs."""
_BYTES_PER_CELL = 600
_CELLS_IN_A_BATCH = 600_000
"""Its gradients, times the rows, times the width of the widest signal."""
_MOST_CASES = 256


def whole_cases(wiring: Wiring, domains: Sequence[Domain]) -> Cases:
    """A case for each domain, with the bounds on its neurons."""
    lower, upper = (np.tile(end[:, None], len(domains)) for end in unbounded(wiring.size))
    for case, domain in enumerate(domains):
        lower[wiring.rows[0], case], upper[wiring.rows[0], case] = _input_bounds(domain)
    cases = Cases(lower, upper, () if all(domain.is_box for domain in domains) else domains)
    return Forward(wiring, cases).cases


def _input_bounds(domain: Domain) -> Interval:
    return domain.outer if domain.center_errors is None else ends_of(domain.extent)


def is_homogeneous(network: Network) -> bool:
    """Whether all its activations are linear on each side of 0, and 0 there."""
    for activation, size in zip(network.activations, network.sizes[1:], strict=False):
        zeros = np.zeros(size)
        for side in (zeros - np.inf, zeros), (zeros, zeros + np.inf):
            if activation.is_unstable(side).any() or activation.intercepts(side).any():
                return False
    return True


def root_work(network: Network, unstable: int | None = None) -> float:
    """About the multiplications for the first bounds on all gradients, with that many neurons."""
    neurons = sum(network.sizes[1:-1])
    work = sum(stage.entries for stage in network.stages) + WORK_PER_NEURON * neurons
    targets = network.sizes[0] + (neurons / 2 if unstable is None else unstable)
    return float(2 * network.sizes[-1] * targets * work)


def gradient_bounds(wiring: Wiring, cases: Cases, moving: Bools) -> Interval:
    """Flat bounds on the gradients, with a column for each case and each of its outputs."""
    count = len(cases) * wiring.outputs
    found = []
    for columns in np.array_split(
        np.arange(count), min(1 + count * wiring.size // _CELLS_AT_ONCE, count)
    ):
        checkpoint(size=_BYTES_PER_CELL * len(columns) * wiring.size, what="the Jacobian's bounds")
        chosen, outputs = np.divmod(columns, wiring.outputs)
        repeated = cases.take(chosen)
        forward = Forward(wiring, repeated, narrows=False) if cases.are_bounded else None
        wanted = np.broadcast_to(moving[:, None], (len(moving), len(columns)))
        backward = Backward(wiring, repeated, outputs, partial(_these, wanted), forward)
        found.append((backward.lower, backward.upper))
    lower, upper = map(np.hstack, zip(*found, strict=True))
    return lower, upper


def _these(wanted: Bools, gradients: Interval) -> Bools:
    return wanted


class Evaluation:
    """The passes over some cases, each of which has an aim. Their bounds are narrowed in place."""

    def __init__(self, forward: Forward, goal: Goal, aims: Ints, known: Interval) -> None:
        self.goal = goal
        self.aims = aims
        self.forward = forward
        heads = goal.heads(aims)
        if heads.shape[1] > 1:
            repeated = forward.cases.take(np.repeat(np.arange(len(aims)), heads.shape[1]))
            forward = Forward(forward.wiring, repeated, narrows=False)
        wanted = partial(goal.wanted, aims=aims)
        self.backward = Backward(
            forward.wiring, forward.cases, heads.ravel(), wanted, forward, known
        )

    @cached_property
    def bounds(self) -> Floats:
        """For each case, from the bounds on its gradients alone."""
        found = self.goal.bounds(self.backward.at(0), self.aims)
        return np.where(self.forward.is_empty, -np.inf, np.fmin(found, np.inf))

    @cached_property
    def single(self) -> Backward:
        """A pass with one column for each case, which is what multipliers go with."""
        if isinstance(self.goal, LinearGoal):
            return self.backward
        outputs = np.zeros(len(self.aims), dtype=np.int64)
        return Backward(self.forward.wiring, self.forward.cases, outputs, None, self.forward)

    @cached_property
    def linear(self) -> tuple[Coefficients, Floats]:
        """The target of each case, and its constant. They are 0 unless the goal is linear."""
        on_gradients = np.zeros((*self.single.lower.shape, 1))
        constants = np.zeros(len(self.aims))
        if isinstance(self.goal, LinearGoal):
            slopes, constants = self.goal.linear(self.backward.at(0), self.aims)
            on_gradients[: len(slopes), :, 0] = slopes
        return Coefficients(on_gradients, np.zeros(on_gradients.shape)), constants

    def with_multipliers(self, multipliers: Coefficients) -> Floats:
        """The `bounds`, as far as these multipliers improve on them."""
        targets, constants = self.linear
        found = dual_bounds(self.single, targets, multipliers)[:, 0]
        if not isinstance(self.goal, LinearGoal):
            return np.where(found < 0, -np.inf, self.bounds)  # 0 < 0 holds only on an empty case
        values = found + constants + gamma(2) * (np.abs(found) + np.abs(constants))
        return np.fmin(self.bounds, self.goal.finished(values, self.backward.at(0)))


@dataclass(frozen=True)
class Root:
    """A goal on the whole of one domain, within which cases are then bounded."""

    wiring: Wiring
    whole: Cases
    goal: Goal
    height: float | None = None
    """The greatest t, where the domain is that of `of_rays`."""
    known: Interval | None = None
    """The `gradients`, if they were computed with those of other domains."""

    @staticmethod
    def of(network: Network, goal: Goal, domain: Domain | None, hidden: Sequence[Interval]) -> Root:
        """On a domain or on all inputs, with these bounds on the hidden layers to start from."""
        wiring = Wiring.of(network)
        inputs = unbounded(wiring.inputs) if domain is None else _input_bounds(domain)
        lower, upper = (np.concatenate(end)[:, None] for end in zip(inputs, *hidden, strict=True))
        if domain is None:
            return Root(wiring, Cases(lower, upper), goal)
        whole = Cases(lower, upper, () if domain.is_box else (domain,))
        return Root(wiring, Forward(wiring, whole).cases, goal)

    @staticmethod
    def of_each(network: Network, goal: Goal, domains: Sequence[Domain]) -> list[Root]:
        """What `of` gives for each domain with no bounds to start from, by passes in batches."""
        wiring = Wiring.of(network)
        cases = whole_cases(wiring, domains)
        roots = []
        gradients = gradient_bounds(wiring, cases, goal.moving)
        pieces = (np.hsplit(end, len(domains)) for end in gradients)
        for number, known in enumerate(zip(*pieces, strict=True)):
            roots.append(Root(wiring, cases.take(np.array([number])), goal, known=known))
        return roots

    @staticmethod
    def of_rays(network: Network, goal: Goal, height: float) -> Root:
        """On all inputs of a network that `is_homogeneous`, by means of a bounded domain.

        The derivative of t f(x / t) by x is that of f at x / t. It is constant on each ray from the
        origin, and each ray with t > 0 leaves the box with |x| <= 1 and 0 <= t <= height. So only
        the cases that touch its sides or its top count.
        """
        wiring = Wiring.homogeneous(network)
        lower, upper = (end[:, None] for end in unbounded(wiring.size))
        lower[wiring.rows[0], 0] = np.append(-np.ones(len(goal.moving)), 0.0)
        upper[wiring.rows[0], 0] = np.append(np.ones(len(goal.moving)), height)
        whole = Forward(wiring, Cases(lower, upper)).cases
        return Root(wiring, whole, replace(goal, moving=np.append(goal.moving, False)), height)

    @cached_property
    def unstable(self) -> Bools:
        """Which rows have more than one slope."""
        return self.wiring.unstable((self.whole.lower, self.whole.upper))[:, 0]

    @property
    def limits(self) -> Floats:
        """The lower and the upper flat bounds, as two rows."""
        return np.array([self.whole.lower[:, 0], self.whole.upper[:, 0]])

    @cached_property
    def heads(self) -> int:
        """How many gradients an aim reads."""
        return self.goal.heads(np.zeros(1, dtype=np.int64)).size

    @cached_property
    def capacity(self) -> int:
        """How many cases to bound at once."""
        cells = self.heads * self.wiring.size * max(self.wiring.sizes)
        return min(max(_CELLS_IN_A_BATCH // cells, 2), _MOST_CASES)

    def reduced(self, is_kept: Bools) -> Root:
        """With these rows alone, among which are the inputs and all unstable neurons."""
        if is_kept.all():
            return self
        lower, upper = self.whole.lower, self.whole.upper
        wiring = self.wiring.reduced((lower[:, 0], upper[:, 0]), is_kept)
        whole = Cases(lower[is_kept], upper[is_kept], self.whole.domains)
        return replace(self, wiring=wiring, whole=whole, known=None)

    @cached_property
    def gradients(self) -> Interval:
        """Flat bounds, with a column for each output."""
        return self.known or gradient_bounds(self.wiring, self.whole, self.goal.moving)

    @cached_property
    def bounds(self) -> Floats:
        """The bound on each aim that follows from those."""
        lower, upper = (end[self.wiring.rows[0]] for end in self.gradients)
        return np.fmin(self.goal.all_bounds((lower, upper)), np.inf)

    def narrowed(self, bounds: Interval) -> Forward:
        """The forward pass over a copy of these flat bounds."""
        forward = Forward(
            self.wiring, Cases(bounds[0].copy(), bounds[1].copy(), self.whole.domains)
        )
        if self.height is not None:
            lower, upper = (end[self.wiring.rows[0]] for end in bounds)
            is_within_sides = (np.maximum(-lower, upper)[:-1] < 1).all(axis=0)
            forward.is_empty |= is_within_sides & (upper[-1] < self.height)
        return forward

    def evaluation(self, bounds: Interval, aims: Ints) -> Evaluation:
        """For the cases with these flat bounds."""
        heads = self.goal.heads(aims).ravel()
        lower, upper = (end.take(heads, axis=1) for end in self.gradients)
        return Evaluation(self.narrowed(bounds), self.goal, aims, (lower, upper))
