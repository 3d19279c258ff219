"""Looking for an input that meets a clause, by projected gradient descent from many starts."""

from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.runtime.budget import Budget
from nnpop.model.domains import Domain
from nnpop.model.jacobians import Linearized
from nnpop.model.models import Model
from nnpop.verification.progress import QueryProgress

_WORK_OF_EFFORT_1 = 3e8
"""Over all points and steps."""
_MOST_WORK_AT_ONCE = 5e9
"""Of one step, which cannot be interrupted, and so should take well under a second."""
_STEPS = 40
_MOST_STARTS = 400
"""At effort 1. Both grow with a root of the effort."""
_LEAST_POINTS = 20
_MOST_SAMPLES = 20_000
_FEW_INPUTS = 30
"""With no more inputs than this, random points are worth trying before the descent."""
_MOMENTUM = 0.6
_LAST_LENGTH = 0.01
_SHORTEST_EXPONENT = -1.5
"""Steps shrink to that share of the first, which is from 10 to this power up to a whole radius."""
_BYTES_PER_VALUE = 80
"""For each point and neuron, over all the arrays of a step."""
_MEMORY_SHARE = 0.5


@dataclass(frozen=True)
class AttackSize:
    """How much an attack of some effort does. Work is in the units of `Linearized.work`."""

    draws: int
    samples: int
    """That many times, this many random points are tried."""
    starts: int
    steps: int

    @staticmethod
    def of(effort: float, clauses: int, work: float, most_points: float) -> "AttackSize":
        """The size for a model with that work for each point, where that many points fit memory."""
        affordable = effort * _WORK_OF_EFFORT_1 / work
        most = max(1, min(most_points, _MOST_WORK_AT_ONCE / work))
        steps = 2 + int(_STEPS * effort**0.4)
        starts = np.clip(
            affordable / steps, min(clauses, _LEAST_POINTS), _MOST_STARTS * effort**0.5
        )
        return AttackSize(
            draws=1 + int(min(affordable / _MOST_SAMPLES, effort)),
            samples=int(min(np.clip(affordable, _LEAST_POINTS / 2, _MOST_SAMPLES), most)),
            starts=int(min(starts, most)),
            steps=steps,
        )


def attack(
    progress: QueryProgress,
    budget: Budget,
    effort: float = 1.0,
    *,
    share: float = 0.25,
    is_for_all: bool = False,
) -> None:
    """Attack the open clauses, or all of them, for at most a share of the time that is left."""
    clauses = np.argsort(progress.attained).tolist() if is_for_all else progress.open
    if not clauses or progress.counterexample is not None or not budget.allows():
        return
    budget = budget.share(share)
    model = progress.query.model
    most_points = _MEMORY_SHARE * budget.memory_left / (_BYTES_PER_VALUE * sum(model.sizes))
    size = AttackSize.of(effort, len(clauses), Linearized.work(model), most_points)
    if np.count_nonzero(progress.query.domain.radii) <= _FEW_INPUTS:
        for _ in range(size.draws):
            progress.offer_points(_random_points(progress, size.samples))
            if progress.counterexample is not None or not budget.allows():
                return
    _descend(progress, np.array(clauses), size, budget)


def _descend(progress: QueryProgress, clauses: Ints, size: AttackSize, budget: Budget) -> None:
    """Every clause gets a start at its best point, and the hardest ones get the most others."""
    query = progress.query
    extra = (len(clauses) * progress.rng.random(size.starts) ** 2).astype(np.int64)
    chosen = np.append(clauses, clauses[extra])[: size.starts]
    points = _random_points(progress, size.starts)
    points[: len(clauses)] = progress.best_points(chosen[: len(clauses)])
    is_member = query.clauses.owners == chosen[:, None]
    shorter = 10 ** progress.rng.uniform(_SHORTEST_EXPONENT, 0, size.starts)
    first_lengths = np.append(np.ones(len(clauses)), shorter)[: size.starts, None]
    drift = np.zeros_like(points)
    for step in range(size.steps):
        *received, rows = query.model.preactivations(points)
        progress.offer_points(points, rows)
        if progress.counterexample is not None or not budget.allows():
            return
        largest = np.where(is_member, rows, -np.inf).argmax(axis=1)
        gradients = _gradients(query.model, received, largest)
        sizes = np.abs(gradients).max(axis=1, keepdims=True).clip(min=1e-300)
        drift = _MOMENTUM * drift + np.nan_to_num(gradients / sizes)
        lengths = first_lengths * _LAST_LENGTH ** (step / size.steps)
        points = query.domain.nearest(points + lengths * _downhill(query.domain, drift, points))


def _gradients(model: Model, received: list[Floats], outputs: Ints) -> Floats:
    """Those of one output at each point, where the hidden layers receive this."""
    weights = np.zeros((len(outputs), model.sizes[-1]))
    weights[np.arange(len(outputs)), outputs] = 1
    pairs = zip(model.activations, received, strict=True)
    slopes = [activation.slopes(inputs)[0] for activation, inputs in pairs]
    return Linearized.of(model, slopes).backward(weights).by_inputs


def _downhill(domain: Domain, gradients: Floats, points: Floats) -> Floats:
    """A long step downhill. On a box each input moves by its radius, as for a sign gradient."""
    start = domain.center if domain.is_box or domain.is_round else points
    return domain.lowest_points(gradients) - start


def _random_points(progress: QueryProgress, count: int) -> Floats:
    """Inside the domain and on its faces."""
    domain = progress.query.domain
    offsets = progress.rng.uniform(-1, 1, (count, len(domain.center)))
    offsets *= progress.rng.uniform(1, 1.5, (count, 1))
    return domain.nearest(domain.center + domain.radii * offsets)
