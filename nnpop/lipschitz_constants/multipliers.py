"""Finding the multipliers of a layer-wise bound. Nothing here needs to be rigorous.

The logarithm of the bound, with a barrier on each layer's D - P_zz, is minimised over the
logarithms of the multipliers. Its gradient comes from a pass backward through the recursion. The
method is L-BFGS, started at each step from the Hessian's blocks for single layers.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from momentsos.arrays import Floats
from momentsos.runtime.budget import checkpoint
from nnpop.formulations.layerwise.gates import Gate
from nnpop.formulations.layerwise.recursion import Recursion
from nnpop.model.covariances import Stack, adjoint, diagonals


@dataclass(frozen=True)
class _Tuning:
    least_excess: float = 0.05
    most_excess: float = 1e3
    """The first multipliers exceed the least possible ones by a share in this range."""
    first_barrier: float = 0.1
    """The weight of the barrier, which is about the share that it adds to the squared bound."""
    barrier_shrink: float = 0.2
    centered: float = 1e-2
    """The barrier shrinks once a step promises less than this share of its weight."""
    memory: int = 80
    longest_step: float = 2.0
    shortest_step: float = 1e-6
    sufficient_decrease: float = 1e-4
    largest_logarithm: float = 50.0


_TUNING = _Tuning()


@dataclass(frozen=True)
class _Passage:
    """What a gate did, for the pass backward."""

    units: Floats
    multipliers: Floats
    inverse: Stack
    """Of D - P_zz."""
    feedback: Stack
    """P_tz times that."""


@dataclass(frozen=True)
class Trial:
    """A pass forward with some multipliers."""

    logarithms: Floats
    passages: dict[int, _Passage]
    barrier: float
    squares: Floats
    """The squared bound of each case, or the eigenvalues of the outputs' covariance."""
    axes: Stack
    """The directions, as columns, that have those squares."""

    @property
    def multipliers(self) -> Floats:
        """As `Recursion.proved` takes them."""
        return np.exp(self.logarithms)

    @property
    def estimate(self) -> float:
        """About the bound that they prove, without the recursion's factor."""
        return math.sqrt(self.squares.max())

    def cost(self, weight: float) -> float:
        """With a barrier of that weight, and a maximum that is as soft, or at most a sum."""
        softness = min(weight, 1.0)
        total = np.sum((self.squares / self.squares.max()) ** (1 / softness))
        return math.log(self.squares.max()) + softness * math.log(total) + weight * self.barrier


def first_multipliers(recursion: Recursion) -> Floats | None:
    """In closed form, layer by layer, much as ECLipsE-Fast has them. None after an overflow."""
    found = [np.ones(recursion.counts[0])]
    covariance = recursion.start(found[0])
    for step in recursion.steps:
        checkpoint()
        if not np.isfinite(covariance).all():
            return None
        if isinstance(step, Gate):
            found.append(np.full(len(step.radii), _first_ratio(step, covariance)))
            covariance, _, _ = _through(step, covariance, found[-1])
        else:
            covariance = step(covariance)
    return np.concatenate(found)


def _first_ratio(gate: Gate, covariance: Stack) -> float:
    """Two ellipsoids of sizes a and b add up best with an excess of a / b."""
    read = len(gate.groups)
    if not read:
        return 1.0
    units = gate.units(covariance)
    scales = units[gate.groups] ** -0.5
    least = np.linalg.eigvalsh(covariance[:, :read, :read] * scales * scales[:, None]).max()
    steady = diagonals(covariance).mean(axis=0) @ gate.centers**2
    excess = np.nan_to_num(np.sqrt(steady / (units @ gate.radii**2)))
    return float(
        max(least, 1e-9) * (1 + np.clip(excess, _TUNING.least_excess, _TUNING.most_excess))
    )


def _through(gate: Gate, covariance: Stack, ratios: Floats) -> tuple[Stack, _Passage, float]:
    """The image, and the barrier. Raises LinAlgError if the multipliers are too small."""
    units = gate.units(covariance)
    multipliers = ratios * units
    slack = gate.slack(covariance, multipliers)
    inverse, pivots = _inverses(slack)
    barrier = -np.log(pivots**2 / multipliers[gate.groups]).sum() / len(slack)
    coupling = covariance[:, : len(gate.groups)]
    feedback = adjoint(coupling) @ inverse
    image = gate.image(covariance + feedback @ coupling, multipliers)
    return image, _Passage(units, multipliers, inverse, feedback), float(barrier)


def _inverses(stack: Stack) -> tuple[Stack, Floats]:
    """Of definite matrices, with the diagonals of their Cholesky factors."""
    if not stack.size:
        return stack, diagonals(stack)
    factorise, invert = linalg.get_lapack_funcs(("potrf", "trtri"), (stack,))
    inverted = np.empty_like(stack)
    for number, matrix in enumerate(stack):
        factor, failed = factorise(matrix, lower=True)
        if failed:
            raise np.linalg.LinAlgError
        inverted[number], _ = invert(factor, lower=True, overwrite_c=True)
    return adjoint(inverted) @ inverted, 1 / diagonals(inverted)


class MultiplierSearch:
    """Lowers the largest bound of a recursion's cases."""

    def __init__(self, recursion: Recursion) -> None:
        self.recursion = recursion
        self.size = max(sum(recursion.counts), 1)

    def trials(self, start: Floats, accuracy: float) -> Iterator[Trial]:
        """Ever better multipliers, until the barrier's weight is below that accuracy."""
        weight = _TUNING.first_barrier
        current = self._forward(np.log(start))
        if current is None or not len(start):
            return
        history: deque[tuple[Floats, Floats]] = deque(maxlen=_TUNING.memory)
        gradient, blocks = self._backward(current, weight)
        while weight > accuracy and np.isfinite(gradient).all():
            direction = _quasi_newton(gradient, blocks, history)
            following = self._line_search(current, direction, float(gradient @ direction), weight)
            if following is not None:
                before = gradient
                gradient, blocks = self._backward(following, weight)
                step = following.logarithms - current.logarithms
                if step @ (gradient - before) > 0:
                    history.append((step, gradient - before))
                current = following
                yield current
            if following is None or -(before @ direction) < _TUNING.centered * weight:
                weight *= _TUNING.barrier_shrink
                gradient, blocks = self._backward(current, weight)

    def _line_search(
        self, current: Trial, direction: Floats, slope: float, weight: float
    ) -> Trial | None:
        if not slope < 0:
            return None
        length = min(1.0, _TUNING.longest_step / np.abs(direction).max())
        while length > _TUNING.shortest_step:
            trial = self._forward(current.logarithms + length * direction)
            wanted = current.cost(weight) + _TUNING.sufficient_decrease * length * slope
            if trial is not None and trial.cost(weight) <= wanted:
                return trial
            length /= 3
        return None

    def _forward(self, logarithms: Floats) -> Trial | None:
        recursion = self.recursion
        logarithms = logarithms.clip(-_TUNING.largest_logarithm, _TUNING.largest_logarithm)
        weights, *ratios = recursion.split(np.exp(logarithms))
        covariance = recursion.start(weights)
        passages = {}
        barrier = 0.0
        try:
            for number, step in enumerate(recursion.steps):
                checkpoint()
                if isinstance(step, Gate):
                    covariance, passages[number], more = _through(step, covariance, ratios[number])
                    barrier += more / self.size
                else:
                    covariance = step(covariance)
            if recursion.rows is None:
                squares, axes = np.linalg.eigh(covariance)
            else:
                squares = np.vecdot(recursion.rows @ covariance, recursion.rows)
                axes = recursion.rows.T[None]
        except np.linalg.LinAlgError:
            return None
        is_usable = math.isfinite(barrier) and 0 < squares.max() < math.inf
        return (
            Trial(logarithms, passages, barrier, squares.clip(min=0), axes) if is_usable else None
        )

    def _backward(self, trial: Trial, weight: float) -> tuple[Floats, list[Floats]]:
        """The gradient of the cost, and the Hessian's block for each layer."""
        largest = trial.squares.max()
        shares = trial.squares / largest
        power = max(1 / weight, 1.0)
        pulls = shares ** (power - 1) / np.sum(shares**power) / largest
        by_covariance = (trial.axes * pulls[:, None]) @ adjoint(trial.axes)
        found = []
        for number, step in reversed(list(enumerate(self.recursion.steps))):
            checkpoint()
            if isinstance(step, Gate):
                passage = trial.passages[number]
                by_covariance, *own = _back_through(
                    step, passage, by_covariance, weight / self.size
                )
                found.append(own)
            elif number or self.recursion.is_boxed:
                by_covariance = step.backward(by_covariance)
        if self.recursion.is_boxed:
            weights = self.recursion.split(trial.multipliers)[0]
            rising = diagonals(by_covariance)[0] * weights * np.sum(1 / weights)
            falling = rising.sum() / np.sum(1 / weights) / weights
            found.append([rising - falling, rising + falling])
        gradients, blocks = zip(*reversed(found), strict=True)
        return np.concatenate(gradients), list(blocks)


def _back_through(
    gate: Gate, passage: _Passage, by_image: Stack, weight: float
) -> tuple[Stack, Floats, Floats]:
    """The gradients by the covariance and by the logarithms, and a Hessian for the latter."""
    read = len(gate.groups)
    weight /= len(by_image)
    rising = gate.radii**2 * diagonals(by_image).sum(axis=0)[gate.written]
    by_covariance = by_image * np.outer(gate.centers, gate.centers)
    crossed = by_covariance @ passage.feedback
    pressure = adjoint(passage.feedback) @ crossed
    curvature = (2 * pressure + weight * passage.inverse) * passage.inverse.conj()
    pressure += weight * passage.inverse
    rising = rising * passage.multipliers + weight * len(by_image) * gate.summed(np.ones(read))
    gradient = rising - gate.summed(diagonals(pressure).sum(axis=0)) * passage.multipliers
    by_covariance = by_covariance.astype(crossed.dtype, copy=False)
    by_covariance[:, :, :read] += crossed
    by_covariance[:, :read] += adjoint(crossed)
    by_covariance[:, :read, :read] += pressure
    entries = np.arange(read)
    by_covariance[:, entries, entries] += (gradient / passage.units)[gate.groups] / len(by_image)
    hessian = curvature.real.sum(axis=0)
    if read != len(gate.radii):
        members = np.eye(len(gate.radii))[gate.groups]
        hessian = members.T @ hessian @ members
    hessian *= np.outer(passage.multipliers, passage.multipliers)
    return by_covariance, gradient, hessian + np.diag(np.abs(gradient) + weight)


def _quasi_newton(
    gradient: Floats, blocks: list[Floats], history: deque[tuple[Floats, Floats]]
) -> Floats:
    """The two loops of L-BFGS."""
    direction = -gradient
    amounts = []
    for step, change in reversed(history):
        amounts.append(step @ direction / (step @ change))
        direction = direction - amounts[-1] * change
    vectors = np.column_stack([direction, history[-1][1] if history else direction])
    parts = np.split(vectors, np.cumsum([len(block) for block in blocks])[:-1])
    solved = np.vstack([_solved(block, part) for block, part in zip(blocks, parts, strict=True)])
    direction = solved[:, 0]
    if history:
        step, change = history[-1]
        direction = direction * (step @ change) / (change @ solved[:, 1])
    for (step, change), amount in zip(history, reversed(amounts), strict=True):
        direction = direction + (amount - change @ direction / (step @ change)) * step
    return direction


def _solved(block: Floats, right: Floats) -> Floats:
    """A vector stands for a diagonal block."""
    if block.ndim == 1:
        return right / block[:, None]
    if not block.size:
        return right
    _, solution, failed = linalg.lapack.dposv(block, right)
    return np.asarray(right / np.abs(block.diagonal())[:, None] if failed else solution)
