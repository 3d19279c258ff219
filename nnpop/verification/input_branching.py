"""Branching on the inputs: halve a box until linear bounds refute every clause on each part."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from nnpop.bounds.linear import Charges, Propagation
from nnpop.bounds.lines import Lines
from nnpop.model.domains import Domain
from nnpop.model.network import Network
from nnpop.verification.task import Task
from nnpop.verification.tuning import Tuning, tuned

_CELLS_AT_ONCE = 60_000
_MIXING_STEPS = 6
_DIRECT, _WIDE = 0.3, 0.2
"""The weights, in an input's score, of its own part in the bound and of its relative width."""


class _Boxes(Domain):
    """One in each row."""

    def __init__(self, center: Floats, radii: Floats) -> None:
        self.center, self.radii, self.norm = center, radii, math.inf

    def __getitem__(self, owners: np.ndarray) -> _Boxes:
        return _Boxes(self.center[owners], self.radii[owners])


@dataclass(frozen=True)
class _Cases:
    """Each array has a row for each box. Bounds are on the inputs, then the hidden layers."""

    lower: list[Floats]
    upper: list[Floats]
    margins: Floats

    def take(self, chosen: np.ndarray) -> _Cases:
        return _Cases(
            [own[chosen] for own in self.lower],
            [own[chosen] for own in self.upper],
            self.margins[chosen],
        )


def branch_on_inputs(task: Task, seconds: float = math.inf) -> None:
    """The domain must be a box."""
    network, deadline = task.model, min(task.deadline, time.monotonic() + seconds)
    assert isinstance(network, Network)
    charges, extent = Charges(network, task.domain), task.domain.extent
    for bounds in task.bounds[:-1]:
        charges.add(bounds)
    ends = zip((extent.lower, extent.upper), *task.bounds[:-1], strict=True)
    lower, upper = ([own[None].copy() for own in side] for side in ends)
    stack, settled = (
        [_Cases(lower, upper, task.margins[None].copy())],
        np.full(len(task.margins), np.inf),
    )
    batch = max(1, _CELLS_AT_ONCE // sum(network.sizes))
    try:
        while stack and task.counterexample is None and time.monotonic() < deadline:
            cases = stack[-1].take(np.arange(len(stack[-1].margins)))
            scores = _tighten(task, charges, cases) * (
                cases.upper[0] - cases.lower[0] > 1e-12 * task.domain.farthest
            )
            is_open = ~(cases.margins > task.enough).all(axis=1) & (scores.max(axis=1) > 0)
            settled = np.minimum(settled, cases.margins[~is_open].min(axis=0, initial=np.inf))
            # The worst boxes go on top, where a counterexample is likeliest.
            order = np.flatnonzero(is_open)
            order = order[np.argsort(-(cases.margins[order] - task.enough).min(axis=1))]
            halves = _halved(
                cases.take(np.repeat(order, 2)), np.repeat(scores[order].argmax(axis=1), 2)
            )
            parts = np.array_split(np.arange(2 * len(order)), 1 + 2 * len(order) // batch)
            stack[-1:] = [halves.take(part) for part in parts if len(part)]
            _merge_small(stack, batch)
    finally:
        task.record(
            np.min([settled, *(own.margins.min(axis=0) for own in stack)], axis=0), "branch"
        )


def _merge_small(stack: list[_Cases], batch: int) -> None:
    while len(stack) > 1 and len(stack[-1].margins) + len(stack[-2].margins) <= batch:
        first, second = stack[-2:]
        lower, upper = (
            [np.vstack(pair) for pair in zip(*sides, strict=True)]
            for sides in ((first.lower, second.lower), (first.upper, second.upper))
        )
        stack[-2:] = [_Cases(lower, upper, np.vstack([first.margins, second.margins]))]


def _halved(cases: _Cases, inputs: np.ndarray) -> _Cases:
    """Each box is there twice."""
    rows, lower, upper = np.arange(len(inputs)), cases.lower[0], cases.upper[0]
    middles = lower[rows, inputs] / 2 + upper[rows, inputs] / 2
    upper[rows[::2], inputs[::2]], lower[rows[1::2], inputs[1::2]] = middles[::2], middles[1::2]
    return cases


def _tighten(task: Task, charges: Charges, cases: _Cases) -> Floats:
    """Narrow the bounds and raise the margins in place. Returns a score for halving each input."""
    network, extent = charges.network, Enclosure.between(cases.lower[0], cases.upper[0])
    boxes, lines, causes = _Boxes(extent.mid, extent.radius), list[Lines](), []
    for activation, lower, upper in zip(
        network.activations, cases.lower[1:], cases.upper[1:], strict=True
    ):
        owners, neurons = np.nonzero(np.less(*activation.slope_bounds((lower, upper))))
        both, count = np.tile(owners, 2), len(owners)
        targets = np.zeros((2 * count, lower.shape[1]))
        targets[np.arange(2 * count), np.tile(neurons, 2)] = np.repeat([1, -1], count)
        carried = Propagation(charges, boxes[both], lines, both).carried(targets)
        lower[owners, neurons] = np.maximum(lower[owners, neurons], carried.least[:count])
        upper[owners, neurons] = np.minimum(upper[owners, neurons], -carried.least[count:])
        lines.append(Lines.of(activation, (lower, upper)))
        spans = np.abs(carried.of_inputs[:count] - carried.of_inputs[count:]) * boxes.radii[owners]
        causes.append((owners, neurons, spans / (spans.sum(axis=1, keepdims=True) + 1e-300)))

    owners, rows = np.nonzero(~(cases.margins > task.enough)[:, task.owners])
    singles = np.full((len(cases.margins), len(task.owners)), -np.inf)
    propagation = Propagation(charges, boxes[owners], lines, owners)
    carried = propagation.carried(np.eye(len(task.owners))[rows])
    singles[owners, rows], clauses = carried.least, task.owners[rows]
    np.maximum(cases.margins, task.largest(singles), out=cases.margins)
    points = propagation.domain.lowest_points(carried.of_inputs)
    if len(task.owners) > len(task.starts):
        # A mixture of a clause's rows can refute it where no single row does.
        is_left = ~(cases.margins > task.enough)
        owners, clauses = np.nonzero(is_left)
        propagation = Propagation(charges, boxes[owners], lines, owners)
        tuning = Tuning.first(propagation, task.owners == clauses[:, None])
        best = np.where(tuning.is_own, singles[owners], -np.inf).argmax(axis=1)
        tuning.mixture = 0.3 * tuning.mixture + 0.7 * np.eye(len(task.owners))[best]
        carried, points = tuned(propagation, tuning, task.enough[clauses], _MIXING_STEPS)
        cases.margins[owners, clauses] = np.maximum(cases.margins[owners, clauses], carried.least)
    if not len(owners):
        return np.zeros(boxes.radii.shape)
    task.try_points(task.domain.nearest(np.vstack([boxes.center, points])))

    # An input matters as far as it spans the neurons whose lines cost the worst clause the most.
    worst = np.zeros(len(cases.margins), dtype=np.int64)
    order = np.argsort(task.enough[clauses] - carried.least)
    worst[owners[order]] = order
    scores = _DIRECT * np.abs(carried.of_inputs[worst]) * boxes.radii
    for (owners, neurons, shares), weights, own in zip(causes, carried.weights, lines, strict=True):
        costs = np.abs(weights[worst[owners], neurons]) * (own.most - own.least)[owners, neurons]
        np.add.at(scores, owners, costs[:, None] * shares)
    widths = boxes.radii / np.where(task.domain.radii > 0, task.domain.radii, 1)
    return np.asarray(
        np.nan_to_num(scores)
        + _WIDE
        * widths
        / widths.max(axis=1, keepdims=True)
        * (1e-200 + scores.max(axis=1, keepdims=True))
    )
