"""The Lipschitz and the ellipsoid model of robustness (Chen's criteria II and III)."""

import itertools
import math
from contextlib import suppress
from typing import Any

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from momentsos.runtime.budget import Budget, OutOfTimeError
from nnpop.bounds import enclosed_outputs
from nnpop.formulations.classification import Labelled, leads
from nnpop.lipschitz_constants import lipschitz
from nnpop.model.domains import Ball
from nnpop.model.models import Model
from nnpop.reachability import reach
from nnpop.verification.progress import QueryProgress

CONSTANTS = ("difference", "sum")
_TARGET_SHARE = 0.999
"""A constant is wanted this far below the one at which a sample's lead would just be lost."""
_NO_TARGET = 1e300


def lipschitz_constants(
    model: Model,
    data: Labelled,
    norm: float,
    radius: float,
    constants: str,
    keywords: dict[str, Any],
    budget: Budget,
) -> Floats:
    """For each label, a global constant of its lead over each rival. They share the budget.

    A constant is only made as tight as the data need, and is infinite where no sample needs it.
    """
    count = model.sizes[-1]

    def constant(remaining: int, target: float = 0.0, **outputs: Any) -> float:
        if not budget.allows():
            return math.inf
        chosen: dict[str, Any] = {"method": "shor", "points": False} | keywords | outputs
        with budget.share(1 / remaining).applied():
            found = lipschitz(model, norm, target=min(target, _NO_TARGET), **chosen)
        budget.raise_if_cancelled()
        return math.inf if found.bound is None else found.bound

    if count == 1:
        return np.full((2, 1), constant(1, output=0))
    table = np.full((count, count), np.inf)
    if constants == "sum":
        singles = Enclosure.exact([constant(count - k, output=k) for k in range(count)])
        table = (singles[:, None] + singles).upper
    else:
        targets = np.zeros((count, count))
        with suppress(OutOfTimeError):
            targets = _sufficient_constants(model, data, radius)
        labels = set(data.classes.tolist())
        pairs = [pair for pair in itertools.combinations(range(count), 2) if labels & set(pair)]
        for done, (first, second) in enumerate(pairs):
            target = float(targets[first, second])
            bound = constant(len(pairs) - done, target, output=first, minus=second)
            table[first, second] = table[second, first] = bound
    return np.array([np.delete(row, label) for label, row in enumerate(table)])


def _sufficient_constants(model: Model, data: Labelled, radius: float) -> Floats:
    """For each two classes, the constant that proves every sample that is classified rightly."""
    table = np.full((model.sizes[-1],) * 2, np.inf)
    for label, scores in zip(data.classes.tolist(), model(data.doubles), strict=True):
        if scores.argmax() == label and radius:
            table[label] = np.minimum(
                table[label], _TARGET_SHARE * (scores[label] - scores) / radius
            )
    return np.asarray(np.minimum(table, table.T))


def by_lipschitz(progress: QueryProgress, ball: Ball, constants: Floats) -> None:
    """Offer each lead at the centre, less what its constant lets it lose on the ball."""
    drop = Enclosure.exact(constants) * Enclosure.exact(ball.outer_radius)
    at_center = enclosed_outputs(progress.query.model, ball.center)
    progress.offer_margins((at_center - drop).lower, "lipschitz")


def by_ellipsoid(progress: QueryProgress, label: int) -> None:
    """Offer each lead's least value on an ellipsoid that holds all outputs."""
    query = progress.query
    progress.tighten_neurons("crown")
    if not progress.overflows:
        outer = reach(query.network, query.domain, shape="ellipsoid", **query.keywords.given)
        progress.note_stop(outer.stopped)
        progress.offer_margins(-outer.support(-leads(query.network.sizes[-1], label)), "ellipsoid")
