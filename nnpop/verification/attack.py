"""Looking for an input that meets a clause, by projected gradient descent from many starts."""

import time

import numpy as np

from momentsos.arrays import Floats
from nnpop.model.jacobians import Linearized
from nnpop.verification.task import Task

_WORK = 3e8
"""Multiplications by a weight, in a pass over all points and steps, for an attack of effort 1."""
_STEPS, _MOST_POINTS, _MOST_SAMPLES = 40, 400, 20_000
_FEW_INPUTS = 30


def attack(task: Task, effort: float = 1.0, *, is_for_all: bool = False) -> None:
    """On the open clauses, for at most a quarter of the time that is left."""
    clauses, domain, deadline = task.open, task.domain, time.monotonic() + task.left / 4
    clauses = (
        np.argsort(task.attained).tolist()
        if is_for_all and task.counterexample is None
        else clauses
    )
    if not clauses or not effort:
        return
    affordable = effort * _WORK / Linearized.work(task.model)
    if np.count_nonzero(domain.radii) <= _FEW_INPUTS:
        for _ in range(1 + int(min(affordable / _MOST_SAMPLES, effort))):
            task.try_points(_random_points(task, int(np.clip(affordable, 10, _MOST_SAMPLES))))
    steps = 2 + int(_STEPS * effort**0.4)
    count = int(np.clip(affordable / steps, min(len(clauses), 20), _MOST_POINTS * effort**0.5))
    # Every clause gets a start, and the hardest ones get the most.
    extra = (len(clauses) * task.rng.random(count) ** 2).astype(np.int64)
    chosen = np.append(clauses, np.array(clauses)[extra])[:count]
    points = _random_points(task, count)
    points[: len(clauses)] = task.points[chosen[: len(clauses)]]
    is_own, drift = task.owners == chosen[:, None], np.zeros_like(points)
    firsts = np.append(np.ones(len(clauses)), 10 ** task.rng.uniform(-1.5, 0, count))[:count, None]
    for step in range(steps):
        *received, outputs = task.model.preactivations(points)
        task.try_points(points, outputs)
        if task.counterexample is not None or time.monotonic() > deadline:
            return
        weights = np.zeros_like(outputs)
        weights[np.arange(count), np.where(is_own, outputs, -np.inf).argmax(axis=1)] = 1
        slopes = [
            each.slopes(own)[0] for each, own in zip(task.model.activations, received, strict=True)
        ]
        gradients = task.model.entry.backward(
            Linearized.of(task.model, slopes).backward(weights)[1]
        )
        sizes = np.abs(gradients).max(axis=1, keepdims=True).clip(min=1e-300)
        drift = 0.6 * drift + np.nan_to_num(gradients / sizes)
        share = firsts * 0.01 ** (step / steps)
        points = domain.nearest(points + share * _toward(task, drift, points))


def _toward(task: Task, gradients: Floats, points: Floats) -> Floats:
    """A long step downhill. On a box each input moves by its own radius, as for a sign gradient."""
    lowest = task.domain.lowest_points(gradients)
    if task.domain.is_box or task.domain.is_round:
        return lowest - task.domain.center
    return lowest - points


def _random_points(task: Task, count: int) -> Floats:
    """Inside the domain and on its faces."""
    domain = task.domain
    offsets = task.rng.uniform(-1, 1, (count, len(domain.center))) * task.rng.uniform(
        1, 1.5, (count, 1)
    )
    return domain.nearest(domain.center + domain.radii * offsets)
