"""The Lipschitz and the ellipsoid model of robustness (Chen's criteria II and III)."""

from typing import Any

import numpy as np

import nnpop
from momentsos.arrays import Floats, Ints
from momentsos.rigorous import Enclosure
from nnpop.bounds import enclosed_outputs
from nnpop.model.domains import Ball
from nnpop.model.mondeq import Model
from nnpop.verification.data import leads
from nnpop.verification.task import Task, pass_on_interrupt

CONSTANTS = ("difference", "sum")


def lipschitz_constants(
    model: Model,
    points: Floats,
    labels: Ints,
    norm: float,
    radius: float,
    constants: str,
    options: dict[str, Any],
) -> Floats:
    """For each label, a global constant of its lead over each rival.

    A constant is only made as tight as the data need: enough for the least positive lead.
    """
    count, outputs = model.sizes[-1], model(points)

    def constant(target: float, **which: Any) -> float:
        own: dict[str, Any] = {
            "method": "shor",
            "points": False,
            "target": min(target, 1e300),
        } | options
        found = nnpop.lipschitz(model, norm, **own, **which)
        pass_on_interrupt(found.stopped)
        return np.inf if found.bound is None else found.bound

    if count == 1:
        return np.full((2, 1), constant(0.0, output=0))
    allowed = np.full((count, count), np.inf)
    for label, values in zip(labels.tolist(), outputs, strict=True):
        if values.argmax() == label and radius:
            allowed[label] = np.minimum(allowed[label], 0.999 * (values[label] - values) / radius)
    np.fill_diagonal(allowed, np.inf)
    allowed, table = np.minimum(allowed, allowed.T), np.zeros((count, count))
    if constants == "sum":
        singles = Enclosure.exact([constant(0.0, output=k) for k in range(count)])
        table = (singles[:, None] + singles).upper
    for first, second in zip(*np.triu_indices(count * (constants != "sum"), 1), strict=True):
        bound = constant(float(allowed[first, second]), output=int(first), minus=int(second))
        table[first, second] = table[second, first] = bound
    return np.array([np.delete(row, label) for label, row in enumerate(table)])


def by_lipschitz(task: Task, ball: Ball, constants: Floats) -> None:
    """Each lead at the centre, less what its constant lets it lose on the ball."""
    drop = Enclosure.exact(constants) * Enclosure.exact(ball.outer_radius)
    task.record((enclosed_outputs(task.model, ball.center) - drop).lower, "lipschitz")


def by_ellipsoid(task: Task, model: Model, label: int) -> None:
    limit: dict[str, Any] = {"time_limit": max(task.left, 1e-6)} if np.isfinite(task.left) else {}
    task.narrow("crown")
    if task.overflows:
        return
    outer = nnpop.reach(model, task.domain, shape="ellipsoid", **task.options | limit)
    pass_on_interrupt(outer.stopped)
    task.record(-outer.support(-leads(model.sizes[-1], label)), "ellipsoid")
