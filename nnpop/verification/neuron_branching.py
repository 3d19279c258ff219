"""Branching on ReLUs, with linear bounds that use the signs assumed (beta-CROWN)."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats, Ints
from nnpop.bounds.linear import Carried, Charges, Propagation
from nnpop.bounds.lines import Lines
from nnpop.model.network import Network
from nnpop.verification.task import Task
from nnpop.verification.tuning import Tuning, tuned

_CELLS_AT_ONCE = 100_000
_FIRST_STEPS, _STEPS, _LAST_STEPS = 60, 8, 300
_RATE = 0.2
_CANDIDATES = 3
_LOWER_LINE, _BETTER_CHILD = 0.1, 0.3
"""Their weights in choosing a split, where the upper line and the worse child have 1."""


@dataclass(frozen=True)
class _Cases:
    """A row for each case, and a column for each neuron that is unstable on the whole domain."""

    signs: np.ndarray
    slopes: Floats
    multipliers: Floats
    mixture: Floats
    margins: Floats

    def take(self, chosen: Ints) -> _Cases:
        return _Cases(*(own[chosen] for own in vars(self).values()))

    def joined(self, other: _Cases) -> _Cases:
        return _Cases(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )


class NeuronBranching:
    """On one clause. A later call of `run` goes on where the last one ended."""

    def __init__(self, task: Task, clause: int) -> None:
        network = task.model
        assert isinstance(network, Network)
        self.task, self.clause, self.network = task, clause, network
        self.charges = Charges(network, task.domain)
        for bounds in task.bounds[:-1]:
            self.charges.add(bounds)
        self.lines = list(map(Lines.of, network.activations, task.bounds[:-1]))
        self.free = [np.flatnonzero(lines.is_bent) for lines in self.lines]
        self.ends = np.cumsum([0, *map(len, self.free)])
        zeros, is_own = np.zeros((1, self.ends[-1])), task.owners[None] == clause
        slopes = self._packed([lines.under[None] for lines in self.lines])
        first = _Cases(
            zeros.astype(np.int8), slopes, zeros, is_own / is_own.sum(), task.margins[[clause]]
        )
        self.stack, self.settled, self.count = [first], math.inf, 0
        self.batch = max(2, _CELLS_AT_ONCE // sum(network.sizes))

    def run(self, seconds: float = math.inf) -> None:
        task, stack = self.task, self.stack
        deadline = min(task.deadline, time.monotonic() + seconds)
        try:
            while stack and self.clause in task.open and time.monotonic() < deadline:
                children = self._step(stack[-1])
                count = len(children.margins)
                parts = np.array_split(np.arange(count), 1 + count // self.batch)
                stack[-1:] = [children.take(part) for part in parts if len(part)]
                while (
                    len(stack) > 1 and len(stack[-1].margins) + len(stack[-2].margins) <= self.batch
                ):
                    stack[-2:] = [stack[-2].joined(stack[-1])]
        finally:
            task.record(
                min([self.settled, *(own.margins.min() for own in stack)]), "branch", self.clause
            )

    def _packed(self, arrays: list[Floats]) -> Floats:
        parts = [own[:, free] for own, free in zip(arrays, self.free, strict=True)]
        return np.hstack(parts) if parts else np.zeros((1, 0))

    def _unpacked(self, packed: np.ndarray, others: list[Floats]) -> list[Floats]:
        arrays = [np.tile(own, (len(packed), 1)) for own in others]
        for own, free, start in zip(arrays, self.free, self.ends, strict=False):
            own[:, free] = packed[:, start : start + len(free)]
        return arrays

    def _prepared(self, cases: _Cases) -> tuple[Propagation, Tuning]:
        """A neuron whose sign is assumed is linear."""
        zeros = [np.zeros(len(lines.slopes)) for lines in self.lines]
        signs, multipliers = (
            self._unpacked(own, zeros) for own in (cases.signs, cases.multipliers)
        )
        slopes, found = self._unpacked(cases.slopes, [lines.under for lines in self.lines]), []
        for lines, sign, under in zip(self.lines, signs, slopes, strict=True):
            is_free, fixed = sign == 0, np.where(sign > 0, 1.0, lines.leak)
            np.copyto(under, fixed, where=~is_free)
            above, most = np.where(is_free, lines.slopes, fixed), lines.most * is_free
            found.append(
                Lines(above, lines.least, most, lines.is_bent & is_free, under, lines.leak)
            )
        is_own = np.broadcast_to(self.task.owners == self.clause, cases.mixture.shape)
        tuning = Tuning(is_own, cases.mixture, slopes, signs, multipliers)
        return Propagation(self.charges, self.task.domain, found), tuning

    def _step(self, cases: _Cases) -> _Cases:
        """Bound the cases, and split those that stay open. The worst come last."""
        task, (propagation, tuning) = self.task, self._prepared(cases)
        enough = np.full(len(cases.margins), task.enough[self.clause])
        is_leaf = cases.signs.all(axis=1)
        steps = _LAST_STEPS if is_leaf.any() else _STEPS if self.count else _FIRST_STEPS
        carried, points = tuned(
            propagation, tuning, enough, steps, _RATE if steps == _STEPS else 0.5
        )
        self.count += len(enough)
        margins = np.maximum(cases.margins, carried.least)
        order = np.argsort(-margins)
        task.try_points(task.domain.nearest(points[order[-8:]]))
        is_open = ~(margins > enough) & ~is_leaf
        self.settled = min(self.settled, float(margins[~is_open].min(initial=np.inf)))
        assert tuning.multipliers is not None
        order = order[is_open[order]]
        if not len(order):
            return cases.take(order)
        slopes, multipliers = self._packed(tuning.slopes), self._packed(tuning.multipliers)
        cases = _Cases(cases.signs, slopes, multipliers, tuning.mixture, margins).take(order)
        return self._best_split(cases, self._scores(propagation, carried, tuning)[order])

    def _scores(self, propagation: Propagation, carried: Carried, tuning: Tuning) -> Floats:
        """What each neuron's lines cost: at the bound's minimiser, and at their worst."""
        _, *received, _ = propagation.minimizer(carried, tuning.slopes)
        costs = []
        for lines, weights, inputs, under in zip(
            propagation.lines, carried.weights, received, tuning.slopes, strict=True
        ):
            relaxed = np.where(weights > 0, under * inputs, lines.slopes * inputs + lines.most)
            here = np.abs(relaxed - np.maximum(inputs, lines.leak * inputs)).clip(
                max=2 * lines.most
            )
            worst = lines.most * np.where(weights < 0, 1, _LOWER_LINE)
            costs.append(
                np.where(lines.is_bent, np.nan_to_num(np.abs(weights) * (here + worst)), -1.0)
            )
        return self._packed(costs)

    def _best_split(self, cases: _Cases, scores: Floats) -> _Cases:
        """Of a few neurons, the one whose two children gain most before any tuning."""
        candidates = np.argsort(-scores, axis=1)[:, :_CANDIDATES]
        is_free = np.take_along_axis(scores, candidates, axis=1) >= 0
        gains = np.zeros(candidates.shape)
        for number, neurons in enumerate(candidates.T):
            propagation, tuning = self._prepared(self._children(cases, neurons))
            least = tuning.carried(propagation).least.reshape(-1, 2)
            gains[:, number] = np.nan_to_num(least.min(axis=1) + _BETTER_CHILD * least.max(axis=1))
        best = np.where(is_free, gains, -np.inf).argmax(axis=1, keepdims=True)
        return self._children(cases, np.take_along_axis(candidates, best, axis=1)[:, 0])

    def _children(self, cases: _Cases, neurons: Ints) -> _Cases:
        children = cases.take(np.repeat(np.arange(len(neurons)), 2))
        children.signs[np.arange(2 * len(neurons)), np.repeat(neurons, 2)] = np.tile(
            [1, -1], len(neurons)
        )
        return children
